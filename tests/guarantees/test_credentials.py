"""Every kind of credential stops on the very next call, on every replica, and none can be taken from the database."""

import subprocess
from urllib.parse import parse_qsl, urlsplit

import asyncpg
import pytest

from ax_evals.server.core.db.embedded_binaries import server_binaries
from ax_evals.server.identity import operator
from tests.guarantees.test_database import outcomes
from tests.support.console import eval_path
from tests.support.oauth import Flow, Member, issued
from tests.support.people import ALL_SCOPES, PASSWORD, Visitor, invite, mock_provider
from tests.support.processes import Server
from tests.support.tenants import Api, Org, Refused, as_operator

KINDS = ("session", "personal token", "registered client", "issued client", "service account")


@pytest.fixture(scope="module")
def replica(server):
    with Server({"AX_PUBLIC_URL": server.url}, database_url=server.database_url) as running:
        yield running


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("event", ["revoked", "removed", "entitlement withdrawn", "own clients only"])
def test_the_very_next_call_is_stopped(server, replica, org, kind, event):
    admin, member = Member(org, "admin"), Member(org)
    api = admin.api.with_dataset()
    browser, token = member.visitor, member.api.token
    if kind == "service account":
        flow = admin.issue("service")
        token = issued(flow.as_itself())["access_token"]
    elif kind.endswith("client"):
        flow = Flow.registered(member) if kind == "registered client" else admin.issue("confidential")
        flow.person = member
        token = flow.tokens()["access_token"]

    def works():
        if kind == "session":
            return [Visitor(replica.url, member.cookie).get(eval_path(api)).status_code == 200]
        there = Api(replica.url, token)
        return [succeeds(there), succeeds(there.over_mcp())]

    assert all(works())
    match event, kind:
        case "revoked", "session":
            browser.post("/logout")
        case "revoked", "personal token":
            browser.post("/account/tokens/revoke", id=member.api.rows("token_list")[0]["id"])
        case "revoked", "registered client":
            browser.post("/account/apps/revoke", id=member.api.rows("app_list")[0]["id"])
            assert [row["user_name"] for row in api.rows("audit_list", action="app_disconnected")] == [member.email]
        case ("revoked", _) | ("removed", "service account"):
            api.call("client_revoke", client_id=flow.client_id)
        case "removed", _:
            api.call("member_remove", member_id=member.api.user_id)
            assert not any(works())
            org.user(email=member.email)
        case "entitlement withdrawn", _:
            as_operator(server, operator.set_entitlement, org.id, False)
        case "own clients only", _:
            api.call("organization_update", values={"own_clients_only": True})
    assert set(works()) == {event == "own clients only" and kind != "registered client"}


def succeeds(api):
    try:
        api.call("agent_list")
    except Refused as refused:
        assert refused.code in ("Unauthenticated", "PermissionDenied")  # noqa: PT017
        return False
    return True


def test_neither_a_dump_nor_the_log_holds_a_usable_secret():
    with mock_provider() as provider, Server(provider.env | {"AX_LOG_LEVEL": "debug"}) as server:
        admin, joiner, traveller = Member(Org.create(server), "admin"), Visitor(server.url), Visitor(server.url)
        pending, used = invite(admin.api), invite(admin.api)
        chosen, changed, mistyped = "the password first chosen", "the password changed to", "typed in the wrong field"
        assert joiner.post(used["url"], way="new", password=chosen).status_code == 303
        assert joiner.post("/account", current=chosen, password=changed).status_code == 303
        Visitor(server.url).post("/login", email=mistyped, password=mistyped)
        away = traveller.post(pending["url"], way="sso").headers["location"]
        asked = dict(parse_qsl(urlsplit(away).query))
        service, flow = admin.issue("service"), Flow(admin)
        secrets = [PASSWORD, chosen, changed, mistyped, pending["url"], used["url"], asked["state"], asked["nonce"]]
        secrets += [admin.cookie, joiner.tab_key, joiner.cookie, traveller.cookie, joiner.csrf_token(), admin.api.token]
        secrets += [admin.api.record("token_create", values={"name": "laptop", "scopes": ALL_SCOPES})["token"]]
        secrets += [service.secret, flow.code(), *map(flow.tokens().get, ("access_token", "refresh_token"))]
        command = [server_binaries() / "pg_dump", server.database_url]
        dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert pending["email"] in dump
    assert "$argon2id$" in dump
    for secret in secrets:
        assert secret[-20:] not in dump + server.log()
        assert secret[-20:].encode().hex() not in dump


def test_the_database_itself_keeps_secrets_and_administration_from_those_who_may_not(server, org):
    admin, member = org.user("admin", ALL_SCOPES), org.user("member", ALL_SCOPES)
    blind_admin = org.user("admin", ["org:admin"])
    invite(admin)
    unreadable = [f"select from {table}" for table in ("passwords", "tokens", "invitation_links", "sso_flows")]
    forbidden = [
        *unreadable,
        "update organizations set agent_evals = true",
        "update credentials set scopes = '{}'",
        "update credentials set revoked_at = null",
        "insert into memberships select * from memberships",
        "select accept_invitation('', current_user_id())",
    ]
    inviting = "insert into invitations (email, role, expires_at) values ('a@example.com', 'admin', 'infinity')"
    for api, statements in ((admin, forbidden), (member, [inviting]), (blind_admin, [inviting])):
        assert {type(outcome) for outcome in outcomes(server, api, statements)} == {asyncpg.InsufficientPrivilegeError}

    for_admins = [
        "update memberships set role = 'admin' returning user_id",
        "delete from memberships where role = 'member' returning user_id",
        "update organizations set own_clients_only = true returning id",
        "select id from invitations",
        "select id from audit_log",
    ]
    assert outcomes(server, member, for_admins) == [[]] * len(for_admins)
    assert all(isinstance(rows, list) and rows for rows in outcomes(server, admin, for_admins))
    widening = "select issue_token('wider', '{heldout:reveal}', null, false, 'digest') as id"
    assert outcomes(server, blind_admin, [widening]) == [[{"id": None}]]
