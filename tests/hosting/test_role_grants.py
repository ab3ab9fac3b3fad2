"""GRANT ... TO CURRENT_USER crashes some Supabase servers, so the server must never run it."""

import pytest

from ax_evals.errors import FailedPrecondition
from ax_evals.server.core.db.migrate import migrate, packaged_migrations
from tests.support.backups import restore
from tests.support.hosting import ROOT, own_cluster
from tests.support.processes import create_database, query, run_async

OWNER = "Odd-Owner"
NAMED = [f'grant ax_auth to "{OWNER}"'.lower(), f'grant ax_request to "{OWNER}"'.lower()]


@pytest.fixture
def cluster():
    """It records every statement that it runs, also those inside a block."""
    with own_cluster(shared_preload_libraries="pg_stat_statements", **{"pg_stat_statements.track": "all"}) as running:
        query(running.url(), "CREATE EXTENSION pg_stat_statements")
        query(running.url(), f'CREATE ROLE "{OWNER}" LOGIN CREATEROLE')
        yield running


@pytest.fixture
def url(cluster):
    return create_database(cluster, f'"{OWNER}"').replace('"', "")


def role_grants(cluster):
    ran = query(cluster.url(), r"select lower(query) from pg_stat_statements where query ~* '^grant ax_' order by 1")
    return [row[0].removesuffix("with set true").strip() for row in ran]


def test_the_first_migration_alone_would_run_it(cluster, url):
    script = packaged_migrations()[0].script
    query(url, script[: script.index("end $$;")] + "end $$")
    assert role_grants(cluster) == ["grant ax_auth to current_user", "grant ax_request to current_user"]


def test_migrating_names_the_owner(cluster, url):
    run_async(migrate(url))
    assert role_grants(cluster) == NAMED


def test_the_documented_restore_names_the_owner_and_takes_roles_that_exist(cluster, url):
    query(url, "CREATE ROLE ax_auth")
    restore(ROOT / "tests/hosting/releases/0.1.0.dump", url)
    run_async(migrate(url))
    assert role_grants(cluster) == [f'grant ax_request, ax_auth to "{OWNER}"'.lower()]


def test_an_owner_who_cannot_make_roles_is_told_what_to_ask_for(cluster, url):
    query(cluster.url(), f'ALTER ROLE "{OWNER}" NOCREATEROLE')
    with pytest.raises(FailedPrecondition, match="Give its owner CREATEROLE, or have an administrator"):
        run_async(migrate(url))
    for statement in ("CREATE ROLE ax_request", "CREATE ROLE ax_auth", f'GRANT ax_request, ax_auth TO "{OWNER}"'):
        query(cluster.url(), statement)
    assert run_async(migrate(url))
