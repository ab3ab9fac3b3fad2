"""Results in a spreadsheet: a row for each result, and a column for each field or grader."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import isfinite
from pathlib import Path
from typing import Any

from ax_evals.formats.cases.columns import EXPECTED_NAMES, INPUT_NAMES, KEY_NAMES, listed, plain
from ax_evals.formats.cases.read import read_rows
from ax_evals.formats.cases.source import BadRow, ImportOptions, Row, Source
from ax_evals.formats.runs.logs import Json, LoggedRun, LogOptions
from ax_evals.formats.runs.result_lines import read_result_lines
from ax_evals.formats.unpack import open_unpacked

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".parquet")

# For each field of a result, the names that its column may have. The first that a sheet has is taken.
_NAMES = {
    "case_key": ("case_key", "key", *KEY_NAMES),
    "input": INPUT_NAMES,
    "expected": (*(name for name in EXPECTED_NAMES if name != "answer"), "ground_truth", "reference"),
    "status": ("status", "passed", "pass", "verdict", "correct", "success"),
    "output": ("output", "response", "actual", "prediction", "completion"),
    "error": ("error",),
    "trial": ("trial", "epoch"),
    "split": ("split",),
    "latency_ms": ("latency_ms", "latency (ms)", "duration_ms"),
    "cost_usd": ("cost_usd", "cost (usd)", "cost"),
    "tokens": ("tokens", "total_tokens"),
}
_TRUTHS = dict.fromkeys(("true", "yes", "y", "pass", "passed"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "n", "fail", "failed"), False)
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}((,\d{3}){2,}|(,\d{3})+\.\d+)")
_AMOUNTS = ("latency_ms", "cost_usd", "tokens")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+%?")
_GROUPED_BY_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_EITHER_WAY = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def read_result_sheet(path: Path, label: str, options: LogOptions) -> LoggedRun:
    source = Source(
        str(path),
        ImportOptions(
            inputs=(*_NAMES["case_key"], *INPUT_NAMES),
            ignore=[name for names in _NAMES.values() for name in names],
            encoding=options.encoding,
            sheet=options.sheet,
        ),
        header_advice="A sheet of results needs a header row, with case_key or input, and status or passed.",
    )

    def table() -> Iterator[Row]:
        with open_unpacked(path) as file:
            yield from read_rows(file, source)

    fields, graders, others = _roles(table(), source)
    _check_one_decimal_mark(table(), [*graders, *(fields[name] for name in _AMOUNTS if name in fields)], source)

    def rows() -> Iterator[tuple[str, Any]]:
        for line, row in table():
            try:
                yield f"line {line}", row if isinstance(row, BadRow) else _result(row, fields, graders, others)
            except BadRow as problem:
                yield f"line {line}", problem

    notes = [
        f"{kind}: {listed(names)}." for kind, names in (("graders", graders), ("kept as an event", others)) if names
    ]
    return replace(read_result_lines(str(path), label, rows), notes=[*source.notes, *notes])


def _roles(table: Iterator[Row], source: Source) -> tuple[dict[str, str], dict[str, str], list[str]]:
    """The column of each field, the grader of each column that is mostly numbers, and the other columns."""
    numbers_over_texts: Counter[str] = Counter()
    for _, row in table:
        for column, cell in () if isinstance(row, BadRow) else row.items():
            numbers_over_texts[column] += _is_number(cell)
    by_name = {plain(column): column for column in numbers_over_texts}
    found = {field: [by_name[name] for name in map(plain, names) if name in by_name] for field, names in _NAMES.items()}
    fields = {field: columns[0] for field, columns in found.items() if columns}
    if "answer" in by_name and len(unfilled := {"expected", "output"} - fields.keys()) == 1:
        fields[unfilled.pop()] = by_name["answer"]
    rest = [column for column in numbers_over_texts if column not in fields.values()]
    for column in rest:
        if plain(column) == "answer" and not {"expected", "output"} & fields.keys():
            raise source.unreadable(f"{column!r} could be the agent's or the right one. Name it output or expected.")
        if plain(column).startswith(("latency", "duration")) and "latency_ms" not in fields:
            raise source.unreadable(f"{column!r} is not known to be in milliseconds. If it is, name it latency_ms.")
    # A second id is no score, and neither is a column without a name.
    unscored = [
        *found["case_key"],
        *(column for column in rest if re.fullmatch(r"column \d+|#|no\.?|row", column, re.I)),
    ]
    scored = [column for column in rest if numbers_over_texts[column] > 0 and column not in unscored]
    if numbers_over_texts and "status" not in fields and not scored:
        raise source.unreadable("no column holds results. Give it status or passed, or a column of scores.")
    graders = {column: "_".join(column.lower().split()) for column in scored}
    return fields, graders, [column for column in rest if column not in graders]


def _check_one_decimal_mark(table: Iterator[Row], columns: list[str], source: Source) -> None:
    """Where a comma marks decimals, 1.412 is more than a thousand."""
    has_decimal_comma, doubtful = False, None
    for line, row in table:
        for column in () if isinstance(row, BadRow) else columns:
            text = _text(row.get(column))
            has_decimal_comma = has_decimal_comma or bool(_DECIMAL_COMMA.fullmatch(text))
            if not doubtful and _GROUPED_BY_POINT.fullmatch(text):
                doubtful = column, line
    if has_decimal_comma and doubtful:
        column, line = doubtful
        raise source.unreadable(f"{column!r} has a point, but other cells have a decimal comma. Leave it out.", line)


def _is_number(cell: Any) -> int:
    """1 for a number or a truth value, -1 for other text, and 0 for a missing value."""
    text = _text(cell).lower()
    if text in _MISSING:
        return 0
    with suppress(ValueError):
        return int(bool(_EITHER_WAY.fullmatch(text)) or _score(text) is not None)
    return -1


def _result(row: Json, fields: dict[str, str], graders: dict[str, str], others: list[str]) -> Json:
    def read(column: str, reader: Callable[[Any], Any]) -> Any:
        try:
            return reader(row.get(column))
        except ValueError as error:
            raise BadRow(f"{column!r} {error}") from None

    result = {field: read(column, _READERS.get(field, _content)) for field, column in fields.items()}
    result["status"] = result.get("status") or ("error" if result.get("error") else "completed")
    result["scores"] = {grader: read(column, _score) for column, grader in graders.items()}
    if kept := {column: row[column] for column in others if _text(row.get(column))}:
        result["events"] = [{"type": "columns", "data": kept}]
    return result


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _content(cell: Any) -> Any:
    return cell if _text(cell) else None


def _status(cell: Any) -> str | None:
    text = _text(cell).lower()
    passed = _TRUTHS.get(text, {"1": True, "1.0": True, "0": False, "0.0": False}.get(text))
    if passed is not None:
        return "passed" if passed else "failed"
    return None if text in _MISSING else text


def _score(cell: Any) -> float | None:
    truth = _TRUTHS.get(_text(cell).lower())
    return _number(cell) if truth is None else float(truth)


def _number(cell: Any) -> float | None:
    text = "".join(_text(cell).lower().split()).removeprefix("$").replace("\N{MINUS SIGN}", "-")
    if text in _MISSING:
        return None
    digits = text.removesuffix("%")
    if _EITHER_WAY.fullmatch(digits):
        raise ValueError("has a comma that could mark thousands or decimals; leave it out, or write a point")
    with suppress(ValueError):
        if isfinite(number := float(digits.replace(",", "" if _GROUPED.fullmatch(digits) else "."))):
            return number if digits == text else number / 100
    raise ValueError("is not a number")


def _count(cell: Any) -> float | None:
    number = _number(cell)
    return int(number) if number is not None and number.is_integer() else number


_READERS: dict[str, Callable[[Any], Any]] = {
    "case_key": lambda cell: _text(cell) or None,
    "split": lambda cell: _text(cell).lower() or None,
    "status": _status,
    "trial": _count,
    "tokens": _count,
    "latency_ms": _number,
    "cost_usd": _number,
}
