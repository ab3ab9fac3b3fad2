"""Times calls, and counts the CPU that the server and PostgreSQL spend on them."""

import math
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, repeat
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

# The kernel books a process's time when it goes to sleep, which is a moment after it has replied.
_SETTLE_SECONDS = 0.002


class Call(NamedTuple):
    """Only `send` is timed. `check` gets what it returned, and raises if that is wrong."""

    send: Callable[[], Any]
    check: Callable[[Any], object]


class Budget(NamedTuple):
    """Calls go on for `seconds`, but number from `least` to `most`. The first `warm_up` are not counted."""

    seconds: float
    least: int = 5
    most: int = 5000
    warm_up: int = 3

    @classmethod
    def exactly(cls, calls: int) -> "Budget":
        return cls(0, calls, calls, 0)


def family(pid: int) -> list[int]:
    children = []
    with suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(descendant for child in children for descendant in family(int(child)))]


def cpu_seconds(pid: int) -> float:
    """Of a process and its descendants, those that have ended too."""
    reaped = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    total = sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")
    for member in family(pid):
        with suppress(OSError):
            total += time.clock_gettime(~member << 3 | 2)  # clock_getcpuclockid(3): nanoseconds, where /proc has ticks
    return total


def resident_mib(pid: int, kind: str = "VmRSS") -> float:
    statuses = (Path(f"/proc/{member}/status").read_text() for member in family(pid))
    return sum(int(status.partition(f"{kind}:")[2].split()[0]) for status in statuses) / 1024


# The CPU seconds spent so far by the server and by PostgreSQL.
Meter = Callable[[], tuple[float, float]]


@dataclass
class Timing:
    latencies: list[float] = field(default_factory=list)
    seconds: float = 0
    server_seconds: float = 0
    database_seconds: float = 0

    @property
    def p50(self) -> float:
        return statistics.median(self.latencies)

    @property
    def p95(self) -> float:
        return sorted(self.latencies)[math.ceil(0.95 * len(self.latencies)) - 1]

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    @property
    def server_cpu(self) -> float:
        return self.server_seconds / len(self.latencies)

    @property
    def database_cpu(self) -> float:
        return self.database_seconds / len(self.latencies)

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(*map(add, vars(self).values(), vars(other).values()))

    def time(self, call: Call) -> Any:
        started = time.perf_counter()
        reply = call.send()
        self.latencies.append(time.perf_counter() - started)
        return reply

    @contextmanager
    def metered(self, meter: Meter) -> Iterator[None]:
        time.sleep(_SETTLE_SECONDS)
        before = meter()
        yield
        time.sleep(_SETTLE_SECONDS)
        after = meter()
        self.server_seconds += after[0] - before[0]
        self.database_seconds += after[1] - before[1]


def measure(meter: Meter, rounds: Iterable[Iterable[Call]], budget: Budget) -> Timing:
    """What the server does to set up a round is neither timed nor metered."""
    timing, warm_up = Timing(), budget.warm_up
    deadline = time.monotonic() + budget.seconds

    def enough() -> bool:
        made = len(timing.latencies)
        return made >= budget.most or (made >= budget.least and time.monotonic() > deadline)

    for calls in map(iter, rounds):
        for call in islice(calls, warm_up):
            call.check(call.send())
            warm_up -= 1
        if (first := next(calls, None)) is None:
            continue
        with timing.metered(meter):
            for call in chain([first], calls):
                call.check(timing.time(call))
                if enough():
                    break
        if enough():
            break
    timing.seconds = sum(timing.latencies)
    return timing


def measure_repeated(meter: Meter, call: Call, budget: Budget) -> Timing:
    return measure(meter, [repeat(call)], budget)


def measure_in_turns(meter: Meter, calls: Sequence[Call], seconds: float, turns: int = 8) -> list[Timing]:
    """For a ratio between calls: they take short turns, so that a slow spell of the machine falls on all alike."""
    budget = Budget(seconds / turns, least=3, warm_up=2)
    rounds = [[measure_repeated(meter, call, budget) for call in calls] for _ in range(turns)]
    return [sum(own, Timing()) for own in zip(*rounds, strict=True)]


def measure_together(meter: Meter, callers: Sequence[Call], seconds: float) -> Timing:
    """Each caller repeats its call on a thread of its own. Replies are checked afterwards."""

    def keep_calling(timing: Timing, until: float, call: Call) -> list[Any]:
        replies = [timing.time(call)]
        while time.monotonic() < until:
            replies.append(timing.time(call))
        return replies

    timing = Timing()
    with ThreadPoolExecutor(len(callers)) as threads:
        list(threads.map(partial(keep_calling, Timing(), time.monotonic() + seconds / 4), callers))
        with timing.metered(meter):
            started = time.monotonic()
            replies = list(threads.map(partial(keep_calling, timing, started + seconds), callers))
            timing.seconds = time.monotonic() - started
    for call, own in zip(callers, replies, strict=True):
        for reply in own:
            call.check(reply)
    return timing
