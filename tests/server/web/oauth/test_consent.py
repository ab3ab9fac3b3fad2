from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.oauth import EVERYDAY, Flow, Member, refusal, returned
from tests.support.processes import query
from tests.support.tenants import HTTP, Org

REVEAL, ADMIN = "heldout:reveal", "org:admin"


def test_a_stranger_signs_in_first(flow):
    location = urlsplit(HTTP.get(flow.address()).headers["location"])
    assert location.path == "/console/login"
    assert f"{flow.url}/console" + parse_qs(location.query)["next"][0] == flow.address()


def test_the_page_names_the_client_and_where_the_code_goes(shared_admin):
    flow = Flow.registered(shared_admin, client_name="<b>Notes</b>\u202e", redirect_uris=["https://example.com/cb"])
    page = flow.begin(redirect_uri=None)
    assert "<bdi>&lt;b&gt;Notes&lt;/b&gt;</bdi>" in page.text
    assert ">example.com<" in page.text
    assert "checked" not in page.text
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert "form-action" not in page.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("asked", "answer", "granted"),
    [
        (None, {}, EVERYDAY),
        ("openid offline_access", {}, EVERYDAY),
        ("evals:read offline_access", {}, ["evals:read"]),
        (f"evals:read {REVEAL}", {}, ["evals:read"]),
        ("evals:read", {"test_cases": "reveal"}, ["evals:read", REVEAL]),
        (f"evals:read {ADMIN}", {}, ["evals:read"]),
        (f"evals:read {ADMIN}", {"administer": "yes"}, ["evals:read", ADMIN]),
        (None, {"administer": "yes"}, EVERYDAY),
    ],
)
def test_reveals_and_administration_are_the_persons_choice(flow, asked, answer, granted):
    tokens = flow.tokens(answer, scope=asked)
    assert tokens["scope"].split() == granted
    assert flow.api(tokens).record("whoami")["scopes"] == sorted(granted)


def test_the_choice_about_test_cases_has_no_default(flow):
    response = flow.person.submit(flow.begin(), test_cases=None)
    assert (response.status_code, response.headers.get("location")) == (400, None)


def test_only_an_admin_is_offered_administration(org):
    tokens = Flow(Member(org)).tokens({"administer": "yes"}, scope=f"evals:read {ADMIN}")
    assert tokens["scope"] == "evals:read"


def test_an_issued_client_is_held_to_its_scopes(shared_admin):
    flow = shared_admin.issue("public", ["evals:read"])
    everything = {"test_cases": "reveal", "administer": "yes"}
    assert flow.tokens(everything, scope=" ".join([*EVERYDAY, REVEAL, ADMIN]))["scope"] == "evals:read"
    assert returned(flow.begin(scope="runs:write"))["error"] == "invalid_scope"


@pytest.mark.parametrize(("asked", "answer"), [(None, {"decision": "deny", "test_cases": None}), (REVEAL, {})])
def test_granting_nothing_is_a_denial(flow, asked, answer):
    back = returned(flow.person.submit(flow.begin(scope=asked), **answer))
    assert (back["error"], back["state"], back["iss"]) == ("access_denied", "s t&te", flow.url)


def test_the_person_chooses_among_their_own_organizations(server, admin):
    second, foreign, flow = Org.create(server), Org.create(server), Flow(admin)
    second.user(email=admin.email)
    identity = flow.api(flow.tokens({"org_id": second.id})).record("whoami")
    assert identity["current_organization"]["id"] == second.id
    assert foreign.name not in flow.begin().text
    assert admin.submit(flow.begin(), org_id=foreign.id).status_code == 400


def test_an_issued_client_is_held_to_its_organization(server, admin):
    second, flow = Org.create(server), admin.issue("public")
    second.user(email=admin.email)
    assert admin.submit(flow.begin(), org_id=second.id).status_code == 400
    assert flow.api(flow.tokens()).refusal("agent_list", org_id=second.id).code == "PermissionDenied"

    outsider = Member(second)
    page = outsider.open(flow.address())
    assert admin.org.name not in page.text
    assert 'value="allow"' not in page.text
    assert outsider.submit(page, org_id=admin.org.id).status_code == 400


def test_an_organization_may_allow_only_its_own_clients(admin):
    outside, own = Flow.registered(admin), admin.issue("public")
    earlier = outside.tokens()
    admin.api.call("organization_update", values={"own_clients_only": True})
    assert outside.api(earlier).refusal("agent_list").code == "PermissionDenied"
    assert refusal(outside.refresh(earlier)) == "invalid_grant"
    assert "only its own OAuth clients" in outside.begin().text
    assert admin.submit(outside.begin()).status_code == 400
    assert own.api(own.tokens()).rows("agent_list") == []


def test_a_session_from_before_a_removal_cannot_get_round_it(server, org):
    person, other = Member(org), Org.create(server)
    other.user(email=person.email)
    removal = "delete from ax.memberships where org_id = $1 and user_id = $2"
    query(server.database_url, removal, org.id, person.api.user_id)
    org.user(email=person.email)
    flow = Flow(person)
    assert person.submit(flow.begin()).status_code == 400
    api = flow.api(flow.tokens({"org_id": other.id}))
    assert api.refusal("agent_list", org_id=org.id).code == "PermissionDenied"


def test_connecting_and_a_replay_are_audited(admin):
    flow = Flow.registered(admin)
    code = flow.code({"test_cases": "reveal"})
    flow.redeem(code), flow.redeem(code)
    revoked, connected = admin.api.rows("audit_list")[:2]
    assert (connected["action"], connected["client_id"]) == ("app_connected", flow.client_id)
    assert connected["details"] == {"name": "Notebook", "scopes": [*EVERYDAY, REVEAL]}
    assert (revoked["action"], revoked["details"]["reason"]) == (
        "app_disconnected",
        "Its authorization code was used twice.",
    )
