"""Keeps what was worked out from data that cannot change, such as finished runs, for a while and up to a size.

It decides nothing about access. A handler first asks the database what the caller may see, and puts that in the key.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, NamedTuple, TypeVar, cast

from ax_evals.server.core.call import Call

_MOST_BYTES = 48 * 2**20
_ENTRY_BYTES = 2000  # With its key and timer.
_TEXT_BYTES = 60  # In a list, besides its characters.
_KEPT_SECONDS = 300

T = TypeVar("T")


class _Entry(NamedTuple):
    value: Any
    size: int
    expiry: asyncio.TimerHandle


class Memory:
    """Drops the least recently used first. The newest always stays, so that paging a huge reply stays linear."""

    def __init__(self, most_bytes: int, kept_seconds: float) -> None:
        self._most_bytes, self._kept_seconds = most_bytes, kept_seconds
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._bytes = 0

    async def get(self, key: Hashable, work_out: Callable[[], Awaitable[tuple[T, int]]]) -> T:
        if entry := self._entries.get(key):
            self._entries.move_to_end(key)
            return cast(T, entry.value)
        value, size = await work_out()
        self._drop(key)  # Another call may have worked it out meanwhile.
        expiry = asyncio.get_running_loop().call_later(self._kept_seconds, self._drop, key)
        self._entries[key] = _Entry(value, size + _ENTRY_BYTES, expiry)
        self._bytes += size + _ENTRY_BYTES
        while self._bytes > self._most_bytes and len(self._entries) > 1:
            self._drop(next(iter(self._entries)))
        return value

    def _drop(self, key: Hashable) -> None:
        if entry := self._entries.pop(key, None):
            entry.expiry.cancel()
            self._bytes -= entry.size


_memory = Memory(_MOST_BYTES, _KEPT_SECONDS)


def size_of_texts(texts: list[str]) -> int:
    return sum(map(len, texts)) + _TEXT_BYTES * len(texts)


async def remembered(
    call: Call, key: Hashable, work_out: Callable[[], Awaitable[tuple[T, int]]], *, settled: bool = True
) -> T:
    """`work_out` gives a value, which nobody may change, and about how many bytes it holds.

    The key must hold all that the value depends on. It is not kept unless the data is `settled`.
    """
    return await _memory.get((call.org_id, call.name, key), work_out) if settled else (await work_out())[0]
