"""Lets other requests run in the middle of long Python work.

Many small steps give way between them, which costs other requests least. One large value cannot be worked on in steps,
so that is done in a thread, which takes turns with the event loop for the GIL.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from time import perf_counter
from typing import Any, TypeVar

from ax_evals.server.core.json_values import encode

SLICE_SECONDS = 0.000_2
# An ordinary call is over this soon after it arrives.
_ORDINARY_CALL_SECONDS = 0.003
# While requests keep arriving, long work rests this many times as long as it ran, so it still gets a fifth of the time.
_REST_FACTOR = 4
_LONGEST_REST_SECONDS = 0.05
# Work on this much JSON takes a few milliseconds at worst.
_LARGE_BYTES = 32 * 1024
# Only one, since each would take turns from the event loop.
_THREAD = ThreadPoolExecutor(1, "large-values")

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
        if (worked := perf_counter() - started) > SLICE_SECONDS:
            await give_way(worked)
            started = perf_counter()


async def worked_on(value: object, work: Callable[[], T]) -> T:
    """For `work` on a caller's JSON `value`. It must touch nothing that the event loop does."""
    return await asyncio.get_running_loop().run_in_executor(_THREAD, work) if _is_large(value) else work()


def _is_large(value: object) -> bool:
    try:
        return len(value if isinstance(value, bytes) else encode(value)) > _LARGE_BYTES
    except (TypeError, ValueError, RecursionError):  # It is about to be refused, and may be of any size.
        return True
