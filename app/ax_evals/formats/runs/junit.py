"""JUnit XML: one run, with a case for each test. A test that is listed again is another trial, unless it was rerun."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import isinf, isnan
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import parse

from ax_evals.errors import InvalidArgument
from ax_evals.formats.runs.junit_names import Test, case_of, told_apart
from ax_evals.formats.runs.logs import Json, LoggedRun, Sample, instant, present, shaped_as

KIND = "a JUnit report"

_STATUSES = {"error": "error", "failure": "failed", "skipped": "skipped"}
_YEAR = 365 * 24 * 3600
_SUITES = ("testsuites", "testsuite")
_AMOUNTS = {"cost": "cost_usd", "cost_usd": "cost_usd", "latency_ms": "latency_ms"}
_SCORE = re.compile(r"score(?:[._:](.+))?")


def read_junit(source: str, label: str, file: IO[bytes]) -> LoggedRun:
    try:
        root = parse(file).getroot()
    except (ParseError, LookupError, DefusedXmlException) as error:
        reason = "it declares entities" if isinstance(error, DefusedXmlException) else error
        raise InvalidArgument(f"{source} cannot be read as XML: {reason}.") from None
    if root is None or root.tag not in _SUITES:
        raise InvalidArgument(
            f"{source} is XML, but not a JUnit report, which starts with <testsuites> or <testsuite>."
        )

    notes: list[str] = []
    with shaped_as(KIND, source):
        tests = list(_tests(root, (), root.get("name") == "pytest tests", notes))
    cases, results = [], []
    for number, test in enumerate(tests, 1):
        with shaped_as(KIND, f"{source}: test {number}"):
            cases.append(case_of(test))
            results.append(_result(test.element) | _recorded(test.properties, notes))
    cases, by_order = told_apart(tests, cases)
    if by_order:
        notes.append(
            f"Tests that only their order in the report tells from another, so that their keys can swap: {by_order:,}. "
            "Give them titles of their own or, for jest-junit, set addFileAttribute."
        )

    samples: list[Sample] = []
    trials: Counter[object] = Counter()
    for case, result in zip(cases, results, strict=True):
        trials[case.identity] += 1
        samples.append((case, {"trial": trials[case.identity], **result}))
    if repeated := sum(count > 1 for count in trials.values()):
        notes.append(f"Tests that are listed more than once, and so have several trials: {repeated:,}.")
    started = next(root.iter("testsuite"), root).get("timestamp")
    return LoggedRun(
        label=label,
        metadata={"harness": "junit"},
        samples=lambda: samples,
        started_at=instant(started),
        finished_at=instant(started, sum(result.get("latency_ms", 0) for result in results)),
        notes=list(dict.fromkeys(notes)),
    )


def _tests(suite: Element, outer: tuple[str, ...], by_pytest: bool, notes: list[str]) -> Iterator[Test]:
    names = (*outer, suite.get("name", "")) if suite.tag == "testsuite" else outer
    tests = [Test(element, suite, names, _properties(element)) for element in suite.iterfind("testcase")]
    attempts: defaultdict[object, list[Test]] = defaultdict(list)
    for test in tests:
        attempts[test.element.get("classname"), test.element.get("name")].append(test)
    # pytest runs no test twice but to retry it. Its suite can be renamed, and is then known by counting a test once.
    counted_once = suite.get("tests") == str(len(attempts)) and not any(test.is_known_by_title for test in tests)
    if len(attempts) < len(tests) and (by_pytest or suite.get("name") == "pytest" or counted_once):
        tests = [_last_attempt(each) for each in attempts.values()]
        repeated = [test for test, each in zip(tests, attempts.values(), strict=True) if len(each) > 1]
        notes.append(
            f"Tests that were rerun, or also failed in teardown, and count once: {len(repeated):,}. Of these, "
            f"{sum(_outcome(test.element) is None for test in repeated):,} passed, but only at the last attempt."
        )
    notes.extend(_miscounts(suite, len(tests)))
    _skip_uncounted(suite, tests)
    yield from tests
    for inner in suite:
        if inner.tag in _SUITES:
            yield from _tests(inner, names, by_pytest, notes)


def _last_attempt(attempts: list[Test]) -> Test:
    """pytest writes a failed attempt as if it had passed, and an error in teardown as one more test."""
    before, last = attempts[-2:] if len(attempts) > 1 else attempts * 2
    if before.element.find("failure") is not None and last.element.find("error") is not None:
        return replace(before, properties=before.properties | last.properties)
    return last


def _skip_uncounted(suite: Element, tests: list[Test]) -> None:
    """jest-junit lists a `test.todo` as a pass that took no time, and leaves it out of the suite's count."""
    idle = [
        test for test in tests if test.is_known_by_title and test.element.get("time") == "0" and not len(test.element)
    ]
    if suite.get("tests") == str(len(tests) - len(idle)):
        for test in idle:
            test.element.append(Element("skipped"))


