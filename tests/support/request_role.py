"""Statements run straight in the database, as the role and in the context that an operation has."""

import asyncio
from contextlib import asynccontextmanager

import asyncpg

from ax_evals.server.core.admission import enter
from ax_evals.server.core.arguments import InOrg
from ax_evals.server.core.db.pool import Database
from ax_evals.server.identity.tokens import authenticate
from ax_evals.server.registry import operations
from ax_evals.server.settings import Settings
from tests.support.processes import run_async

_WAITING_FOR_ME = "select exists (select from pg_locks where pg_backend_pid() = any (pg_blocking_pids(pid)))"


@asynccontextmanager
async def _entered(server, api, role="ax_request"):
    async with Database.open(Settings(database_url=server.database_url)) as database:
        caller = api and await authenticate(database, api.token)
        async with database.transaction(role) as session:
            if caller:
                await enter(session, caller, operations()["agent_list"], InOrg())
            yield session.connection


def outcomes(server, api, statements, role="ax_request"):
    """Each statement's rows or error, in a transaction entered as a call by `api` would be, and then undone.

    A statement with parameters is a tuple.
    """

    async def run():
        found = []
        async with _entered(server, api, role) as connection:
            for statement in statements:
                await connection.execute("savepoint attempt")
                try:
                    rows = await connection.fetch(*([statement] if isinstance(statement, str) else statement))
                    found.append([dict(row) for row in rows])
                except asyncpg.PostgresError as error:
                    found.append(error)
                await connection.execute("rollback to attempt")
        return found

    return run_async(run())


def refusal_after_waiting(server, api, statement, call):
    """Makes `call` while `statement` is uncommitted, and commits once the call waits for it. Returns what it raised."""

    async def run():
        async with _entered(server, api) as connection:
            await connection.execute(statement)
            called = asyncio.ensure_future(asyncio.to_thread(call))
            while not (called.done() or await connection.fetchval(_WAITING_FOR_ME)):
                await asyncio.wait([called], timeout=0.01)
        await asyncio.wait([called])
        return called.exception()

    return run_async(run())


def result_insert(run_id, key, split="test"):
    return f"""insert into results (
        run_id, case_key, trial, split, status, case_fingerprint, tags, scores, failed_graders, body_digest, digest
    ) values ('{run_id}', '{key}', 9, '{split}', 'passed', 0, '[]', '{{}}', '[]', '', '')"""
