"""Lets other requests run in the middle of long Python work. A thread would hold the GIL for far longer."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from time import perf_counter
from typing import TypeVar

# A read needs some twenty turns of the event loop, and waits for one slice at each.
_SLICE_SECONDS = 0.000_1

T = TypeVar("T")


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    slice_ends = perf_counter() + _SLICE_SECONDS
    for item in items:
        yield item
        if perf_counter() > slice_ends:
            await asyncio.sleep(0)
            slice_ends = perf_counter() + _SLICE_SECONDS
