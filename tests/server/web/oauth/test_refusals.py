"""Requests that must be refused, each with the clause that says so."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.oauth import CALLBACK, Flow, Member, issued, refusal, register, returned
from tests.support.tenants import HTTP

ELSEWHERE = "https://other.example.com/mcp"


def table(columns, *rows):
    return pytest.mark.parametrize(columns, [pytest.param(*row, id=clause) for clause, *row in rows])


@table(
    ("changes", "error"),
    ("RFC 7636 4.4.1 no PKCE", {"code_challenge": None, "code_challenge_method": None}, "invalid_request"),
    ("RFC 9700 2.1.1 plain PKCE", {"code_challenge_method": "plain"}, "invalid_request"),
    ("RFC 7636 4.3 no method means plain", {"code_challenge_method": None}, "invalid_request"),
    ("RFC 7636 4.2 short challenge", {"code_challenge": "abc"}, "invalid_request"),
    ("RFC 8707 2 wrong resource", {"resource": ELSEWHERE}, "invalid_target"),
    ("RFC 9700 2.1.2 implicit grant", {"response_type": "token"}, "unsupported_response_type"),
    ("RFC 6749 3.1.1 no response type", {"response_type": None}, "invalid_request"),
)
def test_authorization_errors_return_to_the_client(flow, changes, error):
    answer = returned(flow.begin(**changes))
    assert (answer["error"], answer["state"], answer["iss"]) == (error, "s t&te", flow.url)
    assert "code" not in answer


@table(
    "changes",
    ("RFC 6749 4.1.2.1 unregistered redirect", {"redirect_uri": "https://other.example.com/callback"}),
    ("RFC 9700 2.1 longer path", {"redirect_uri": f"{CALLBACK}/more"}),
    ("RFC 9700 4.1.1 userinfo", {"redirect_uri": "http://127.0.0.1:39999@other.example.com/callback"}),
    ("RFC 9700 4.1.1 userinfo on the right host", {"redirect_uri": "http://user@127.0.0.1:39999/callback"}),
    ("RFC 9700 2.1 javascript", {"redirect_uri": "javascript://127.0.0.1/callback"}),
    ("RFC 6749 4.1.2.1 also with another error", {"redirect_uri": "https://a.example.com/", "response_type": "x"}),
    ("RFC 6749 4.1.2.1 unknown client", {"client_id": "nobody"}),
    ("RFC 6749 4.1.2.1 no client", {"client_id": None}),
    ("RFC 6749 3.1 repeated parameter", {"redirect_uri": [CALLBACK, "https://other.example.com/"]}),
)
def test_no_location_is_sent(flow, changes):
    for response in (flow.begin(**changes), HTTP.get(flow.address(**changes))):
        assert response.status_code == 400
        assert "location" not in response.headers
        assert "Return to" not in response.text


def test_rfc_9700_4_11_2_errors_are_no_open_redirect(shared_admin):
    site = "https://other.example.com/callback"
    flow = Flow.registered(shared_admin, redirect_uris=[site])
    address = flow.address(redirect_uri=site, code_challenge=None)
    for response in (shared_admin.open(address), HTTP.get(address)):
        assert (response.status_code, response.headers.get("location")) == (400, None)
        assert "Return to other.example.com" in response.text


def test_oauth_2_1_4_1_1_a_confidential_client_needs_pkce_too(shared_admin):
    flow = shared_admin.issue("confidential")
    assert returned(flow.begin(code_challenge=None, code_challenge_method=None))["error"] == "invalid_request"
    assert refusal(flow.redeem(flow.code(), code_verifier=None)) == "invalid_request"


@table(
    ("changes", "error"),
    ("RFC 7636 4.6 wrong verifier", {"code_verifier": "a" * 43}, "invalid_grant"),
    ("RFC 7636 4.5 no verifier", {"code_verifier": None}, "invalid_request"),
    ("RFC 8707 2.2 wrong resource", {"resource": ELSEWHERE}, "invalid_target"),
    ("RFC 6749 4.1.3 another client's code", {"client_id": "ax-cli"}, "invalid_grant"),
    ("RFC 6749 4.1.3 another redirect", {"redirect_uri": "http://127.0.0.1:1/callback"}, "invalid_grant"),
    ("RFC 6749 5.2 unknown code", {"code": "axg_unknown"}, "invalid_grant"),
    ("RFC 6749 5.2 unknown client", {"client_id": "nobody"}, "invalid_client"),
    ("RFC 6749 3.2 repeated parameter", {"code_verifier": ["a" * 43, "b" * 43]}, "invalid_request"),
    ("RFC 9700 2.4 password grant", {"grant_type": "password"}, "unsupported_grant_type"),
    ("RFC 6749 4.4 client credentials of a public client", {"grant_type": "client_credentials"}, "invalid_client"),
)
def test_token_errors_leave_the_code_usable(flow, changes, error):
    code = flow.code()
    assert refusal(flow.redeem(code, **changes)) == error
    assert flow.works(issued(flow.redeem(code)))


@table(
    ("changes", "error"),
    ("RFC 6749 6 scope widening", {"scope": "evals:read heldout:reveal"}, "invalid_scope"),
    ("RFC 6749 6 another client's token", {"client_id": "ax-cli"}, "invalid_grant"),
    ("RFC 8707 2.2 wrong resource", {"resource": ELSEWHERE}, "invalid_target"),
    ("RFC 6749 5.2 unknown token", {"refresh_token": "axr_unknown.token"}, "invalid_grant"),
)
def test_refresh_errors_spend_nothing(flow, age, changes, error):
    tokens = flow.tokens()
    assert refusal(flow.refresh(tokens, **changes)) == error
    age(flow, "oauth_refresh_tokens.spent_at", "1 hour")
    assert flow.works(issued(flow.refresh(tokens)))


@table(
    ("metadata", "error"),
    ("RFC 9700 2.6 javascript redirect", {"redirect_uris": ["javascript:alert(1)"]}, "invalid_redirect_uri"),
    ("RFC 9700 2.6 http redirect", {"redirect_uris": [CALLBACK, "http://example.com/"]}, "invalid_redirect_uri"),
    ("RFC 9700 4.1.1 userinfo", {"redirect_uris": ["https://claude.ai@example.com/"]}, "invalid_redirect_uri"),
    ("RFC 7591 2 no redirect", {"redirect_uris": None}, "invalid_redirect_uri"),
    ("RFC 7591 2 not a list", {"redirect_uris": CALLBACK}, "invalid_client_metadata"),
    ("RFC 7591 3.2.2 client credentials", {"grant_types": ["client_credentials"]}, "invalid_client_metadata"),
    ("RFC 7591 3.2.2 auth method", {"token_endpoint_auth_method": "tls_client_auth"}, "invalid_client_metadata"),
)
def test_registration_errors(server, metadata, error):
    assert refusal(register(server.url, **metadata)) == error


@pytest.mark.parametrize("secret", [None, "axs_wrong"])
def test_rfc_6749_3_2_1_a_confidential_client_must_authenticate(shared_admin, secret):
    flow = shared_admin.issue("confidential")
    stranger, tokens = replace(flow, secret=secret), flow.tokens()
    assert refusal(stranger.redeem(flow.code())) == "invalid_client"
    assert refusal(stranger.refresh(tokens)) == "invalid_client"
    assert refusal(stranger.revoke(tokens["refresh_token"])) == "invalid_client"


def test_rfc_6749_2_3_1_an_empty_password_names_a_public_client_and_no_other(shared_admin, flow):
    def refreshed(client):
        form = {"grant_type": "refresh_token", "refresh_token": client.tokens()["refresh_token"]}
        return HTTP.post(f"{client.url}/oauth/token", data=form, auth=(client.client_id, ""))

    assert refreshed(flow).status_code == 200
    assert refusal(refreshed(shared_admin.issue("confidential"))) == "invalid_client"


def test_rfc_6749_4_4_only_a_service_account_acts_as_itself(shared_admin):
    registered = Flow.registered(shared_admin, token_endpoint_auth_method="client_secret_post")
    for flow in (registered, shared_admin.issue("confidential")):
        assert refusal(flow.as_itself()) == "unauthorized_client"
    assert shared_admin.issue("service").begin().status_code == 400


def test_rfc_9700_4_3_2_nothing_secret_is_read_from_a_query_string(flow, shared_admin):
    token = {"access_token": flow.tokens()["access_token"]}
    for path in ("/mcp", "/api/v1/whoami"):
        assert HTTP.post(flow.url + path, params=token, json={}).status_code == 401
    service = shared_admin.issue("service")
    query = {"client_id": service.client_id, "client_secret": service.secret}
    response = HTTP.post(f"{flow.url}/oauth/token", params=query, data={"grant_type": "client_credentials"})
    assert refusal(response) == "invalid_client"


def test_rfc_6750_only_an_access_token_is_a_bearer_token(flow):
    for other in (flow.code(), flow.tokens()["refresh_token"], flow.person.cookie):
        assert not flow.works({"access_token": other})


def test_rfc_6749_10_12_consent_cannot_be_finished_in_another_browser(flow):
    page, person = flow.begin(), flow.person
    for other in (Member(person.org), Member(person.org, "admin", person.email)):
        response = other.submit(page)
        assert (response.status_code, response.headers.get("location")) == (403, None)
    assert person.submit(page, csrf_token=None).status_code == 403


ODD_TEXT = st.text(max_size=12) | st.sampled_from(["\0", '"\\', "a://[", "https://[", "a" * 42 + "é", "a" * 43 + "\n"])


@settings(max_examples=60)
@given(st.data())
def test_no_parameter_causes_a_server_error(shared_admin, data):
    def changes(*names):
        return data.draw(st.dictionaries(st.sampled_from(names), ODD_TEXT, min_size=1, max_size=2))

    flow, common = Flow(shared_admin), ("client_id", "redirect_uri", "scope", "resource")
    responses = [
        flow.begin(**changes(*common, "response_type", "state", "code_challenge", "code_challenge_method")),
        flow.redeem(flow.code(), **changes(*common, "grant_type", "code", "code_verifier", "client_secret")),
        flow.revoke("x", **changes("client_id", "token_type_hint")),
        register(flow.url, **changes("client_name", "scope", "token_endpoint_auth_method", "redirect_uris")),
        HTTP.post(f"{flow.url}/oauth/revoke", data={"token": "x"}, auth=(data.draw(ODD_TEXT), "secret")),
    ]
    assert max(response.status_code for response in responses) < 500
