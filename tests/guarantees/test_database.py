"""What PostgreSQL itself enforces, whatever a query asks for."""

import asyncio
import random
from collections import Counter

import asyncpg
import pytest

from ax_evals.errors import AxError
from ax_evals.server.core.db.pool import Database
from ax_evals.server.core.service import Service
from ax_evals.server.identity.tokens import authenticate
from ax_evals.server.registry import operations
from ax_evals.server.settings import Settings
from tests.guarantees.samples import arguments_for, sample_of
from tests.support.processes import query, run_async
from tests.support.request_role import outcomes
from tests.support.world import EVERY_SCOPE, World, marked_places

ROLES = ("ax_request", "ax_auth")
RELATIONS = """select c.oid, c.relname as name, c.relkind::text as kind, c.relrowsecurity, c.reloptions,
    exists (select from pg_policy where polrelid = c.oid) as has_policy,
    exists (select from pg_attribute where attrelid = c.oid and attname = 'org_id') as has_org
    from pg_class c where c.relnamespace in ('ax'::regnamespace, 'public'::regnamespace)
    and c.relkind in ('r', 'p', 'v', 'm')"""


@pytest.fixture(scope="module")
def ask(server):
    return lambda statement, *arguments: query(server.database_url, statement, *arguments)


@pytest.fixture(scope="module")
def tables(ask):
    return [relation["name"] for relation in ask(RELATIONS)]


@pytest.fixture(scope="module")
def neighbour(server):
    """Another organization, in which every operation has left its rows."""
    other = World(server)
    for name in operations():
        assert other.admin.post(name, **arguments_for(name, other)).status_code == sample_of(name).status
    other.admin.call("dataset_reveal", version=2)
    return other


def everything(server, api, tables, role="ax_request"):
    """The text of each row that can be read, by table."""
    found = outcomes(server, api, [f"select t::text as row from {table} t" for table in tables], role)
    assert {type(rows) for rows in found} <= {list, asyncpg.InsufficientPrivilegeError}
    return {
        table: [row["row"] for row in rows]
        for table, rows in zip(tables, found, strict=True)
        if isinstance(rows, list) and rows
    }


def test_select_star_shows_no_other_organization_and_no_hidden_content(server, ask, tables, world, neighbour):
    email = f"{world.fresh('revealer')}@example.com"
    world.user(email=email).call("dataset_reveal", version=2)
    agent = world.user(scopes=set(EVERY_SCOPE) - {"heldout:reveal"}, email=email)
    foreign = [neighbour.tag, neighbour.admin.user_id]
    foreign += [str(row["id"]) for row in ask("select id from ax.organizations where id <> $1", world.org.id)]
    for api in (world.admin, world.user("viewer"), agent):
        seen = everything(server, api, tables)
        assert {"cases", "case_contents", "result_contents", "snapshot_rows", "reveals"} <= seen.keys()
        for table, rows in seen.items():
            text = "\n".join(rows)
            assert (marked_places(text), [value for value in foreign if value in text]) == (set(), []), table


def test_a_reveal_opens_that_version_and_nothing_else(server, tables, neighbour):
    seen = everything(server, neighbour.admin, tables)
    cases, results = "\n".join(seen["case_contents"]), "\n".join(seen["result_contents"])
    assert marked_places(cases) == {"input", "expected", "metadata"}
    assert "b-test second" in cases
    assert [text for text in ("b-test draft", "f-test", "g-test") if text in cases] == []
    for name, run in neighbour.runs.items():
        rows = "\n".join(row for row in results.splitlines() if run["id"] in row)
        assert bool(marked_places(rows)) == (run["version"] == 2), name


def test_without_entering_the_request_role_sees_nothing(server, tables, neighbour):
    assert everything(server, None, tables) == {}


def test_the_sign_in_role_sees_no_eval_data(server, tables, neighbour):
    text = str(everything(server, None, tables, "ax_auth"))
    assert (marked_places(text), neighbour.ids["dataset_id"] in text, neighbour.org.id in text) == (set(), False, True)


@pytest.mark.parametrize(
    "table", ["versions", "snapshot_rows", "reveals", "audit_log", "case_contents", "results", "result_contents"]
)
def test_the_record_cannot_be_changed(server, ask, neighbour, table):
    columns = ask("select column_name from information_schema.columns where table_name = $1", table)
    statements = [f"update {table} set {name} = default" for (name,) in columns]
    statements += [f"delete from {table}", f"truncate {table} cascade"]
    refusals = outcomes(server, neighbour.admin, statements)
    assert {type(error) for error in refusals} == {asyncpg.InsufficientPrivilegeError}


