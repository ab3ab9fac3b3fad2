from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.oauth import issued, refusal
from tests.support.processes import query
from tests.support.tenants import HTTP, Org


def test_a_service_account_signs_in_as_itself(shared_admin):
    service = shared_admin.issue("service", ["evals:read", "runs:write"], name="Nightly")
    form, basic = {"grant_type": "client_credentials"}, (service.client_id, service.secret)
    for tokens in (issued(service.as_itself()), issued(HTTP.post(f"{service.url}/oauth/token", data=form, auth=basic))):
        assert "refresh_token" not in tokens
        identity = service.api(tokens).record("whoami")
        assert (identity["user"]["name"], identity["current_organization"]["role"]) == ("Nightly", "member")
        assert identity["scopes"] == ["evals:read", "runs:write"]


def test_it_never_gets_more_than_its_scopes(shared_admin):
    service = shared_admin.issue("service", ["evals:read", "runs:write"])
    assert issued(service.as_itself(scope="evals:read org:admin"))["scope"] == "evals:read"
    assert refusal(service.as_itself(scope="heldout:reveal")) == "invalid_scope"


def test_it_is_held_to_its_organization(server, shared_admin):
    service = shared_admin.issue("service")
    api = service.api(issued(service.as_itself()))
    assert api.refusal("agent_list", org_id=Org.create(server).id).code == "PermissionDenied"


def test_asking_again_and_again_piles_up_nothing(server, shared_admin):
    service = shared_admin.issue("service")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: issued(service.as_itself()), range(30)))
    assert service.works(issued(service.as_itself()))
    counts = """select count(distinct c.id), count(*) from ax.credentials c
        left join ax.tokens on credential_id = c.id where client_id = $1"""
    assert tuple(query(server.database_url, counts, service.client_id)[0]) == (1, 12)


@pytest.mark.parametrize("operation", ["client_rotate", "client_revoke"])
def test_no_token_in_flight_outlives_its_secret(shared_admin, operation):
    for _ in range(3):
        service = shared_admin.issue("service")
        with ThreadPoolExecutor(4) as threads:
            racing = [threads.submit(service.as_itself) for _ in range(12)]
            shared_admin.api.call(operation, client_id=service.client_id)
        for response in (future.result() for future in racing):
            assert not service.works(response.json()) if response.is_success else refusal(response) == "invalid_client"


def test_a_withdrawn_entitlement_stops_the_next_call(org, admin):
    service, app = admin.issue("service"), admin.issue("public")
    callers = [service.api(issued(service.as_itself())), app.api(app.tokens())]
    assert [api.rows("agent_list") for api in callers] == [[], []]
    query(org.server.database_url, "update ax.organizations set agent_evals = false where id = $1", org.id)
    assert [api.refusal("agent_list").code for api in callers] == ["PermissionDenied"] * 2
