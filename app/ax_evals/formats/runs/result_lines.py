"""This service's own format: one result a line, as `eval_results_record` takes it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from math import isinf, isnan
from typing import Annotated, Any

import msgspec

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases.source import BadRow
from ax_evals.formats.keys import quotes_content
from ax_evals.formats.runs.logs import Json, LoggedCase, LoggedRun, Sample
from ax_evals.hashing import canon

MAX_PROBLEMS = 20

# Results exported from the service have these extra fields, which are ignored.
_READ_ONLY = ("run_id", "dataset_id", "redacted_held_out", "erased", "labels")
_ABOUT_THE_CASE = ("case_key", "input", "expected")
_STATUSES = ("passed", "failed", "error", "skipped", "completed")
_NotNegative = Annotated[float, msgspec.Meta(ge=0)]


class _Line(msgspec.Struct):
    """Checked here as well as by the server, so that a mistake is reported with its line."""

    status: str
    case_key: str | int | None = None
    input: Any = None
    expected: Any = None
    trial: Annotated[int, msgspec.Meta(ge=1)] = 1
    split: str | None = None
    scores: dict[str, float | bool | None] = {}
    output: Any = None
    error: str | None = None
    latency_ms: _NotNegative | None = None
    cost_usd: _NotNegative | None = None
    tokens: int | dict[str, int] | None = None
    assertions: list[Json] = []
    events: list[Json] = []


_FIELDS = frozenset((*_Line.__struct_fields__, *_READ_ONLY))
_RESULT_FIELDS = _FIELDS - {*_ABOUT_THE_CASE, *_READ_ONLY}


def read_result_lines(source: str, label: str, rows: Callable[[], Iterable[tuple[str, Any]]]) -> LoggedRun:
    """`rows` gives each row with its place in the file."""
    notes: list[str] = []

    def samples() -> Iterator[Sample]:
        problems: list[str] = []
        seen: Counter[object] = Counter()
        redacted = 0
        for place, row in rows():
            if isinstance(row, dict) and row.get("redacted_held_out") is True:
                redacted += 1
                continue
            try:
                yield _sample(place, row, seen)
            except ValueError as error:
                problems.append(f"{place}: {error}".replace("`$.", "`"))
                if len(problems) == MAX_PROBLEMS:
                    break
        if problems:
            raise InvalidArgument("\n".join([f"{source} has rows that are not results:", *problems]))
        left_out = f"{source} has redacted test results ({redacted:,}), which are left out. Export it after a reveal."
        notes[:] = [left_out] if redacted else []

    return LoggedRun(label=label, metadata={}, samples=samples, notes=notes)


def _sample(place: str, row: Any, seen: Counter[object]) -> Sample:
    if not isinstance(row, dict):
        raise ValueError(str(row) if isinstance(row, BadRow) else "a result is a JSON object")
    # NaN is how pandas writes a missing value of any type, and the only value that differs from itself.
    row = {name.lower(): value for name, value in row.items() if value is not None and value == value}
    if not _FIELDS.issuperset(row):
        unknown = row.keys() - _FIELDS
        raise ValueError(f"unknown field {', '.join(sorted(unknown))}; use {', '.join(_Line.__struct_fields__)}")
    row["status"] = str(row.get("status")).strip().lower()
    if row["status"] not in _STATUSES:
        raise ValueError(f"status must be one of {', '.join(_STATUSES)}")
    line = msgspec.convert(row, _Line)
    if line.case_key is None and line.input is None:
        raise ValueError("give case_key, or input to match by")

    key = None if line.case_key is None else str(line.case_key)
    has_content = line.input is not None or line.expected is not None
    shown_key = None if key and has_content and quotes_content(key, line.input, line.expected) else key
    name = canon(line.input) if key is None else key
    use = seen[name, line.trial] = seen.get((name, line.trial), 0) + 1
    if key is not None and use > 1:
        raise ValueError(
            f"{shown_key or 'its case'} has trial {line.trial} already; number a case's results with trial, from 1"
        )
    case = LoggedCase(
        identity=(name, use),
        label=shown_key or place,
        key=shown_key,
        aliases=() if key is None else (key,),
        input=line.input,
        input_forms=() if line.input is None else (line.input,),
        expected=line.expected,
    )
    result = {name: value for name, value in row.items() if name in _RESULT_FIELDS}
    if line.scores:
        result["scores"] = dict(_scores(line.scores))
    return case, result


def _scores(scores: dict[str, float | bool | None]) -> Iterator[tuple[str, float]]:
    for grader, score in scores.items():
        if score is not None and not isnan(score):
            if isinf(score):
                raise ValueError(f"scores.{grader} must be finite")
            yield grader, float(score)
