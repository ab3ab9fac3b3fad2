"""The connection pool, and the one way to open a transaction on it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Literal
from weakref import WeakValueDictionary

import asyncpg
import structlog

from ax_evals.errors import AxError, Unavailable
from ax_evals.server.core.db.queries import sql
from ax_evals.server.core.db.refusals import translate_refusals
from ax_evals.server.core.db.session import Session, use_plain_types
from ax_evals.server.settings import Settings

# `none` is the owner, for the operator's commands alone.
DatabaseRole = Literal["ax_request", "ax_auth", "none"]

_UNREACHABLE = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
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


class Database:
    def __init__(self, pool: "asyncpg.Pool[Any]", settings: Settings) -> None:
        self._pool = pool
        self._settings = settings
        self._shares: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()
        self._ending_reads: set[asyncio.Task[None]] = set()

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator["Database"]:
        pool = await asyncpg.create_pool(
            settings.database_url,
            min_size=0,
            max_size=settings.pool_size,
            init=use_plain_types,
            reset=_keep_state,
            timeout=settings.pool_timeout,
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

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Session]:
        """For one quick statement, with no transaction."""
        async with self._lend(None, writes=False) as session, asyncio.timeout(self._settings.pool_timeout):
            yield session

    @asynccontextmanager
    async def _lend(self, share: str | None, *, writes: bool, commit_later: bool = False) -> AsyncIterator[Session]:
        try:
            async with AsyncExitStack() as held:
                connection = await self._acquire(held, share, writes)
                try:
                    yield Session(connection)
                except BaseException as error:
                    # Cancelled or cut off in mid-statement, its state is unknown: nobody else may get it.
                    if not isinstance(error, Exception) or isinstance(error, OSError):
                        connection.terminate()
                    raise
                if commit_later:
                    ending = asyncio.create_task(self._end_read(connection, held.pop_all()))
                    self._ending_reads.add(ending)
                    ending.add_done_callback(self._ending_reads.discard)
        except _CONTENDED:
            raise Unavailable("Another write to the same data is taking a while. Nothing changed; retry.") from None
        except asyncpg.QueryCanceledError:
            raise Unavailable("The call took too long and was stopped. Retry, or ask for less at once.") from None
        except _UNREACHABLE as error:
            log.warning("database_unavailable", error=type(error).__name__)
            raise Unavailable("The database is unavailable or busy. Retry in a moment.") from None

    async def _acquire(self, held: AsyncExitStack, share: str | None, writes: bool) -> Any:
        """Callers with one `share` hold at most half of the pool between them.

        Their writes get one connection fewer, so that those queued behind a long import leave room to read.
        """
        half = self._settings.pool_size // 2
        limits = {"writes": half - 1, "calls": half} if writes else {"calls": half}
        async with asyncio.timeout(self._settings.pool_timeout):
            if share is not None:
                for kind, limit in limits.items():
                    turns = self._shares.setdefault((share, kind), asyncio.Semaphore(max(1, limit)))
                    await held.enter_async_context(turns)
            return await held.enter_async_context(self._pool.acquire())

    @asynccontextmanager
    async def transaction(
        self, role: DatabaseRole, *, writes: bool = True, bulk: bool = False, share: str | None = None
    ) -> AsyncIterator[Session]:
        settings = self._settings
        begin = sql("begin").format(
            access="read write" if writes else "read only",
            role=role,
            statement_ms=int(1000 * (settings.bulk_timeout if bulk else settings.statement_timeout)),
            lock_ms=int(1000 * settings.lock_timeout),
        )
        async with self._lend(share, writes=writes, commit_later=not writes) as session, translate_refusals(session):
            try:
                # Without a timeout, this would wait for ever on a host that vanished without closing its connections.
                await session.connection.execute(begin, timeout=settings.pool_timeout)
                yield session
            except Exception as error:
                if not isinstance(error, OSError):
                    await self._roll_back(session.connection, error)
                raise
            if writes:
                await session.connection.execute("commit")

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

    async def _roll_back(self, connection: Any, cause: Exception) -> None:
        try:
            await connection.execute("rollback", timeout=self._settings.pool_timeout)
        except _UNREACHABLE:
            # The caller still gets their error if the connection timed out while, say, a huge file was being checked.
            if not isinstance(cause, AxError):
                raise
            _discard(connection)
