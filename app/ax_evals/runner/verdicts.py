"""Reading what a grader returned."""

import math
from collections.abc import Mapping
from numbers import Integral, Number
from typing import Any

import msgspec

from ax_evals.formats.plain import plain
from ax_evals.records.limits import LARGEST_NUMBER

# Each field, and what other tools call it.
_NAMES = {
    "score": ("score",),
    "passed": ("passed", "pass"),
    "message": ("message", "reason", "comment"),
    "expected": ("expected",),
    "actual": ("actual",),
}
_FORMS = "A grader returns a bool, a number, None, or {score, passed, message}."
_ABSENT = object()


class Verdict(msgspec.Struct, omit_defaults=True, gc=False):
    score: int | float | None = None
    passed: bool | None = None
    message: str | None = None
    expected: Any = None
    actual: Any = None


def read_verdict(value: Any) -> Verdict:
    if isinstance(value, bool):
        return Verdict(int(value), value)
    if value is None or isinstance(value, Number) or hasattr(value, "dtype"):
        return _verdict(score=value)
    fields = {name: found for name, names in _NAMES.items() if (found := _field(value, *names)) is not _ABSENT}
    if not fields.keys() & {"score", "passed"}:
        raise TypeError(f"It returned a {type(value).__name__} with no score or passed. {_FORMS}")
    # autoevals reports a failure in `error`, and a model's reasoning in `metadata`.
    if (error := _field(value, "error")) is not _ABSENT and error:
        raise error if isinstance(error, Exception) else RuntimeError(error)
    if "message" not in fields and (rationale := _field(_field(value, "metadata"), "rationale")) is not _ABSENT:
        fields["message"] = rationale
    return _verdict(**fields)


def _field(value: Any, *names: str) -> Any:
    for name in names:
        found = value.get(name, _ABSENT) if isinstance(value, Mapping) else getattr(value, name, _ABSENT)
        if found is not _ABSENT:
            return found
    return _ABSENT


def _verdict(
    score: Any = None, passed: Any = None, message: Any = None, expected: Any = None, actual: Any = None
) -> Verdict:
    score, passed = _scalar(score), _scalar(passed)
    if not isinstance(passed, bool | None):
        raise TypeError(f"passed must be True or False, not a {type(passed).__name__}.")
    if isinstance(score, bool):
        score, passed = int(score), score if passed is None else passed
    elif isinstance(score, Number):
        score = int(score) if isinstance(score, Integral) else float(score)  # type: ignore[arg-type]
        if not abs(score) <= LARGEST_NUMBER and not math.isnan(score):
            raise ValueError("score must be finite.")
        score = None if math.isnan(score) else score
    elif score is not None:
        raise TypeError(f"score must be a number, not a {type(score).__name__}.")
    elif passed is not None:
        score = int(passed)
    return Verdict(score, passed, None if message is None else plain(str(message)), plain(expected), plain(actual))


def _scalar(value: Any) -> Any:
    """A numpy or torch value as Python's own."""
    return value.item() if hasattr(value, "dtype") else value
