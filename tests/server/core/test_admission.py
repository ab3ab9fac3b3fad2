"""What enter() decides by itself, for a caller whose token was accepted a moment earlier."""

from dataclasses import replace

import pytest

from ax_evals.errors import Unauthenticated
from ax_evals.server.core.admission import enter
from ax_evals.server.core.arguments import InOrg
from ax_evals.server.core.db.pool import Database
from ax_evals.server.identity.tokens import authenticate
from ax_evals.server.registry import operations
from ax_evals.server.settings import Settings
from tests.support.processes import query, run_async

BLIND = ["evals:read"]
SIGHTED = ["evals:read", "heldout:reveal"]


def context(server, api, operation="agent_list", change=None, claimed=None):
    async def run():
        async with Database.open(Settings(database_url=server.database_url)) as database:
            caller = await authenticate(database, api.token)
            if change:
                query(server.database_url, f"update ax.credentials set {change} where id = $1", caller.credential_id)
            if claimed:
                caller = replace(caller, scopes=frozenset(claimed))
            async with database.transaction("ax_request") as session:
                await enter(session, caller, operations()[operation], InOrg())
                return tuple(await session.connection.fetchrow("select is_trusted(), revealer()"))

    return run_async(run())


@pytest.mark.parametrize("change", ["expires_at = now()", "revoked_at = now()"])
@pytest.mark.parametrize("operation", ["agent_list", "token_list"])
def test_refuses_a_credential_that_has_ended(server, api, operation, change):
    with pytest.raises(Unauthenticated):
        context(server, api, operation, change)


@pytest.mark.parametrize(
    ("role", "granted", "claimed", "operation", "trusted"),
    [
        ("member", SIGHTED, None, "agent_list", True),
        ("admin", SIGHTED, None, "organization_get", True),
        ("viewer", SIGHTED, None, "agent_list", False),
        ("admin", BLIND, None, "agent_list", False),
        ("member", SIGHTED, BLIND, "agent_list", False),
        ("member", BLIND, SIGHTED, "agent_list", False),
        ("member", SIGHTED, None, "token_list", False),
    ],
)
def test_trust_takes_the_role_the_credential_and_the_token(server, org, role, granted, claimed, operation, trusted):
    api = org.user(role, granted)
    assert context(server, api, operation, claimed=claimed) == (trusted, api.user_id if trusted else None)
