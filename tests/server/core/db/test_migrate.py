import asyncio

import pytest

from ax_evals.errors import AxError, FailedPrecondition
from ax_evals.server.core.db.migrate import Migration, migrate, packaged_migrations
from tests.support.processes import create_database, free_port, query, run_async

FIRST = Migration("0001_first", "CREATE TABLE first (n int); INSERT INTO first VALUES (1)")
SECOND = Migration("0002_second", "INSERT INTO first VALUES (2)")


def numbers(url):
    return [row["n"] for row in query(url, "SELECT n FROM ax.first ORDER BY n")]


def test_applies_only_what_is_missing():
    url = create_database()
    assert run_async(migrate(url, [FIRST])) == ["0001_first"]
    assert run_async(migrate(url, [FIRST, SECOND])) == ["0002_second"]
    assert run_async(migrate(url, [FIRST, SECOND])) == []
    assert numbers(url) == [1, 2]


def test_racing_processes_migrate_once():
    url = create_database()

    async def race():
        return await asyncio.gather(*(migrate(url) for _ in range(6)))

    assert sorted(run_async(race())) == [[]] * 5 + [[migration.name for migration in packaged_migrations()]]


def test_a_failing_migration_changes_nothing():
    url = create_database()
    run_async(migrate(url, [FIRST]))
    with pytest.raises(FailedPrecondition, match="0003_broken failed"):
        run_async(migrate(url, [FIRST, SECOND, Migration("0003_broken", "SELECT 1 / 0")]))
    assert numbers(url) == [1]
    assert run_async(migrate(url, [FIRST, SECOND])) == ["0002_second"]


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ([FIRST], "newer than this release: it has migration 0002_second"),
        ([Migration(FIRST.name, "SELECT 1"), SECOND], "0001_first has changed"),
    ],
)
def test_refuses_a_database_with_another_history(known, message):
    url = create_database()
    run_async(migrate(url, [FIRST, SECOND]))
    with pytest.raises(FailedPrecondition, match=message):
        run_async(migrate(url, known))


def test_refuses_an_encoding_that_would_lose_text():
    url = create_database(options="ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(FailedPrecondition, match="LATIN1"):
        run_async(migrate(url))


@pytest.mark.parametrize("url", ["postgresql://ax:hunter2@127.0.0.1:{}/ax", "postgresql://ax:hunter2/x@127.0.0.1:{}"])
def test_a_bad_url_names_the_setting_and_not_the_password(url):
    with pytest.raises(AxError, match="AX_DATABASE_URL") as refusal:
        run_async(migrate(url.format(free_port())))
    assert "hunter2" not in refusal.value.message
