"""Logs in JSON or JSON Lines, told apart by their shape. Samples and result rows are read one at a time."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import msgspec

from ax_evals.errors import InvalidArgument
from ax_evals.formats.json_scanner import JsonScanner
from ax_evals.formats.runs import inspect_ai, promptfoo
from ax_evals.formats.runs.logs import FORMATS, LONGEST_VALUE, Json, LoggedRun, LogOptions, shaped_as
from ax_evals.formats.runs.result_lines import read_result_lines
from ax_evals.formats.runs.spool import Spool
from ax_evals.formats.unpack import open_unpacked

_DECODER = json.JSONDecoder()
_decode_quickly = msgspec.json.Decoder().decode
# These grow with the number of samples, and are the bulk of an Inspect log.
_INSPECT_LISTS = ("samples", "reductions")
# promptfoo's `config.tests`, `table.body` and `traces` grow likewise, and are not needed.
_LONG_LISTS = (*_INSPECT_LISTS, "tests", "body", "traces")


def read_json_log(path: Path, label: str, options: LogOptions) -> list[LoggedRun]:
    source = str(path)
    first: Any
    with _scanner(path) as scanner:
        if scanner.peek() == "[":
            rows, whole = partial(_list_rows, path), False
            first = next((scanner.value(_DECODER) for _ in scanner.items()), None)
        else:
            rows, first = partial(_lines, path), _outline(source, scanner)
            if whole := not scanner.peek():
                rows = partial(_only_row, path)

    if whole and inspect_ai.is_inspect_log(first):
        return [inspect_ai.read_inspect(source, first, partial(_inspect_samples, path), options)]
    if whole and promptfoo.is_promptfoo_output(first):
        return promptfoo.read_promptfoo(source, first)
    if promptfoo.is_promptfoo_row(first):
        return promptfoo.read_promptfoo(source, {"results": _spooled(source, (row for _, row in rows()))})
    if not (isinstance(first, dict) and {"case_key", "status"} & {name.lower() for name in first}):
        raise InvalidArgument(f"{source} is not a log. Give {FORMATS}, where each has case_key and status.")
    return [read_result_lines(source, label, rows)]


def _outline(source: str, scanner: JsonScanner) -> Json:
    """An object without its long lists, and with promptfoo's results in a spool."""
    outline: Json = {}
    for name in scanner.members():
        if name in _LONG_LISTS and scanner.peek() == "[":
            for _ in scanner.items():
                scanner.value_text()
        elif name in ("results", "config", "table") and scanner.peek() == "{":
            outline[name] = _outline(source, scanner)
        elif name == "results" and scanner.peek() == "[":
            outline[name] = _spooled(source, (scanner.value(_DECODER) for _ in scanner.items()))
        else:
            outline[name] = scanner.value(_DECODER)
    return outline


def _spooled(source: str, rows: Iterator[Any]) -> Spool:
    spool = Spool(source)
    for row in rows:
        with shaped_as(promptfoo.KIND, source):
            spool.add(row)
    return spool


def _inspect_samples(path: Path) -> Iterator[Json]:
    with _scanner(path) as scanner:
        for name in scanner.members():
            if name == "samples" and scanner.peek() == "[":
                yield from (scanner.value(inspect_ai.DECODER) for _ in scanner.items())
                return
            if name in _INSPECT_LISTS and scanner.peek() == "[":
                for _ in scanner.items():
                    scanner.value_text()
            else:
                scanner.value_text()


def _only_row(path: Path) -> Iterator[tuple[str, Any]]:
    with _scanner(path) as scanner:
        yield "row 1", scanner.value(_DECODER)


def _list_rows(path: Path) -> Iterator[tuple[str, Any]]:
    with _scanner(path) as scanner:
        for number, _ in enumerate(scanner.items(), 1):
            yield f"row {number}", scanner.value(_DECODER)
        if scanner.peek():
            raise scanner.invalid("more follows the end of the list")


def _lines(path: Path) -> Iterator[tuple[str, Any]]:
    with _text(path) as text:
        for number, line in enumerate(iter(partial(text.readline, LONGEST_VALUE), ""), 1):
            if len(line) == LONGEST_VALUE:
                raise InvalidArgument(f"{path}: line {number} is too long, past {LONGEST_VALUE:,} characters.")
            if not line.isspace():
                try:
                    yield f"line {number}", _decode_line(line)
                except json.JSONDecodeError as error:
                    problem = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
                    raise InvalidArgument(f"{path}: line {number} is not valid JSON: {problem}.") from None


def _decode_line(line: str) -> Any:
    try:
        return _decode_quickly(line)
    except msgspec.DecodeError:
        # Python writes NaN and halves of surrogate pairs, and files joined with `cat` keep their byte order marks.
        return json.loads(line.lstrip("\ufeff"))


@contextmanager
def _scanner(path: Path) -> Iterator[JsonScanner]:
    def invalid(problem: str, line: int) -> InvalidArgument:
        return InvalidArgument(f"{path}: line {line} is not valid JSON: {problem}.")

    with _text(path) as text:
        yield JsonScanner(text, invalid, LONGEST_VALUE)


@contextmanager
def _text(path: Path) -> Iterator[TextIO]:
    try:
        with open_unpacked(path) as file:
            encoding = json.detect_encoding(file.read(4))
            file.seek(0)
            with io.TextIOWrapper(file, encoding=encoding) as text:
                yield text
    except UnicodeError:
        raise InvalidArgument(f"{path} is not UTF-8 text. Save it in that encoding.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{path} is not valid JSON: {error}.") from None
