"""What one call of a task or grader leaves beside its return value: events, cost, tokens and printed text."""

import math
from contextvars import ContextVar
from typing import Any, Protocol

from ax_evals.formats.plain import plain
from ax_evals.runner.outcome import Event, Outcome

_KEPT_AT_EACH_END = 32 * 1024


class Listener(Protocol):
    def event(self, event: Event) -> None: ...
    def usage(self, cost_usd: float | None, tokens: Any) -> None: ...


class Printed:
    """The start and the end of what was written to one stream."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._left_out = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - 2 * _KEPT_AT_EACH_END) > 0:
            del self._kept[_KEPT_AT_EACH_END : _KEPT_AT_EACH_END + excess]
            self._left_out += excess

    def text(self) -> str:
        gap = f"\n[{self._left_out:,} bytes left out]\n".encode() if self._left_out else b""
        return (self._kept[:_KEPT_AT_EACH_END] + gap + self._kept[_KEPT_AT_EACH_END:]).decode(errors="replace")


class Trace:
    def __init__(self) -> None:
        self.subprocesses: list[Any] = []
        self._events: list[Event] = []
        self._printed: dict[str, Printed] = {}
        self._cost_usd: float | None = None
        self._tokens: Any = None

    def event(self, event: Event) -> None:
        self._events.append(event)

    def usage(self, cost_usd: float | None, tokens: Any) -> None:
        self._cost_usd, self._tokens = _sum(self._cost_usd, cost_usd), _sum(self._tokens, tokens)

    def print(self, stream: str, data: bytes) -> None:
        if data:
            self._printed.setdefault(stream, Printed()).add(data)

    def complete(self, outcome: Outcome) -> Outcome:
        """Adds all that was gathered to the outcome, ahead of the exception that it may hold."""
        printed = [{"type": stream, "data": text.text()} for stream, text in sorted(self._printed.items())]
        outcome.events = [*self._events, *printed, *outcome.events]
        outcome.cost_usd, outcome.tokens = self._cost_usd, self._tokens
        return outcome


def _sum(first: Any, second: Any) -> Any:
    """Of counts, or of providers' usage objects, which nest counts among other values."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, dict) or isinstance(second, dict):
        first, second = (each if isinstance(each, dict) else {"total": each} for each in (first, second))
        return {name: _sum(first.get(name), second.get(name)) for name in first | second}
    return first + second if isinstance(first, int | float) and isinstance(second, int | float) else second


# Calls in this process run side by side, so each finds its own trace through its context.
current: ContextVar[Trace | None] = ContextVar("trace", default=None)
# A child process makes one call at a time, so one listener serves all of its threads.
process_listener: Listener | None = None


def add_event(type: str, data: Any = None, *, name: str | None = None) -> None:
    """Adds an event, such as a `message` or a `tool_call`, to the case being run. Outside a run it does nothing."""
    if not isinstance(type, str) or not type.strip():
        raise ValueError("An event's type must be a word, such as 'message' or 'tool_call'.")
    if listener := current.get() or process_listener:
        listener.event(plain({"type": type, "name": None if name is None else str(name), "data": data}))


def add_usage(*, cost_usd: float | None = None, tokens: Any = None) -> None:
    """Adds to the cost and tokens of the case being run. `tokens` is a count, counts by name, or a provider's usage."""
    cost = None if cost_usd is None else float(cost_usd)
    if cost is not None and not 0 <= cost < math.inf:
        raise ValueError("cost_usd must be a number of dollars, zero or more.")
    if listener := current.get() or process_listener:
        listener.usage(cost, plain(tokens))
