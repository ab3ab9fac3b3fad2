"""A call needs a valid token, membership, the role, the scope and, for eval data, the entitlement."""

from functools import cache

import pytest

from ax_evals.server.registry import operations
from tests.guarantees.samples import arguments_for, properties, sample_of
from tests.support.processes import query
from tests.support.tenants import Api
from tests.support.world import EVERY_SCOPE, World

ROLES = ("viewer", "member", "admin")
LEAST_ROLE = {None: "viewer", "evals:read": "viewer", "org:admin": "admin"}
ALSO_NEEDED = {"dataset_draft_restore": ["heldout:reveal"]}
TOOLS = [name for name, operation in operations().items() if operation.tool]
IN_AN_ORGANIZATION = [name for name in operations() if "org_id" in properties(name)]
ON_EVAL_DATA = [name for name in operations() if name.startswith(("agent_", "eval_", "dataset_"))]


@pytest.fixture(scope="module")
def user(world):
    return cache(world.user)


def least_role(name):
    return LEAST_ROLE.get(sample_of(name).scope, "member")


def without(scope):
    return tuple(other for other in EVERY_SCOPE if other != scope)


def transports(api, name):
    return [api, api.over_mcp()] if name in TOOLS else [api]


@pytest.mark.parametrize("name", operations())
def test_no_call_works_without_a_valid_token(world, name):
    for api in transports(Api(world.server.url, world.admin.token[:-1]), name):
        response = api.post(name)
        assert (response.status_code, response.json()["code"]) == (401, "Unauthenticated")
        assert "resource_metadata=" in response.headers["WWW-Authenticate"]


@pytest.mark.parametrize("name", operations())
def test_the_least_role_and_scope_are_enough(world, user, name):
    # Administration may hand out scopes, and a credential can give only those that it has.
    least = (sample_of(name).scope, *ALSO_NEEDED.get(name, ()))
    caller = user(least_role(name), least if name in ON_EVAL_DATA else EVERY_SCOPE)
    response = caller.post(name, **arguments_for(name, world, caller))
    assert response.status_code == sample_of(name).status, response.text
    if name in TOOLS:
        assert caller.over_mcp().call(name, **arguments_for(name, world, caller))


@pytest.mark.parametrize("name", operations())
def test_a_missing_scope_is_refused_by_name(world, user, name):
    scope = sample_of(name).scope
    assert operations()[name].scope == scope
    if scope is None:
        return
    caller = user("admin", without(scope))
    arguments = arguments_for(name, world)
    for api in transports(caller, name):
        refused = api.refusal(name, **arguments)
        assert (refused.code, scope in refused.message) == ("PermissionDenied", True)
    response = caller.post(name, **arguments)
    assert (response.status_code, "insufficient_scope" in response.headers["WWW-Authenticate"]) == (403, True)


@pytest.mark.parametrize("name", operations())
def test_a_lower_role_is_refused_whatever_its_scopes(world, user, name):
    for role in ROLES[: ROLES.index(least_role(name))]:
        for api in transports(user(role, EVERY_SCOPE), name):
            assert api.refusal(name, **arguments_for(name, world)).code == "PermissionDenied"


@pytest.mark.parametrize("scope", EVERY_SCOPE)
def test_only_the_tools_that_the_scopes_allow_are_listed(user, scope):
    listed = user("admin", without(scope)).over_mcp().rpc("tools/list").json()["result"]["tools"]
    assert [tool["name"] for tool in listed] == [name for name in TOOLS if sample_of(name).scope != scope]


def test_no_tool_records_scores_or_administers():
    assert {sample_of(name).scope for name in TOOLS}.isdisjoint({"runs:write", "org:admin"})


def test_eval_data_needs_the_entitlement(server):
    world = World(server)
    calls = {name: arguments_for(name, world) for name in ON_EVAL_DATA}
    server.ax("admin", "org-set", world.org.name, "--no-agent-evals")
    for name, arguments in calls.items():
        for api in transports(world.admin, name):
            refused = api.refusal(name, **arguments)
            assert (refused.code, "agent evals" in refused.message.lower()) == ("PermissionDenied", True), name
    assert world.admin.record("whoami")["current_organization"]["agent_evals_enabled"] is False


def test_removal_ends_access_and_coming_back_revives_no_credential(server):
    world = World(server)
    email = f"{world.fresh('leaver')}@example.com"
    leaver = world.user("admin", email=email)
    calls = {name: arguments_for(name, world) for name in IN_AN_ORGANIZATION}

    def let_in():
        return [name for name, given in calls.items() if leaver.post(name, **given).status_code not in (401, 403)]

    leaver.call("dataset_reveal", version=1)
    server.ax("admin", "user-remove", email, "--org", world.org.name)
    assert let_in() == []
    assert world.user("admin", email=email).call("agent_list")["rows"]
    assert let_in() == []
    assert [row["user_id"] for row in world.admin.rows("dataset_reveals")] == [leaver.user_id]
    assert query(server.database_url, "select from ax.audit_log where user_id = $1", leaver.user_id)
