"""Divides something scarce, such as connections or memory, so that no organization can use it up."""

import asyncio
from collections import Counter


class Shares:
    """A holder may take more only while it would hold no more than it leaves free.

    So one holder gets at most half, a second at most half of the rest, and so on. One that holds nothing may take the
    last unit.
    """

    def __init__(self, total: int) -> None:
        self._free = total
        self._held: Counter[str] = Counter()
        self._waiting: dict[asyncio.Future[None], tuple[str, int]] = {}

    def take(self, holder: str, amount: int = 1) -> bool:
        left, held = self._free - amount, self._held[holder] + amount
        if left < 0 or held > max(left, 1):
            return False
        self._free, self._held[holder] = left, held
        return True

    async def wait_to_take(self, holder: str, amount: int = 1) -> None:
        if self.take(holder, amount):
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting[turn] = holder, amount
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # Its turn came just as it gave up.
                self.give_back(holder, amount)
            raise
        finally:
            del self._waiting[turn]

    def give_back(self, holder: str, amount: int = 1) -> None:
        self._free += amount
        self._held[holder] -= amount
        if not self._held[holder]:
            del self._held[holder]
        # Whoever holds least goes first, and among equals whoever came first.
        for turn, wanted in sorted(self._waiting.items(), key=lambda waiter: self._held[waiter[1][0]]):
            if not turn.done() and self.take(*wanted):
                turn.set_result(None)
