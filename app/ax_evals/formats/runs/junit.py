"""JUnit XML: one run, with a case for each test. A test that is listed again is another trial."""

import re
from collections import Counter
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import parse

from ax_evals.errors import InvalidArgument
from ax_evals.formats.keys import hashed_key
from ax_evals.formats.runs.logs import Json, LoggedCase, LoggedRun, Sample, instant, present, shaped_as

_STATUSES = {"error": "error", "failure": "failed", "skipped": "skipped"}
_YEAR = 365 * 24 * 3600
_CODE_PATH = re.compile(r"[\w.$:/\\-]+", re.ASCII)
_FUNCTION = re.compile(r"(?P<function>[A-Za-z_][\w.$:]*)(?:\(\)|(?P<arguments>[\[(/].*))?", re.ASCII | re.DOTALL)


def read_junit(source: str, label: str, file: IO[bytes]) -> LoggedRun:
    try:
        root = parse(file).getroot()
    except (ParseError, LookupError, DefusedXmlException) as error:
        reason = "it declares entities" if isinstance(error, DefusedXmlException) else error
        raise InvalidArgument(f"{source} cannot be read as XML: {reason}.") from None
    if root is None or root.tag not in ("testsuites", "testsuite"):
        raise InvalidArgument(
            f"{source} is XML, but not a JUnit report, which starts with <testsuites> or <testsuite>."
        )

    samples: list[Sample] = []
    trials: Counter[object] = Counter()
    suites = list(root.iter("testsuite")) or [root]
    for suite in suites:
        for test in suite.iterfind("testcase"):
            with shaped_as("a JUnit report", f"{source}: test {len(samples) + 1}"):
                case = _case(test, suite)
                trials[case.identity] += 1
                samples.append((case, {"trial": trials[case.identity], **_result(test)}))
    started = suites[0].get("timestamp")
    return LoggedRun(
        label=label,
        metadata={"harness": "junit"},
        samples=lambda: samples,
        started_at=instant(started),
        finished_at=instant(started, sum(result.get("latency_ms", 0) for _, result in samples)),
    )


def _case(test: Element, suite: Element) -> LoggedCase:
    group, name = test.get("classname") or suite.get("name") or "", test.attrib["name"]
    full_name = f"{group}::{name}" if group else name
    named = [item.get("value") for item in test.iterfind("properties/property[@name='case_key']")]
    parameter = re.findall(r"\[(.+)\]$", name)
    key = named[0] if named and named[0] else _key(group, name, full_name)
    return LoggedCase(
        identity=key,
        label=key,
        key=key,
        aliases=[full_name, f"{group}.{name}", name, *parameter],
        input=full_name,
    )


def _key(group: str, name: str, full_name: str) -> str:
    """Names from code are kept. Parameters and titles often quote the case, so they are hashed."""
    prefix = f"{group}::" if _CODE_PATH.fullmatch(group) else ""
    found = _FUNCTION.fullmatch(name)
    if not found:
        return prefix + hashed_key(full_name)
    if found["arguments"] or (group and not prefix):
        return f"{prefix}{found['function']}[{hashed_key(full_name)}]"
    return full_name


def _result(test: Element) -> Json:
    outcome = next((found for tag in _STATUSES if (found := test.find(tag)) is not None), None)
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


def _milliseconds(seconds: str) -> float:
    # Maven Surefire groups thousands ("1,234.5"), and some locales write a decimal comma ("0,25").
    number = float(seconds.replace(",", "" if "." in seconds else "."))
    if not 0 <= number < _YEAR:
        raise ValueError(f"{seconds!r} is not a test's duration in seconds")
    return round(number * 1000, 3)
