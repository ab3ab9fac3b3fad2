"""What the database keeps of OAuth, and for how long."""

import asyncpg
import pytest

from ax_evals.server.core.db.pool import Database
from ax_evals.server.identity.sweeper import sweep
from ax_evals.server.settings import Settings
from tests.support.oauth import Flow, Member, issued
from tests.support.processes import Server, query, run_async
from tests.support.tenants import Api, Org


def swept(server):
    async def run():
        async with Database.open(Settings(database_url=server.database_url)) as database:
            await sweep(database)

    run_async(run())


def count(flow, rows):
    return len(query(flow.person.org.server.database_url, f"select from {rows} where client_id = $1", flow.client_id))


def test_neither_the_database_nor_the_log_holds_a_usable_secret():
    with Server({"AX_LOG_LEVEL": "debug"}) as server:
        admin = Member(Org.create(server), "admin")
        service = admin.issue("service")
        secrets = [service.secret, issued(service.as_itself())["access_token"], admin.cookie]
        secrets.append(admin.api.record("client_rotate", client_id=service.client_id)["client_secret"])
        for flow in (admin.issue("confidential"), Flow.registered(admin, token_endpoint_auth_method=None)):
            code = flow.code()
            first = issued(flow.redeem(code))
            secrets += [flow.secret, flow.verifier, code, flow.code()]
            for tokens in (first, issued(flow.refresh(first))):
                secrets += [tokens["access_token"], *tokens["refresh_token"].split(".")]
        tables = query(server.database_url, "select tablename from pg_tables where schemaname = 'ax'")
        dump = str([query(server.database_url, f"select t::text from ax.{name} t") for (name,) in tables])
        assert service.client_id in dump
        for secret in secrets:
            assert secret[-20:] not in dump + server.log()
            assert secret[-20:].encode().hex() not in dump


@pytest.mark.parametrize("table", ["oauth_client_secrets", "oauth_grants", "oauth_refresh_tokens"])
def test_operations_cannot_read_digests(server, table):
    with pytest.raises(asyncpg.InsufficientPrivilegeError):
        query(server.database_url, f"do $$ begin set local role ax_request; perform from ax.{table}; end $$")


def test_a_client_that_registered_is_swept_once_unused(server, shared_admin, age):
    unused, used, own = Flow.registered(shared_admin), Flow.registered(shared_admin), shared_admin.issue("public")
    used.tokens()
    for interval, left in (("25 hours", [0, 1, 1]), ("400 days", [0, 0, 1])):
        for flow in (unused, used, own):
            age(flow, "oauth_clients.expires_at", interval)
        swept(server)
        assert [count(flow, "ax.oauth_clients") for flow in (unused, used, own)] == left


def test_what_has_ended_is_swept_and_nothing_else(server, flow, age):
    live = flow.tokens()
    flow.code()
    flow.revoke(flow.tokens()["refresh_token"])
    age(flow, "credentials.expires_at", "1 hour")
    age(flow, "tokens.expires_at", "1 hour")
    swept(server)
    assert count(flow, "ax.credentials") == 1
    assert count(flow, "ax.tokens join ax.credentials c on c.id = credential_id") == 0
    assert flow.works(issued(flow.refresh(live)))


def test_personal_tokens_that_have_ended_are_swept_with_those_they_issued(server, admin):
    def issue(api, name):
        record = api.record("token_create", values={"name": name, "scopes": ["evals:read"]})
        return record["id"], Api(server.url, record["token"])

    (revoked, parent), (expired, _), (_, live) = (issue(admin.api, name) for name in ("revoked", "expired", "live"))
    issue(parent, "child")
    admin.api.call("token_revoke", token_id=revoked)
    query(server.database_url, "update ax.credentials set expires_at = now() where id = $1", expired)
    swept(server)
    names = "select name from ax.credentials where user_id = $1 and kind = 'personal' order by created_at"
    assert [name for (name,) in query(server.database_url, names, admin.api.user_id)] == [
        "Issued by the operator",
        "live",
    ]
    assert live.rows("agent_list") == []
    assert len(admin.api.rows("audit_list", action="token_revoked")) == 2