def test_nothing_can_be_forged(server, world, neighbour):
    own, theirs = world.ids["dataset_id"], neighbour.ids
    statements = [
        f"insert into agents (org_id, name) values ('{theirs['org_id']}', 'planted')",
        f"insert into evals (agent_id, name, graders) values ('{theirs['agent_id']}', 'planted', '[]')",
        "insert into snapshot_rows select * from snapshot_rows",
        f"insert into versions (dataset_id, version, has_snapshot, test_hash) values ('{own}', 9, true, '')",
        f"insert into reveals (dataset_id, version, has_snapshot) values ('{own}', 3, true)",
        "insert into reveals (dataset_id, version, has_snapshot, user_id) "
        f"values ('{own}', 1, true, '{neighbour.admin.user_id}')",
        f"insert into audit_log (action, details, user_id) values ('planted', '{{}}', '{neighbour.admin.user_id}')",
        "alter table case_contents disable row level security",
    ]
    refusals = {type(error) for error in outcomes(server, world.admin, statements)}
    assert refusals == {asyncpg.InsufficientPrivilegeError, asyncpg.ForeignKeyViolationError}
    reopened = outcomes(server, world.admin, ["update runs set status = 'running' returning id"])
    assert reopened == [[{"id": world.runs["running"]["id"]}]]


def test_every_table_has_a_policy_or_is_closed_to_the_service(ask):
    for relation in ask(RELATIONS):
        (is_open,) = ask(
            "select bool_or(has_any_column_privilege(role, $1::oid, 'select, insert, update')"
            " or has_table_privilege(role, $1::oid, 'delete, truncate')) from unnest($2::text[]) role",
            relation["oid"],
            ROLES,
        )[0]
        if relation["kind"] == "v":
            assert {"security_invoker=true", "security_invoker=on"} & set(relation["reloptions"] or ()), relation[
                "name"
            ]
        elif is_open or relation["has_org"]:
            assert (relation["relrowsecurity"], relation["has_policy"]) == (True, True), relation["name"]


def test_keys_between_eval_tables_start_with_the_organization(ask):
    keys = ask(
        """with tenant as (select polrelid from pg_policy where pg_get_expr(polqual, polrelid) like '%evals_org%')
        select k.name, (select attname from pg_attribute where attrelid = k.owner and attnum = k.first) as first
        from (
            select conname::text, conrelid, conkey[1] from pg_constraint where contype = 'f'
            union all select indexrelid::regclass::text, indrelid, indkey[0] from pg_index where indisunique
        ) k (name, owner, first) where k.owner in (select * from tenant)"""
    )
    assert len(keys) > 20
    assert [key["name"] for key in keys if key["first"] != "org_id"] == []


def test_the_service_roles_own_nothing_and_definer_functions_are_locked_down(ask):
    powers = ask(
        "select rolsuper or rolbypassrls or exists (select from pg_class where relowner = r.oid)"
        " from pg_roles r where rolname = any ($1)",
        ROLES,
    )
    assert [row[0] for row in powers] == [False, False]
    definers = ask(
        "select proname, proconfig::text like '%search_path=%' as fixed,"
        " has_function_privilege('public', oid, 'execute') and prorettype <> 'trigger'::regtype as public"
        " from pg_proc where prosecdef and pronamespace = 'ax'::regnamespace"
    )
    assert definers
    assert [row["proname"] for row in definers if row["public"] or not row["fixed"]] == []


def test_one_connection_never_mixes_two_organizations(server):
    worlds, chance, endings = [World(server), World(server)], random.Random(7), Counter()
    worlds[0].admin.call("dataset_reveal", version=2)

    async def work(service, world):
        caller = await authenticate(service.database, world.admin.token)
        ids, revealed = world.admin.ids, world is worlds[0]
        for _ in range(60):
            name, arguments = chance.choice(
                [
                    ("agent_list", {}),
                    ("dataset_version_cases", ids | {"version": 2}),
                    ("agent_create", {"values": {"name": world.names["agent_id"]}}),
                    ("dataset_get", ids | {"dataset_id": "missing"}),
                    ("agent_list", {"org_id": "missing"}),
                ]
            )
            task = asyncio.create_task(service.call(caller, name, **arguments))
            if chance.random() < 0.2:
                for _ in range(chance.randrange(1, 12)):
                    await asyncio.sleep(0.0005)
                task.cancel()
            (payload,) = await asyncio.gather(task, return_exceptions=True)
            endings[type(payload).__name__] += 1
            if isinstance(payload, AxError | asyncio.CancelledError):
                continue
            if name == "agent_list":
                assert [row["id"] for row in payload["rows"]] == [ids["agent_id"]]
            else:
                assert (len(payload["rows"]), bool(marked_places(str(payload)))) == (5, revealed)

    async def run():
        settings = Settings(database_url=server.database_url, pool_size=1, pool_timeout=60)
        async with Database.open(settings) as database:
            service = Service(database, settings, operations())
            await asyncio.gather(*(work(service, world) for world in worlds))
            async with database.transaction("ax_request") as session:
                assert await session.connection.fetch("select * from agents") == []

    run_async(run())
    assert endings.keys() == {"dict", "AlreadyExists", "NotFound", "PermissionDenied", "CancelledError"}