def _miscounts(suite: Element, tests_read: int) -> Iterator[str]:
    """Reporters count in several ways, so a figure is in doubt only if it fits none of them."""

    def declared(name: str) -> int | None:
        return int(figure) if (figure := suite.get(name, "")).isdecimal() else None

    listed = list(suite.iter("testcase"))
    if declared("tests") not in (None, len(listed), tests_read + len(suite.findall("testsuite"))):
        yield f"The report counts {declared('tests'):,} tests where it lists {len(listed):,}. The list is used."
    faults = sum(len(test.findall("failure")) + len(test.findall("error")) for test in listed)
    if (claimed := (declared("failures") or 0) + (declared("errors") or 0)) > faults:
        yield f"The report counts {claimed:,} failures and errors where it lists {faults:,}, so it may score too well."


def _properties(test: Element) -> dict[str, str]:
    """A rerun adds its properties after the earlier attempts', so the last of each name stands."""
    return {item.get("name", ""): item.get("value", item.text or "") for item in test.iterfind("properties/property")}


def _outcome(test: Element) -> Element | None:
    # Node runs a test that is marked as still to do, but does not count its failure.
    paths = ("skipped[@type='todo']", *_STATUSES)
    return next((found for path in paths if (found := test.find(path)) is not None), None) if len(test) else None


def _result(test: Element) -> Json:
    outcome = _outcome(test)
    status = "passed" if outcome is None else _STATUSES[outcome.tag]
    message = None if outcome is None else (outcome.text or "").strip() or outcome.get("message")
    stderr, seconds = test.findtext("system-err"), test.get("time")
    return present(
        status=status,
        output=test.findtext("system-out"),
        error=message if status == "error" else None,
        latency_ms=_milliseconds(seconds) if seconds else None,
        assertions=[
            present(grader="junit", passed=None if status == "skipped" else status == "passed", message=message)
        ],
        events=[{"type": "stderr", "data": stderr}] if stderr else None,
    )


def _recorded(properties: dict[str, str], notes: list[str]) -> Json:
    """What the test recorded about itself, as with pytest's `record_property`."""
    fields: Json = {}
    scores: Json = {}
    for name, text in properties.items():
        try:
            if name == "output":
                fields[name] = text
            elif name == "tokens":
                fields[name] = int(text) if text.isdecimal() else _mapping(text)
            elif name in _AMOUNTS:
                fields[_AMOUNTS[name]] = _number(text)
            elif name == "scores":
                scores |= {str(grader): _number(score) for grader, score in _mapping(text).items()}
            elif score := _SCORE.fullmatch(name):
                scores[score[1] or name] = _number(text)
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            notes.append(f"The property {name!r} was left out where it does not hold plain numbers.")
    return present(**fields, scores={grader: score for grader, score in scores.items() if score is not None} or None)


def _mapping(text: str) -> dict[Any, Any]:
    """pytest writes a property's value with `str`, so a dictionary comes in Python's spelling."""
    try:
        return dict(json.loads(text))
    except json.JSONDecodeError:
        return dict(ast.literal_eval(text))


def _number(value: Any) -> float | None:
    number = float({"true": "1", "false": "0", "none": "nan", "null": "nan"}.get(str(value).lower(), value))
    if isinf(number):
        raise ValueError("not finite")
    return None if isnan(number) else number


def _milliseconds(seconds: str) -> float:
    # Maven Surefire groups thousands ("1,234.5"), and some locales write a decimal comma ("0,25").
    number = float(seconds.replace(",", "" if "." in seconds else "."))
    if not 0 <= number < _YEAR:
        raise ValueError(f"{seconds!r} is not a test's duration in seconds")
    return round(number * 1000, 3)
