"""A result's events as the turns of a conversation, with each tool's result beside its call."""

from dataclasses import dataclass, field
from typing import Any

from ax_evals.server.core.operation import Payload

# For each type that is drawn: the field that holds what was said, and the one that only repeats the turn's name.
_DRAWN = {
    "message": ("content", "role"),
    "model": ("output", None),
    "tool_call": ("arguments", None),
    "tool_result": ("result", None),
}


@dataclass
class Turn:
    kind: str
    name: str
    timestamp: str | None
    said: Any
    # Every other field of the event, so that nothing recorded is left off the page.
    rest: dict[str, Any] = field(default_factory=dict)


def turns(events: list[Payload]) -> list[Turn]:
    drawn: list[Turn] = []
    for turn in map(_turn, events):
        call = _call_answered(drawn, turn) if turn.kind == "tool_result" else None
        if call:
            call.rest |= {"result": turn.said, **turn.rest}
        else:
            drawn.append(turn)
    return drawn


def _turn(event: Payload) -> Turn:
    kind, name, data, timestamp = event["type"], event.get("name"), event.get("data"), event.get("timestamp")
    said, named_by = _DRAWN.get(kind, (None, None))
    if not isinstance(data, dict) or said not in data:
        return Turn("other", f"{kind} · {name}" if name else kind, timestamp, data)
    name = name or str(data.get(named_by, kind))
    rest = {key: value for key, value in data.items() if key != said and (key, value) != (named_by, name)}
    return Turn(kind, name, timestamp, data[said], rest)


def _call_answered(earlier: list[Turn], result: Turn) -> Turn | None:
    waiting = (turn for turn in earlier if turn.kind == "tool_call" and "result" not in turn.rest)
    return next((call for call in waiting if _identity(call) == _identity(result)), None)


def _identity(turn: Turn) -> Any:
    return turn.rest.get("id") or turn.name
