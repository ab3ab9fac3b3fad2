import asyncio
from contextlib import AsyncExitStack

import pytest
from structlog.testing import capture_logs

from ax_evals.errors import InvalidArgument, Unavailable
from ax_evals.server.core.db.pool import Database
from ax_evals.server.settings import Settings
from tests.support.processes import query, run_async
from tests.support.tenants import Org


def test_an_organizations_writes_leave_it_room_to_read_and_others_room_to_work(server):
    async def crowd():
        settings = Settings(database_url=server.database_url, pool_size=6, pool_timeout=2)
        async with Database.open(settings) as database, AsyncExitStack() as held:

            async def admitted(share, writes):
                try:
                    await held.enter_async_context(database.transaction("ax_request", writes=writes, share=share))
                except Unavailable:
                    return False
                return True

            asked = [("busy", True)] * 3 + [("busy", False)] * 2 + [("other", True)]
            return [await admitted(*ask) for ask in asked]

    assert run_async(crowd()) == [True, True, False, True, False, True]


def test_a_refusal_outlives_its_connection(server):
    async def refuse_after_idling(database):
        async with database.transaction("ax_request") as session:
            closed = asyncio.Event()
            session.connection.add_termination_listener(lambda _: closed.set())
            await session.connection.execute("set local idle_in_transaction_session_timeout = 50")
            await closed.wait()
            raise InvalidArgument("Line 1 is not valid JSON.")

    async def run():
        async with Database.open(Settings(database_url=server.database_url, pool_size=1)) as database:
            with pytest.raises(InvalidArgument):
                await refuse_after_idling(database)
            async with database.transaction("ax_request") as session:
                return await session.connection.fetchval("select 1")

    assert run_async(asyncio.wait_for(run(), 60)) == 1


@pytest.mark.parametrize("connection_is_lost", [False, True])
def test_a_reads_connection_is_lent_again_only_once_its_transaction_has_ended(server, connection_is_lost):
    async def run():
        async with Database.open(Settings(database_url=server.database_url, pool_size=1)) as database:
            async with database.transaction("ax_request", writes=False, share="org") as session:
                backend = await session.connection.fetchval("select pg_backend_pid()")
                if connection_is_lost:
                    await asyncio.to_thread(
                        query, server.database_url, "select pg_terminate_backend($1, 5000)", backend
                    )
            async with database.transaction("none") as session:
                return await session.connection.fetchrow(
                    "select pg_backend_pid() <> $1, current_setting('transaction_read_only') = 'off'", backend
                )

    assert tuple(run_async(asyncio.wait_for(run(), 60))) == (connection_is_lost, True)


def test_a_read_sees_one_snapshot(server):
    async def run():
        async with (
            Database.open(Settings(database_url=server.database_url)) as database,
            database.transaction("none", writes=False) as session,
        ):
            before = await session.connection.fetchval("select count(*) from organizations")
            await asyncio.to_thread(Org.create, server)
            return await session.connection.fetchval("select count(*) from organizations") - before

    assert run_async(run()) == 0


def test_closing_lets_reads_end(server):
    async def run():
        async with Database.open(Settings(database_url=server.database_url)) as database:
            for _ in range(20):
                async with database.transaction("ax_request", writes=False):
                    pass
        return asyncio.all_tasks() - {asyncio.current_task()}

    with capture_logs() as logged:
        assert run_async(run()) == set()
    assert logged == []
