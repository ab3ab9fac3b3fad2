"""The connection pool, and the one way to open a transaction on it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache
from typing import Any, Literal

import asyncpg
import structlog

from ax_evals.errors import AxError, InDoubt, Unavailable
from ax_evals.server.core.db.queries import sql
from ax_evals.server.core.db.refusals import as_refusal
from ax_evals.server.core.db.session import Row, Session, use_plain_types
from ax_evals.server.core.db.url import connect
from ax_evals.server.core.shares import Shares
from ax_evals.server.settings import Settings

# `none` is the owner, for the operator's commands alone.
DatabaseRole = Literal["ax_request", "ax_auth", "none"]

_UNREACHABLE = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.TargetServerAttributeNotMatched,
)
_CONTENDED = (asyncpg.LockNotAvailableError, asyncpg.TransactionRollbackError)

log = structlog.get_logger()


async def _keep_state(connection: object) -> None:
    """All state is local to a transaction, so the pool's reset would only cost a round trip."""


def _discard(connection: Any) -> None:
    with suppress(asyncpg.InterfaceError):  # Raised if it has closed already.
        connection.terminate()


def _unavailable(error: BaseException) -> Unavailable:
    if isinstance(error, _CONTENDED):
        return Unavailable("Another write to the same data is taking a while. Nothing changed; retry.")
    if isinstance(error, asyncpg.QueryCanceledError):
        return Unavailable("The call took too long and was stopped. Retry, or ask for less at once.")
    log.warning("database_unavailable", error=type(error).__name__)
    return Unavailable("The database is unavailable or busy. Retry in a moment.")


@cache
def _begin(role: DatabaseRole, writes: bool, statement_seconds: float, lock_seconds: float) -> str:
    return sql("begin").format(
        access="read write" if writes else "isolation level repeatable read, read only",
        role=role,
        statement_ms=int(1000 * statement_seconds),
        lock_ms=int(1000 * lock_seconds),
    )


async def _commit(connection: Any) -> None:
    try:
        await connection.execute("commit")
    except _UNREACHABLE as error:
        log.warning("database_lost_at_commit", error=type(error).__name__)
        _discard(connection)
        raise InDoubt(
            "The database was lost while saving. The call may have taken effect; check before repeating it."
        ) from None


class Database:
    def __init__(self, pool: "asyncpg.Pool[Any]", settings: Settings) -> None:
        self._pool = pool
        self._settings = settings
        self._connections = Shares(settings.pool_size)
        # Writes get fewer, so that those queued behind a long import leave room to read.
        self._writers = Shares(max(1, settings.pool_size - 2))
        self._ending_reads: set[asyncio.Task[None]] = set()

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator["Database"]:
        pool = await asyncpg.create_pool(
            settings.database_url,
            connect=connect,
            min_size=0,
            max_size=settings.pool_size,
            init=use_plain_types,
            reset=_keep_state,
            command_timeout=settings.bulk_timeout + settings.pool_timeout,
            statement_cache_size=512 if settings.statement_cache else 0,
            max_cached_statement_lifetime=0,
            max_queries=10**9,
        )
        database = cls(pool, settings)
        try:
            yield database
        finally:
            try:
                await asyncio.gather(*database._ending_reads)
            finally:
                pool.terminate()

    async def row(self, name: str, /, **parameters: Any) -> Row | None:
        """One quick statement, with no transaction."""
        try:
            async with asyncio.timeout(self._settings.pool_timeout), self._pool.acquire() as connection:
                try:
                    return await Session(connection).row(name, **parameters)
                except (asyncio.CancelledError, OSError):
                    _discard(connection)
                    raise
        except _UNREACHABLE as error:
            raise _unavailable(error) from None

    @asynccontextmanager
    async def transaction(
        self, role: DatabaseRole, *, writes: bool = True, bulk: bool = False, share: str | None = None
    ) -> AsyncIterator[Session]:
        """One that does not write sees the database as it was at its first statement."""
        settings = self._settings
        begin = _begin(
            role, writes, settings.bulk_timeout if bulk else settings.statement_timeout, settings.lock_timeout
        )
        try:
            async with AsyncExitStack() as held:
                connection = await self._acquire(held, share, writes)
                session = Session(connection)
                try:
                    # Without a timeout, this would wait for ever on a host that vanished without closing its sockets.
                    await connection.execute(begin, timeout=settings.pool_timeout)
                    yield session
                    if writes:
                        await _commit(connection)
                except BaseException as error:
                    await self._abandon(connection, error)
                    if refusal := await as_refusal(error, session):
                        raise refusal from None
                    raise
                if not writes:
                    ending = asyncio.create_task(self._end_read(connection, held.pop_all()))
                    self._ending_reads.add(ending)
                    ending.add_done_callback(self._ending_reads.discard)
        except (*_CONTENDED, *_UNREACHABLE) as error:
            raise _unavailable(error) from None

    async def _acquire(self, held: AsyncExitStack, share: str | None, writes: bool) -> Any:
        async with asyncio.timeout(self._settings.pool_timeout):
            if share is not None:
                for turns in (self._writers, self._connections) if writes else (self._connections,):
                    await turns.wait_to_take(share)
                    held.callback(turns.give_back, share)
            return await held.enter_async_context(self._pool.acquire())

    async def _end_read(self, connection: Any, held: AsyncExitStack) -> None:
        """A read's commit cannot change its answer, so the caller does not wait for it. The pool does."""
        try:
            await connection.execute("commit", timeout=self._settings.pool_timeout)
        except (*_UNREACHABLE, asyncpg.PostgresError) as error:
            log.warning("database_unavailable", error=type(error).__name__)
            _discard(connection)
        finally:
            with suppress(*_UNREACHABLE):  # A connection that was lost just now has left the pool by itself.
                await held.aclose()

    async def _abandon(self, connection: Any, cause: BaseException) -> None:
        # Cancelled or cut off in mid-statement, its state is unknown: nobody else may get it.
        if not isinstance(cause, Exception) or isinstance(cause, OSError):
            _discard(connection)
            return
        try:
            await connection.execute("rollback", timeout=self._settings.pool_timeout)
        except BaseException as error:
            _discard(connection)
            # The caller still gets their error if the connection timed out while, say, a huge file was being checked.
            if not (isinstance(error, _UNREACHABLE) and isinstance(cause, AxError)):
                raise
