"""The suites and tests of a JUnit report, parsed a test at a time. What each test wrote goes to a spool."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any, cast
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from ax_evals.errors import InvalidArgument
from ax_evals.formats.runs.logs import LONGEST_VALUE, Json, present, shaped_as
from ax_evals.formats.runs.spool import Spool

KIND = "a JUnit report"

_STATUSES = {"error": "error", "failure": "failed", "skipped": "skipped"}
_YEAR = 365 * 24 * 3600
_SUITES = ("testsuites", "testsuite")
_SUITE_ATTRIBUTES = ("name", "tests", "failures", "errors", "timestamp")
_CHUNK = 2**20
_DEEPEST = 200


@dataclass(eq=False, slots=True)
class Suite:
    tag: str
    attributes: dict[str, str]
    names: tuple[str, ...]  # From the outermost.
    tests: list["Test"] = field(default_factory=list)
    inner: list["Suite"] = field(default_factory=list)

    def walk(self) -> Iterator["Suite"]:
        yield self
        for suite in self.inner:
            yield from suite.walk()


@dataclass(frozen=True, slots=True, kw_only=True)
class Test:
    suite: Suite
    name: str
    classname: str
    file: str
    case_key: str | None
    status: str
    failures: int
    errors: int
    is_idle: bool  # It took no time, and holds nothing.
    places: tuple[int, ...]  # Of its result and properties in the spool. Any later place only adds properties.

    @property
    def is_known_by_title(self) -> bool:
        """Whether its classname hides where it is. Node's is always "test", and jest and mocha repeat the title."""
        return self.classname == "test" or self.name.endswith(self.classname)


def parse_report(source: str, file: IO[bytes], spool: Spool) -> Suite:
    report = _Report(source, spool)
    parser = DefusedXMLParser(target=cast(Any, report))
    try:
        while chunk := file.read(_CHUNK):
            report.unfinished_bytes += len(chunk)
            parser.feed(chunk)
            if report.unfinished_bytes > LONGEST_VALUE:
                raise InvalidArgument(f"{source}: test {len(spool) + 1} is too long, past {LONGEST_VALUE:,} bytes.")
        parser.close()
    except (ParseError, LookupError, DefusedXmlException) as error:
        reason = "it declares entities" if isinstance(error, DefusedXmlException) else error
        raise InvalidArgument(f"{source} cannot be read as XML: {reason}.") from None
    return report.document.inner[0]


class _Report:
    """Takes the parser's events. Only a test is built as a tree, and what belongs to no test is passed over."""

    def __init__(self, source: str, spool: Spool) -> None:
        self.document = Suite("", {}, ())
        self.unfinished_bytes = 0
        self._source, self._spool = source, spool
        self._open, self._suites = [self.document], 0
        self._test: TreeBuilder | None = None
        self._depth = 0  # Within a test, or something passed over.

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._depth and tag in _SUITES:
            return self._open_suite(tag, attributes)
        if not self._suites:
            raise InvalidArgument(
                f"{self._source} is XML, but not a JUnit report, which starts with <testsuites> or <testsuite>."
            )
        if not self._depth and tag == "testcase":
            self._test = TreeBuilder()
        self._depth += 1
        if self._test:
            self._test.start(tag, attributes)
        return None

    def data(self, text: str) -> None:
        if self._test:
            self._test.data(text)
        else:
            self.unfinished_bytes = 0

    def end(self, tag: str) -> None:
        if not self._depth:
            self._open.pop()
            return
        self._depth -= 1
        if self._test:
            element = self._test.end(tag)
            if not self._depth:
                self._test, self.unfinished_bytes = None, 0
                with shaped_as(KIND, f"{self._source}: test {len(self._spool) + 1}"):
                    self._add_test(element)

    def close(self) -> None:
        pass

    def _open_suite(self, tag: str, attributes: dict[str, str]) -> None:
        self._suites, self.unfinished_bytes = self._suites + 1, 0
        self._spool.check_count(self._suites, "suites")
        kept = {name: attributes[name] for name in _SUITE_ATTRIBUTES if name in attributes}
        self._spool.count_names(*kept.values())
        outer = self._open[-1]
        if len(self._open) > _DEEPEST:
            raise InvalidArgument(f"{self._source} has suites nested more than {_DEEPEST} deep.")
        suite = Suite(tag, kept, (*outer.names, kept.get("name", "")) if tag == "testsuite" else outer.names)
        outer.inner.append(suite)
        self._open.append(suite)

    def _add_test(self, element: Element) -> None:
        suite, result, properties = self._open[-1], _result(element), _properties(element)
        test = Test(
            suite=suite,
            name=element.attrib["name"],
            classname=element.get("classname", ""),
            file=element.get("file", ""),
            case_key=properties.get("case_key"),
            status=result["status"],
            failures=len(element.findall("failure")),
            errors=len(element.findall("error")),
            is_idle=element.get("time") == "0" and not len(element),
            places=(self._spool.add((result, properties)),),
        )
        group = test.classname or suite.attributes.get("name", "")
        self._spool.count_names(test.name, group, test.file, test.case_key or "")
        suite.tests.append(test)


def _properties(test: Element) -> dict[str, str]:
    """A rerun adds its properties after the earlier attempts', so the last of each name stands."""
    items = test.iterfind("properties/property") if len(test) else ()
    return {item.get("name", ""): item.get("value", item.text or "") for item in items}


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


def _milliseconds(seconds: str) -> float:
    # Maven Surefire groups thousands ("1,234.5"), and some locales write a decimal comma ("0,25").
    number = float(seconds.replace(",", "" if "." in seconds else "."))
    if not 0 <= number < _YEAR:
        raise ValueError(f"{seconds!r} is not a test's duration in seconds")
    return round(number * 1000, 3)
