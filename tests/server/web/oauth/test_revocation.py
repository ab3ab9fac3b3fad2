import pytest

from tests.support.oauth import Flow, issued, refusal


@pytest.mark.parametrize("hint", [None, "access_token", "refresh_token", "unheard_of"])
def test_revoking_a_refresh_token_ends_the_grant(flow, hint):
    tokens = flow.tokens()
    issued(flow.revoke(tokens["refresh_token"], token_type_hint=hint))
    assert not flow.works(tokens)
    assert refusal(flow.refresh(tokens)) == "invalid_grant"


def test_revoking_an_access_token_ends_only_that(flow):
    tokens = flow.tokens()
    issued(flow.revoke(tokens["access_token"]))
    assert not flow.works(tokens)
    assert flow.works(issued(flow.refresh(tokens)))


def test_rfc_7009_2_1_a_client_revokes_only_its_own(flow):
    tokens, other = flow.tokens(), Flow(flow.person)
    assert refusal(other.revoke(tokens["access_token"])) == "invalid_grant"
    assert refusal(other.revoke(tokens["refresh_token"])) == "invalid_grant"
    other.revoke(flow.person.api.token)
    assert flow.works(tokens)
    assert flow.works({"access_token": flow.person.api.token})


def test_rfc_7009_2_2_an_unknown_token_is_no_error(flow):
    assert flow.revoke("axa_unknown").status_code == 200
