"""sql/schema describes exactly the database that the migrations build."""

import re
from pathlib import Path

import pytest

from ax_evals.server.core.db.migrate import Migration, migrate
from tests.support.catalog import describe, differences
from tests.support.processes import create_database, query, run_async

FOLDER = Path(__file__).parents[4] / "sql" / "schema"
SCHEMA = [Migration(file.name, file.read_text(encoding="utf-8")) for file in sorted(FOLDER.glob("*.sql"))]
BUILT_IN_CLIENTS = "select to_jsonb(c) - 'created_at' from ax.oauth_clients c order by client_id"


def built_from(scripts=None):
    url = create_database()
    run_async(migrate(url, scripts))
    return url


@pytest.fixture(scope="module")
def declared():
    return built_from(SCHEMA)


def test_the_schema_is_what_the_migrations_build(declared):
    migrated = built_from()
    if found := differences(describe(migrated), describe(declared)):
        pytest.fail(f"- is what sql/migrations builds, and + is what sql/schema says:\n{found}", pytrace=False)
    assert query(migrated, BUILT_IN_CLIENTS) == query(declared, BUILT_IN_CLIENTS)


def test_each_object_is_stated_once():
    restating = r"^(?:create or replace|drop|alter (?!table \w+ enable row level security;)).*"
    assert [line for file in SCHEMA for line in re.findall(restating, file.script, re.MULTILINE)] == []


def test_a_difference_of_any_kind_is_reported(declared):
    changes = {
        "column agents.extra": "alter table agents add extra int",
        "column agents.name": "alter table agents alter name set default 'x'",
        "column agents.created_at": "alter table agents alter created_at drop not null",
        "column agents.description": "alter table agents alter description set compression pglz",
        "constraint short on evals": "alter table evals add constraint short check (length(name) < 9)",
        "index agents_by_age": "drop index agents_by_age",
        "comment on index eval_name": "comment on index eval_name is 'Another message.'",
        "relation runs": "alter table runs reset (toast_tuple_target)",
        "relation cases": "alter table cases disable row level security",
        "sequence content_ids": "alter sequence content_ids cache 1",
        "policy revealed on case_contents": "alter policy revealed on case_contents using (true)",
        "grants on reveals": "grant delete on reveals to ax_request",
        "grants on versions.notes": "grant update (notes) on versions to ax_request",
        "grants on open_draft()": "grant execute on function open_draft to public",
        "trigger audit_reveal on reveals": "alter table reveals disable trigger audit_reveal",
        "function lock_draft(uuid)": "alter function lock_draft reset search_path",
        "function count_cases()": "create or replace function count_cases() returns trigger language plpgsql "
        "security definer set search_path = ax, pg_temp as 'begin return null; end'",
    }
    changed = built_from([*SCHEMA, Migration("changes", ";".join(changes.values()))])
    report = differences(describe(declared), describe(changed))
    assert {line for line in report.splitlines() if not line.startswith(" ")} == changes.keys()


def test_comments_in_a_function_may_differ_but_not_its_strings():
    def described(body):
        script = f"create function f() returns text language sql as $$\n{body}\n$$"
        return describe(built_from([Migration("f", script)]))

    first = described("select 'a -- b' -- It's one.")
    assert not differences(first, described("-- Another.\n  select 'a -- b'"))
    assert "+select 'a -- c'" in differences(first, described("select 'a -- c' -- It's one."))
