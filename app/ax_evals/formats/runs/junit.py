"""JUnit XML: one run, with a case for each test. A test that is listed again is another trial, unless it was rerun."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import isinf, isnan
from typing import IO, Any

from ax_evals.formats.runs.junit_names import case_of, told_apart
from ax_evals.formats.runs.junit_xml import KIND, Suite, Test, parse_report
from ax_evals.formats.runs.logs import Json, LoggedRun, Sample, instant, present, shaped_as
from ax_evals.formats.runs.spool import Spool

_AMOUNTS = {"cost": "cost_usd", "cost_usd": "cost_usd", "latency_ms": "latency_ms"}
_SCORE = re.compile(r"score(?:[._:](.+))?")


def read_junit(source: str, label: str, file: IO[bytes]) -> LoggedRun:
    spool = Spool(source)
    root = parse_report(source, file, spool)
    notes: list[str] = []
    with shaped_as(KIND, source):
        by_pytest = root.attributes.get("name") == "pytest tests"
        tests = [test for suite in root.walk() for test in _tests(suite, by_pytest, notes)]
        latency_ms = sum(_result(test, spool, notes).get("latency_ms") or 0 for test in tests)
    cases, by_order = told_apart(tests, [case_of(test) for test in tests])
    if by_order:
        notes.append(
            f"Tests that only their order in the report tells from another, so that their keys can swap: {by_order:,}. "
            "Give them titles of their own or, for jest-junit, set addFileAttribute."
        )
    if repeated := sum(count > 1 for count in Counter(case.identity for case in cases).values()):
        notes.append(f"Tests that are listed more than once, and so have several trials: {repeated:,}.")

    def samples() -> Iterator[Sample]:
        trials: Counter[object] = Counter()
        for case, test in zip(cases, tests, strict=True):
            trials[case.identity] += 1
            yield case, {"trial": trials[case.identity], **_result(test, spool, [])}

    started = next((suite for suite in root.walk() if suite.tag == "testsuite"), root).attributes.get("timestamp")
    return LoggedRun(
        label=label,
        metadata={"harness": "junit"},
        samples=samples,
        started_at=instant(started),
        finished_at=instant(started, latency_ms),
        notes=list(dict.fromkeys(notes)),
    )


def _tests(suite: Suite, by_pytest: bool, notes: list[str]) -> list[Test]:
    tests, declared = suite.tests, suite.attributes.get("tests")
    attempts: defaultdict[object, list[Test]] = defaultdict(list)
    for test in tests:
        attempts[test.classname, test.name].append(test)
    # pytest runs no test twice but to retry it. Its suite can be renamed, and is then known by counting a test once.
    counted_once = declared == str(len(attempts)) and not any(test.is_known_by_title for test in tests)
    if len(attempts) < len(tests) and (by_pytest or suite.attributes.get("name") == "pytest" or counted_once):
        tests = [_last_attempt(each) for each in attempts.values()]
        repeated = [test for test, each in zip(tests, attempts.values(), strict=True) if len(each) > 1]
        notes.append(
            f"Tests that were rerun, or also failed in teardown, and count once: {len(repeated):,}. Of these, "
            f"{sum(test.status == 'passed' for test in repeated):,} passed, but only at the last attempt."
        )
    notes.extend(_miscounts(suite, len(tests)))
    # jest-junit lists a `test.todo` as a pass that took no time, and leaves it out of the suite's count.
    if declared == str(len(tests) - sum(map(_may_be_todo, tests))):
        return [replace(test, status="skipped") if _may_be_todo(test) else test for test in tests]
    return tests


def _may_be_todo(test: Test) -> bool:
    return test.is_idle and test.is_known_by_title


def _last_attempt(attempts: list[Test]) -> Test:
    """pytest writes a failed attempt as if it had passed, and an error in teardown as one more test."""
    before, last = attempts[-2:] if len(attempts) > 1 else attempts * 2
    if before.failures and last.errors:
        return replace(before, places=before.places + last.places, case_key=last.case_key or before.case_key)
    return last


def _miscounts(suite: Suite, tests_read: int) -> Iterator[str]:
    """Reporters count in several ways, so a figure is in doubt only if it fits none of them."""

    def declared(name: str) -> int | None:
        return int(figure) if (figure := suite.attributes.get(name, "")).isdecimal() else None

    listed = [test for each in suite.walk() for test in each.tests]
    if declared("tests") not in (None, len(listed), tests_read + sum(each.tag == "testsuite" for each in suite.inner)):
        yield f"The report counts {declared('tests'):,} tests where it lists {len(listed):,}. The list is used."
    faults = sum(test.failures + test.errors for test in listed)
    if (claimed := (declared("failures") or 0) + (declared("errors") or 0)) > faults:
        yield f"The report counts {claimed:,} failures and errors where it lists {faults:,}, so it may score too well."


def _result(test: Test, spool: Spool, notes: list[str]) -> Json:
    result: Json
    result, properties = spool[test.places[0]]
    for place in test.places[1:]:
        properties |= spool[place][1]
    if test.is_idle and test.status == "skipped":
        result |= {"status": "skipped", "assertions": [{"grader": "junit"}]}
    return {**result, **_recorded(properties, notes)} if properties else result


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
