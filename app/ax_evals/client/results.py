"""One result on its way out: converted, checked and written as JSON.

The check only says whether the server is sure to take a result. Any other is put to the server at once,
so its rules, its limits and its messages are the ones that count.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from math import isinf
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from ax_evals.errors import InvalidArgument
from ax_evals.formats.plain import plain, unwrapped
from ax_evals.records import limits
from ax_evals.records.datasets import Split
from ax_evals.records.runs import ResultStatus

# As stored, with every default filled in, a result can be six times as long.
_SURELY_SMALL_BYTES = limits.DEFAULT_MAX_RESULT_BYTES // 8
_TIME = re.compile(r"[1-8]\d{3}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:[0-5]\d)", re.ASCII)

_Label = Annotated[str, Meta(max_length=limits.DEFAULT_MAX_NAME_LENGTH, pattern=r"\A\s*[^\s\0][^\0]*\Z")]
_Score = Annotated[float, Meta(ge=-limits.LARGEST_NUMBER, le=limits.LARGEST_NUMBER)] | bool | None
_Amount = Annotated[float, Meta(ge=0, le=limits.LARGEST_NUMBER)] | None
_Count = Annotated[int, Meta(ge=0, le=limits.LARGEST_TOKEN_COUNT)]
_CountName = Annotated[str, Meta(max_length=limits.MAX_TOKEN_NAME_LENGTH, pattern=r"\A[ -~]*\Z")]


class _Assertion(msgspec.Struct, forbid_unknown_fields=True):
    grader: _Label
    passed: bool | None = None
    score: _Score = None
    message: str | None = None
    expected: Any = None
    actual: Any = None


class _Event(msgspec.Struct, forbid_unknown_fields=True):
    type: _Label
    name: str | None = None
    data: Any = None
    timestamp: str | None = None

    def __post_init__(self) -> None:
        if self.timestamp is not None and not (
            _TIME.fullmatch(self.timestamp) and datetime.fromisoformat(self.timestamp)
        ):
            raise ValueError("not a time")


class _Result(msgspec.Struct, forbid_unknown_fields=True):
    case_key: _Label
    status: ResultStatus
    trial: Annotated[int, Meta(ge=1, le=limits.MAX_TRIAL)] = 1
    split: Split | None = None
    scores: Annotated[dict[_Label, _Score], Meta(max_length=limits.DEFAULT_MAX_GRADERS)] = {}
    output: Any = None
    error: str | None = None
    latency_ms: _Amount = None
    cost_usd: _Amount = None
    tokens: _Count | Annotated[dict[_CountName, _Count], Meta(max_length=limits.MAX_TOKEN_COUNTS)] | None = None
    assertions: list[_Assertion] = []
    events: list[_Event] = []


class Outgoing(NamedTuple):
    case_key: str
    trial: int
    json: bytes
    surely_valid: bool


def outgoing(result: Mapping[str, Any]) -> Outgoing:
    with suppress(TypeError, ValueError, RecursionError):
        return _checked(result)
    try:
        converted = _converted(result)
        with suppress(msgspec.ValidationError):
            return _checked(converted)
        return Outgoing(converted.get("case_key", ""), converted.get("trial", 1), msgspec.json.encode(converted), False)
    except ValueError as error:
        raise refusal(result.get("case_key"), str(error)) from None


def verdict(case_key: str, passed: Any) -> ResultStatus:
    """Only a true or false value is a verdict. Taken as a condition, "false" and 0.2 would both pass."""
    with suppress(ValueError):
        if type(value := unwrapped(passed)) in (bool, int, float) and value in (0, 1):
            return "passed" if value else "failed"
    raise refusal(case_key, f"passed: must be True or False, and this {type(passed).__name__} is neither")


def refusal(case_key: object, problem: str) -> InvalidArgument:
    return InvalidArgument(f"The result for {case_key!r} was not recorded: {problem}.")


def _checked(result: Mapping[str, Any]) -> Outgoing:
    fields = msgspec.convert(result, _Result)
    json = msgspec.json.encode(result)
    return Outgoing(fields.case_key, fields.trial, json, len(json) <= _SURELY_SMALL_BYTES and _is_shallow(json))


def _is_shallow(json: bytes) -> bool:
    if json.count(b"[") + json.count(b"{") <= limits.DEFAULT_MAX_JSON_DEPTH:
        return True
    level = [msgspec.json.decode(json)]
    for _ in range(limits.DEFAULT_MAX_JSON_DEPTH):
        items = (item for each in level for item in (each.values() if type(each) is dict else each))
        if not (level := [item for item in items if type(item) is dict or type(item) is list]):
            return True
    return False


def _converted(result: Mapping[str, Any]) -> dict[str, Any]:
    converted = {}
    for name, value in result.items():
        try:
            converted[plain(name)] = _CONVERTERS.get(name, plain)(value)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return converted


def _number(value: Any) -> Any:
    """NaN is a missing number. An infinite one is a real outcome, and leaving it out would flatter the mean."""
    value = float(value) if isinstance(value, Decimal) else unwrapped(value)
    if type(value) is str:
        with suppress(ValueError):
            value = float(value)
    if type(value) is float and isinf(value):
        raise ValueError("must be finite")
    return plain(value)


def _whole(value: Any) -> Any:
    value = _number(value)
    return int(value) if type(value) is float and value.is_integer() else value


def _scores(scores: Any) -> Any:
    scores = unwrapped(scores)
    if type(scores) is dict:
        scores = {grader: _number(score) for grader, score in scores.items()}
    return {} if scores is None else plain(scores)


def _assertions(assertions: Any) -> Any:
    assertions = plain(assertions)
    for assertion in assertions if type(assertions) is list else ():
        if type(assertion) is dict:
            if "score" in assertion:
                assertion["score"] = _number(assertion["score"])
            if assertion.get("passed") in (0, 1):
                assertion["passed"] = bool(assertion["passed"])
    return [] if assertions is None else assertions


def _tokens(usage: Any) -> Any:
    usage = plain(usage)
    return dict(_counts(usage)) if type(usage) is dict else _whole(usage)


def _counts(usage: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, int]]:
    """Providers nest their counts, and mix in nulls, prices and the names of service tiers."""
    for name, value in usage.items():
        if type(value) is dict:
            yield from _counts(value, f"{prefix}{name}.")
        elif type(count := _whole(value)) is int:
            yield prefix + name, count


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "trial": _whole,
    "scores": _scores,
    "latency_ms": _number,
    "cost_usd": _number,
    "tokens": _tokens,
    "assertions": _assertions,
    "events": lambda events: [] if events is None else plain(events),
}
