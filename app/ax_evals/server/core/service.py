"""The one path of every call: scope, arguments, a transaction, admission, the handler, and a line in the log."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from time import perf_counter
from typing import IO, Any

import asyncpg

from ax_evals.errors import AxError, Internal, NotFound, PermissionDenied
from ax_evals.server.core.access import Caller
from ax_evals.server.core.admission import CHAIN, enter
from ax_evals.server.core.arguments import Arguments, validate
from ax_evals.server.core.call import Call
from ax_evals.server.core.capacity import Capacity
from ax_evals.server.core.db.pool import Database
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.json_values import decode, encode, encode_lines
from ax_evals.server.core.logs import describe, log
from ax_evals.server.core.operation import Operation, Payload
from ax_evals.server.core.pacing import worked_on
from ax_evals.server.core.rate_limit import RateLimiter
from ax_evals.server.core.spool import spooled
from ax_evals.server.settings import Settings

Observer = Callable[[str, str, float], None]


class Service:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        operations: Mapping[str, Operation],
        observe: Observer | None = None,
    ) -> None:
        self.operations = operations
        self.database = database
        self.settings = settings
        self.rate_limiter = RateLimiter(settings.rate_limit)
        self.capacity = Capacity(settings)
        self._observe = observe
        self._signing_key = b""

    async def call(self, caller: Caller, name: str, /, **arguments: Any) -> Payload:
        """For callers in this process: the payload exactly as a client would read it."""
        payload: Payload = decode(await self.run(caller, self.operations[name], arguments))
        return payload

    async def run(self, caller: Caller, operation: Operation, arguments: Any) -> bytes:
        with self._reported(caller, operation) as entered:
            with self.capacity.call(caller.holder):
                args = await worked_on(arguments, partial(self._accept, caller, operation, arguments))
            return encode(await self._transact(caller, operation, args, entered))

    async def upload(self, caller: Caller, operation: Operation, arguments: Any, body: AsyncIterator[bytes]) -> bytes:
        """The body waits in an unnamed file until it is whole, so a slow sender holds no connection."""
        with self._reported(caller, operation) as entered, ExitStack() as held:
            args = self._accept(caller, operation, arguments)
            with self.capacity.call(caller.holder):
                async with self.database.transaction("ax_request", writes=False, share=caller.holder) as session:
                    await enter(session, caller, operation, args)
            spool = await spooled(body, self.capacity, held, caller.holder)
            return encode(await self._transact(caller, operation, args, entered, spool))

    async def download(self, caller: Caller, operation: Operation, arguments: Any) -> AsyncIterator[bytes]:
        """JSON Lines in chunks, at least one. Each has its own transaction, so a slow reader holds no connection."""
        with self._reported(caller, operation) as entered:
            args = self._accept(caller, operation, arguments)
            while True:
                payload = await self._transact(caller, operation, args, entered)
                yield encode_lines(payload["rows"])
                if not payload["after"]:
                    return
                resolved = {link: entered[link] for link in CHAIN if entered[link]}
                args = args.model_copy(update={**resolved, "after": payload["after"]})

    async def signing_key(self) -> bytes:
        """The secret that every replica signs with. It is read at first use, so a start needs no database."""
        if not self._signing_key:
            async with self.database.transaction("ax_auth", writes=False) as session:
                self._signing_key = await session.value("signing_key")
        return self._signing_key

    def _accept(self, caller: Caller, operation: Operation, arguments: Any) -> Arguments:
        if not operation.allowed_by(caller.scopes):
            action = "RecordReveal (dataset_reveal)" if operation.name == "dataset_reveal" else operation.name
            raise PermissionDenied(
                f"{action} needs the scope {operation.scope}, which this credential was not given. "
                "Only the user can grant it, by connecting again or issuing another token.",
                missing_scope=operation.scope,
            )
        return validate(operation.arguments, arguments, self.settings)

    async def _transact(
        self, caller: Caller, operation: Operation, args: Arguments, entered: Row, upload: IO[bytes] | None = None
    ) -> Mapping[str, Any]:
        signing_key = await self.signing_key()
        try:
            with self.capacity.call(caller.holder):
                async with self.database.transaction(
                    "ax_request", writes=operation.writes, bulk=operation.bulk, share=caller.holder
                ) as session:
                    entered |= await enter(session, caller, operation, args)
                    call = Call(operation.name, session.connection, entered, caller, self.settings, signing_key, upload)
                    return await operation.handler(call, args)
        except asyncpg.ForeignKeyViolationError:
            raise NotFound("What this belongs to was deleted a moment ago. List again to see what there is.") from None

    @contextmanager
    def _reported(self, caller: Caller, operation: Operation) -> Iterator[Row]:
        """The error boundary: only an AxError leaves it, and each call is logged once."""
        started, code = perf_counter(), "Cancelled"
        entered: Row = {}
        try:
            yield entered
            code = "OK"
        except AxError as error:
            code = error.code
            raise
        except Exception as error:
            code = Internal.__name__
            log.error("fault", request_id=caller.request_id, **describe(error))
            raise Internal(f"The service failed. Its operator can look up request {caller.request_id}.") from None
        finally:
            seconds = perf_counter() - started
            log.info(
                "call",
                request_id=caller.request_id,
                user_id=caller.user_id,
                org_id=entered.get("org_id") or caller.org_id,
                operation=operation.name,
                code=code,
                duration_ms=round(seconds * 1000, 2),
            )
            if self._observe:
                self._observe(operation.name, code, seconds)
