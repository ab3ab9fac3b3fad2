"""How the engine calls a task or a grader, wherever that runs, and what it gets back."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

import msgspec

Role = Literal["task", "grader"]
Event = dict[str, Any]
# Values stay JSON text until a call needs them, so each call gets its own copy and cannot change another's.
Arguments = Mapping[str, msgspec.Raw]


class Outcome(msgspec.Struct, gc=False):
    """`value` is a task's output, or a grader's `Verdict`."""

    value: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None
    latency_ms: float | None = None
    events: list[Event] = []
    cost_usd: float | None = None
    tokens: Any = None


class Callee(Protocol):
    """A task or a grader, ready to be called from many threads. What goes wrong in it comes back as the outcome."""

    @property
    def parameters(self) -> tuple[str, ...]: ...
    @property
    def fingerprint(self) -> str: ...
    def __call__(self, arguments: Arguments, held_out: bool, /) -> Outcome: ...


def as_json(value: Any) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))


def timed_out(seconds: float) -> Outcome:
    return Outcome(error=f"Timed out after {seconds:g} s.", latency_ms=1000 * seconds)
