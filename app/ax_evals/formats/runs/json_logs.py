"""Logs in JSON or JSON Lines, told apart by their shape. Inspect's samples and result rows are read one at a time."""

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
from ax_evals.formats.runs import inspect_ai
from ax_evals.formats.runs.logs import FORMATS, Json, LoggedRun, LogOptions
from ax_evals.formats.runs.promptfoo import is_promptfoo_output, is_promptfoo_row, read_promptfoo
from ax_evals.formats.runs.result_lines import read_result_lines
from ax_evals.formats.unpack import open_unpacked

LONGEST_VALUE = 64 * 2**20

_DECODER = json.JSONDecoder()
_decode_quickly = msgspec.json.Decoder().decode
# These grow with the number of samples, and are the bulk of an Inspect log.
_INSPECT_LISTS = ("samples", "reductions")


def read_json_log(path: Path, label: str, options: LogOptions) -> list[LoggedRun]:
    source = str(path)
    first: Any
    with _scanner(path) as scanner:
        if scanner.peek() == "[":
            rows, whole = partial(_list_rows, path), False
            first = next((scanner.value(_DECODER) for _ in scanner.items()), None)
        else:
            rows, first = partial(_lines, path), _outline(scanner)
            if whole := not scanner.peek():
                rows = partial(_only_row, path)

    if whole and inspect_ai.is_inspect_log(first):
        return [inspect_ai.read_inspect(source, first, partial(_inspect_samples, path), options)]
    if whole and is_promptfoo_output(first):
        return read_promptfoo(source, first)
    if is_promptfoo_row(first):
        return read_promptfoo(source, {"results": [row for _, row in rows()]})
    if not (isinstance(first, dict) and {"case_key", "status"} & {name.lower() for name in first}):
        raise InvalidArgument(f"{source} is not a log. Give {FORMATS}, where each has case_key and status.")
    return [read_result_lines(source, label, rows)]


def _outline(scanner: JsonScanner) -> Json:
    """An object without Inspect's long lists. promptfoo's results are taken row by row, as no one value may be huge."""
    outline: Json = {}
    for name in scanner.members():
        if name in _INSPECT_LISTS and scanner.peek() == "[":
            for _ in scanner.items():
                scanner.value_text()
        elif name == "results" and scanner.peek() == "{":
            outline[name] = _outline(scanner)
        elif name == "results" and scanner.peek() == "[":
            outline[name] = [scanner.value(_DECODER) for _ in scanner.items()]
        else:
            outline[name] = scanner.value(_DECODER)
    return outline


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
