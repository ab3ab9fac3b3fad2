"""The graders that need no code: exact, contains and number."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from hashlib import sha256
from typing import Any

import msgspec

from ax_evals.runner.outcome import Arguments, Outcome, as_json
from ax_evals.runner.verdicts import Verdict

# A dash after a word or a number is a hyphen or a subtraction, and not a sign.
_NUMBER = re.compile(
    r"((?<![A-Za-z\d)])[-−][$€£]?)?"
    r"((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"([eE][-+]?\d{1,3}\b)?"
)
_PASSED, _FAILED = Verdict(1, True), Verdict(0, False)

_decode = msgspec.json.Decoder().decode


class Ungradable(Exception):
    """The case's `expected` does not suit the grader."""


def exact(output: Any, expected: Any) -> Verdict:
    # A command can give only text, and a spreadsheet's answers are text. So beside another value, text is read as JSON.
    if isinstance(output, str) != isinstance(expected, str):
        output, expected = _parsed(output), _parsed(expected)
    return _PASSED if _same(output, expected) else _FAILED


def contains(output: Any, expected: Any) -> Verdict:
    wanted = [_text(each) for each in (expected if isinstance(expected, list) else [expected])]
    if not wanted or not all(wanted):
        raise Ungradable("The case's expected is empty, which every output would contain.")
    # JSON escapes quotes and line breaks, so the texts inside a structured output are also searched as they are.
    texts = [] if output is None else [_text(output), *_texts_inside(output)]
    return _PASSED if any(each in text for each in wanted for text in texts) else _FAILED


def number(output: Any, expected: Any) -> Verdict:
    wanted, found = _last_number(expected), _last_number(output)
    if wanted is None:
        raise Ungradable("The case's expected holds no number.")
    if found == wanted:
        return _PASSED
    return Verdict(0, False, "The output holds no number." if found is None else f"Found {found}, expected {wanted}.")


def _parsed(value: Any) -> Any:
    try:
        return _decode(value) if isinstance(value, str) else value
    except (msgspec.DecodeError, RecursionError):
        return value


def _same(first: Any, second: Any) -> bool:
    """Equality in which true is not 1."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same(item, second[key]) for key, item in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _texts_inside(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from [item] if isinstance(item, str) else _texts_inside(item)


def _last_number(value: Any) -> Decimal | None:
    if isinstance(value, dict | list):
        numbers = map(_last_number, reversed(value.values() if isinstance(value, dict) else value))
        return next((found for found in numbers if found is not None), None)
    if not (written := _NUMBER.findall(_text(value))):
        return None
    sign, digits, exponent = written[-1]
    return Decimal(f"{'-' if sign else ''}{digits.replace(',', '')}{exponent}")


class BuiltIn:
    """It is this package's own code and prints nothing, so it runs in the engine's process."""

    parameters = ("output", "expected")

    def __init__(self, grade: Callable[[Any, Any], Verdict], edition: int) -> None:
        self._grade = grade
        self.fingerprint = sha256(f"{grade.__name__} {edition}".encode()).hexdigest()

    def __call__(self, arguments: Arguments, held_out: bool, /) -> Outcome:
        if (expected := _decode(arguments["expected"])) is None:
            return Outcome(error="The case has no expected value.")
        try:
            return Outcome(as_json(self._grade(_decode(arguments["output"]), expected)))
        except Ungradable as problem:
            return Outcome(error=str(problem))
        except RecursionError:
            return Outcome(error="The output is nested too deeply.")


# Raise a grader's edition whenever it would judge some output differently, so that comparisons notice.
BUILT_IN = {"exact": BuiltIn(exact, 1), "contains": BuiltIn(contains, 2), "number": BuiltIn(number, 1)}
