"""Lets other requests run in the middle of long Python work. A thread would hold the GIL for far longer."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from functools import lru_cache
from time import perf_counter
from typing import Any, TypeVar

_SLICE_SECONDS = 0.000_2
# An ordinary call is over this soon after it arrives.
_ORDINARY_CALL_SECONDS = 0.003
# While requests keep arriving, long work rests this many times as long as it ran, so it still gets a fifth of the time.
_REST_FACTOR = 4
_LONGEST_REST_SECONDS = 0.05

T = TypeVar("T")


class _Lane:
    """Long work takes turns here, so that much of it delays a call no more than a little does."""

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.latest_request: asyncio.Task[Any] | None = None
        self.active_at = 0.0

    def another_is_active(self) -> bool:
        recent = perf_counter() - self.active_at < _ORDINARY_CALL_SECONDS
        return recent and self.latest_request is not asyncio.current_task()


@lru_cache(maxsize=1)
def _lane(loop: asyncio.AbstractEventLoop) -> _Lane:
    return _Lane()


def note_activity() -> None:
    """Called as a request starts and as it ends. The ends keep long work resting while a backlog clears."""
    lane = _lane(asyncio.get_running_loop())
    lane.latest_request, lane.active_at = asyncio.current_task(), perf_counter()


async def give_way(worked_seconds: float) -> None:
    lane = _lane(asyncio.get_running_loop())
    async with lane.turn:
        rest_ends = perf_counter() + min(_REST_FACTOR * worked_seconds, _LONGEST_REST_SECONDS)
        # One turn of the event loop reads a request that came meanwhile, and the next starts it.
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        while lane.another_is_active() and perf_counter() < rest_ends:  # noqa: ASYNC110
            await asyncio.sleep(0.001)


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    started = perf_counter()
    for item in items:
        yield item
        if (worked := perf_counter() - started) > _SLICE_SECONDS:
            await give_way(worked)
            started = perf_counter()
