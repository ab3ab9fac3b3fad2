"""JSON Lines and JSON documents, told apart by content and both read a row at a time."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import msgspec

from ax_evals.formats.cases.columns import is_case
from ax_evals.formats.cases.document import cases_among
from ax_evals.formats.cases.source import MAX_ROW_CHARACTERS, BadRow, Row, Source
from ax_evals.formats.json_scanner import JsonScanner


def read_json(text: TextIO, source: Source, *, named_as_lines: bool) -> Iterator[Row]:
    start = text.tell()
    head = list(islice(filter(None, map(str.strip, iter(lambda: text.readline(MAX_ROW_CHARACTERS), ""))), 2))
    text.seek(start)
    if not head or _is_lines(head, source, named_as_lines):
        return ((number, _decode(line)) for number, line in enumerate(source.lines(text), 1) if not line.isspace())
    return _document_rows(text, source)


def _is_lines(head: list[str], source: Source, named_as_lines: bool) -> bool:
    if head[0].startswith("[") or head[0] == "{":
        return False
    first = _decode(head[0])
    if not isinstance(first, dict):
        return named_as_lines and len(head[0]) < MAX_ROW_CHARACTERS
    if len(head) > 1 or (named_as_lines and (source.options.rows or is_case(first, source.options))):
        return True
    if source.options.rows:
        return False
    if is_case(first, source.options) and _holds_columns(first):
        raise source.unreadable(
            "the file seems to hold a table column by column, not case by case. From pandas, save it with "
            'to_json(orient="records"). If it is one case, name the file .jsonl.'
        )
    items = [item for value in first.values() if isinstance(value, list) for item in value if isinstance(item, dict)]
    return not any(is_case(item, source.options) or not is_case(first, source.options) for item in items)


def _holds_columns(document: dict[str, Any]) -> bool:
    """Whether it is a table stored by column: as pandas saves one by default, or as lists of equal length."""
    columns = list(document.values())
    if all(isinstance(column, dict) and column for column in columns):
        same_rows = all(column.keys() == columns[0].keys() for column in columns)
        return same_rows and (len(columns) > 1 or all(map(str.isdecimal, columns[0])))
    return all(isinstance(column, list) and len(column) == len(columns[0]) > 1 for column in columns)


def _decode(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except RecursionError:
        return BadRow("the JSON is nested too deeply")
    except (msgspec.DecodeError, ValueError) as error:
        if text.startswith("\ufeff"):  # files joined with `cat` keep their byte order marks
            return _decode(text.lstrip("\ufeff"))
        return BadRow(f"not valid JSON: {_explain(text, error)}")


def _explain(text: str, error: Exception) -> str:
    """Parses again with the standard library, which is slower but explains an error better."""

    def refuse(name: str) -> None:
        raise ValueError(f"{name} is not a JSON number; write null or a string")

    try:
        json.dumps(json.loads(text, parse_constant=refuse), ensure_ascii=False).encode()
    except json.JSONDecodeError as found:
        return f"{found.msg.removesuffix(' at')} at character {found.pos + 1}"
    except UnicodeEncodeError:
        return "it holds half of a surrogate pair, which is not Unicode text"
    except (ValueError, RecursionError) as found:
        return str(found)
    return str(error)


def _document_rows(text: TextIO, source: Source) -> Iterator[Row]:
    scanner = JsonScanner(
        text, lambda problem, line: source.unreadable(f"not valid JSON: {problem}.", line), MAX_ROW_CHARACTERS
    )

    def items() -> Iterator[Row]:
        return ((line, _decode(scanner.value_text())) for line in scanner.items())

    def lists() -> Iterator[tuple[str, Iterator[Row]]]:
        for name in scanner.members():
            if scanner.peek() == "[":
                yield name, items()
            else:
                scanner.value_text()

    yield from items() if scanner.peek() == "[" else cases_among(lists(), source)
    if scanner.peek():
        raise scanner.invalid("more follows the end of the document; JSON Lines has each case on one line")
