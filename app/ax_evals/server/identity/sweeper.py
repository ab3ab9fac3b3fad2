"""Deletes expired sign-in and OAuth rows, by running every query whose name starts with `sweep_`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ax_evals.server.core.db.pool import Database
from ax_evals.server.core.db.queries import blocks
from ax_evals.server.core.logs import describe, log

_INTERVAL_SECONDS = 600


async def sweep(database: Database) -> None:
    for name in sorted(blocks()):
        if name.startswith("sweep_"):
            async with database.transaction("ax_auth") as session:
                await session.execute(name)


@asynccontextmanager
async def sweeping(database: Database) -> AsyncIterator[None]:
    async def repeat() -> None:
        while True:
            await asyncio.sleep(_INTERVAL_SECONDS)
            try:
                await sweep(database)
            except Exception as error:
                log.warning("sweep_failed", **describe(error))

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
