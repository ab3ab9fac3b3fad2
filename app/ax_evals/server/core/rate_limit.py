"""Calls a minute for each user, counted in this process's memory."""

from math import ceil
from time import monotonic

from ax_evals.errors import ResourceExhausted

_MINUTE = 60.0


class RateLimiter:
    def __init__(self, calls_a_minute: int) -> None:
        self._limit = calls_a_minute
        # Each user's minute starts with their first call in it. The oldest minute comes first.
        self._windows: dict[str, tuple[float, int]] = {}

    def spend(self, user_id: str) -> None:
        if not self._limit:
            return
        now = monotonic()
        while self._windows and self._windows[oldest := next(iter(self._windows))][0] <= now:
            del self._windows[oldest]
        ends_at, calls = self._windows.get(user_id, (now + _MINUTE, 0))
        if calls >= self._limit:
            wait = ceil(ends_at - now)
            raise ResourceExhausted(
                f"Past the limit of {self._limit:,} calls a minute (AX_RATE_LIMIT). Retry in {wait} s.", wait
            )
        self._windows[user_id] = (ends_at, calls + 1)
