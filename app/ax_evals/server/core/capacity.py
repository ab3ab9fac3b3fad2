"""What one worker can hold at once, and the refusal of an organization that is past its share of it."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ax_evals.errors import ResourceExhausted, Unavailable
from ax_evals.server.core.shares import Shares
from ax_evals.server.settings import Settings


class Capacity:
    """Each `hold` method takes from the holder's share, which gets it back when `held` closes."""

    def __init__(self, settings: Settings) -> None:
        self._patience = settings.pool_timeout
        self._calls = Shares(settings.max_concurrent_requests)
        # A share is at most half, and must fit the largest request or import.
        self._in_flight = max(settings.max_bytes_in_flight, 2 * settings.max_request_bytes)
        self._received, self._parsed = Shares(self._in_flight), Shares(self._in_flight)
        self._spool = Shares(max(settings.max_spool_bytes, 2 * settings.max_import_bytes))

    @contextmanager
    def call(self, holder: str) -> Iterator[None]:
        """Goes around anything that may queue, so that one organization's queue cannot fill the worker."""
        if not self._calls.take(holder):
            raise Unavailable(
                "Your organization has as many calls in hand as its share allows (AX_MAX_CONCURRENT_REQUESTS). "
                "Retry shortly."
            )
        try:
            yield
        finally:
            self._calls.give_back(holder)

    async def hold_received(self, held: ExitStack, holder: str, size: int) -> None:
        await self._wait(self._received, held, holder, size)

    async def hold_parsed(self, held: ExitStack, holder: str, size: int, values: int) -> None:
        """Work on a request takes up to about six times this weight in memory."""
        await self._wait(self._parsed, held, holder, min(2 * size + 32 * values, self._in_flight // 2))

    def hold_spool(self, held: ExitStack, holder: str, count: int) -> None:
        """Never waits, since imports that each held a part would wait for each other."""
        if not self._spool.take(holder, count):
            raise ResourceExhausted(
                "Your organization's unfinished imports fill its share of the server's disk (AX_MAX_SPOOL_BYTES). "
                "Nothing was imported. Retry when one has ended.",
                retry_after=5,
            )
        held.callback(self._spool.give_back, holder, count)

    async def _wait(self, shares: Shares, held: ExitStack, holder: str, count: int) -> None:
        try:
            with self.call(holder):
                async with asyncio.timeout(self._patience):
                    await shares.wait_to_take(holder, count)
        except TimeoutError:
            raise ResourceExhausted(
                "Your organization's large requests fill its share of the server's memory (AX_MAX_BYTES_IN_FLIGHT). "
                "Send fewer or smaller ones at once, and retry."
            ) from None
        held.callback(shares.give_back, holder, count)
