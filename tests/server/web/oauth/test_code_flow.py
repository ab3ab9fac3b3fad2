from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.oauth import EVERYDAY, Flow, issued, refusal, returned
from tests.support.processes import Server


def test_a_code_becomes_tokens_for_the_person_who_consented(flow):
    answer = returned(flow.person.submit(flow.begin()))
    assert (answer["state"], answer["iss"]) == ("s t&te", flow.url)
    response = flow.redeem(answer["code"])
    tokens = issued(response)
    assert response.headers["cache-control"] == "no-store"
    assert (tokens["token_type"], tokens["expires_in"], tokens["scope"].split()) == ("Bearer", 3600, EVERYDAY)
    for api in (flow.api(tokens), flow.api(tokens).over_mcp()):
        identity = api.record("whoami")
        assert identity["user"]["email"] == flow.person.email
        assert identity["current_organization"]["id"] == flow.person.org.id


@pytest.mark.parametrize("path", ["/mcp", "/mcp/", ""])
def test_the_resource_as_clients_spell_it(flow, path):
    assert flow.works(issued(flow.redeem(flow.code(resource=flow.url + path), resource=flow.url + path)))


def test_a_lone_redirect_may_be_left_out(flow):
    assert flow.works(issued(flow.redeem(flow.code(redirect_uri=None), redirect_uri=None)))


@pytest.mark.parametrize("uri", ["cursor://anysphere.cursor-mcp/oauth/callback", "https://example.com/cb?tenant=1"])
def test_the_code_goes_to_the_registered_address(shared_admin, uri):
    flow = Flow.registered(shared_admin, redirect_uris=[uri])
    response = shared_admin.submit(flow.begin(redirect_uri=uri))
    assert response.headers["location"].startswith(uri)
    assert flow.works(issued(flow.redeem(returned(response)["code"], redirect_uri=uri)))


def test_rfc_6749_4_1_2_a_replayed_code_revokes_what_it_issued(flow):
    code = flow.code()
    tokens = issued(flow.refresh(issued(flow.redeem(code))))
    assert refusal(flow.redeem(code)) == "invalid_grant"
    assert not flow.works(tokens)
    assert refusal(flow.refresh(tokens)) == "invalid_grant"


def test_one_of_ten_racing_redemptions_wins(flow):
    with ThreadPoolExecutor(10) as threads:
        responses = list(threads.map(flow.redeem, [flow.code()] * 10))
    assert sorted(response.status_code for response in responses) == [200] + [400] * 9


def test_a_code_expires(flow, age):
    code = flow.code()
    age(flow, "credentials.expires_at", "2 minutes")
    assert refusal(flow.redeem(code)) == "invalid_grant"


def test_an_access_token_lasts_an_hour(flow, age):
    tokens = flow.tokens()
    age(flow, "tokens.expires_at", "59 minutes")
    assert flow.works(tokens)
    age(flow, "tokens.expires_at", "1 minute")
    assert not flow.works(tokens)


def test_any_replica_serves_any_step(server, flow):
    with Server({"AX_PUBLIC_URL": server.url}, database_url=server.database_url) as second:
        there = replace(flow, url=second.url)
        code = returned(flow.person.submit(flow.begin(), second.url))["code"]
        tokens = issued(there.refresh(issued(flow.redeem(code))))
        assert flow.works(tokens)
        issued(flow.revoke(tokens["refresh_token"]))
        assert not there.works(tokens)
