"""What a child process sends to the engine, as lines of JSON. The engine sends it one line of arguments for a call."""

from typing import Any

import msgspec

from ax_evals.runner.outcome import Event, Outcome


class Message(msgspec.Struct, tag=True, array_like=True):
    pass


class Ready(Message):
    parameters: tuple[str, ...]
    fingerprint: str
    # If so, this process makes no calls. It forks a worker for each set of file descriptors that it is sent.
    forks: bool


class CannotLoad(Message):
    problem: str


# Events and usage are sent as they happen, so that a call which crashes or times out keeps them.
class EventAdded(Message):
    event: Event


class UsageAdded(Message):
    cost_usd: float | None
    tokens: Any


class Returned(Message):
    outcome: Outcome


decode = msgspec.json.Decoder(Ready | CannotLoad | EventAdded | UsageAdded | Returned).decode
