"""JSON Lines and JSON documents, told apart by content and both read a row at a time."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import msgspec

from ax_evals.formats.cases.columns import is_case
from ax_evals.formats.cases.document import cases_among
from ax_evals.formats.cases.source import MAX_ROW_CHARACTERS, BadRow, Row, Source

_READ_AHEAD = 2**16
_SPACE = re.compile(r"\s*")
# This decoder only finds where a value ends. It leaves numbers as text, which is faster and cannot fail.
_find_end = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


def read_json(text: TextIO, source: Source, *, named_as_lines: bool) -> Iterator[Row]:
    start = text.tell()
    head = list(islice(filter(None, map(str.strip, iter(lambda: text.readline(MAX_ROW_CHARACTERS), ""))), 2))
    text.seek(start)
    if not head or _is_lines(head, source, named_as_lines):
        return ((number, _decode(line)) for number, line in enumerate(source.lines(text), 1) if not line.isspace())
    return _Scanner(text, source).rows()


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


class _Scanner:
    """Walks the outer list or object of a document through a sliding window, counting lines."""

    def __init__(self, text: TextIO, source: Source) -> None:
        self._text = text
        self._source = source
        self._window = ""
        self._at = 0
        self._line = 1

    def rows(self) -> Iterator[Row]:
        yield from self._items() if self._peek() == "[" else cases_among(self._lists(), self._source)
        if self._peek():
            raise self._invalid("more follows the end of the document; JSON Lines has each case on one line")

    def _lists(self) -> Iterator[tuple[str, Iterator[Row]]]:
        for _ in self._elements("{", "}"):
            name = _decode(self._value()) if self._peek() == '"' else None
            if not isinstance(name, str):
                raise self._invalid("expected a name in double quotes")
            self._take(":")
            if self._peek() == "[":
                yield name, self._items()
            else:
                self._value()

    def _items(self) -> Iterator[Row]:
        for _ in self._elements("[", "]"):
            self._peek()
            yield self._line, _decode(self._value())

    def _elements(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._take(",")
                yield
        self._take(closing)

    def _value(self) -> str:
        self._peek()
        while True:
            try:
                _, end = _find_end(self._window, self._at)
            except RecursionError:
                raise self._invalid("it is nested too deeply") from None
            except json.JSONDecodeError as error:
                if not self._read_more():
                    self._advance(error.pos)
                    too_long = len(self._window) >= MAX_ROW_CHARACTERS and error.msg.startswith("Unterminated")
                    raise self._invalid("a value is too long" if too_long else error.msg.removesuffix(" at")) from None
            else:
                # A number at the edge of the window may go on beyond it.
                if len(self._window) - end > 2 or not self._read_more():
                    value = self._window[self._at : end]
                    self._advance(end)
                    return value

    def _peek(self) -> str:
        while True:
            if space := _SPACE.match(self._window, self._at):
                self._advance(space.end())
            if self._at < len(self._window) or not self._read_more():
                return self._window[self._at : self._at + 1]

    def _take(self, mark: str) -> None:
        if (found := self._peek()) != mark:
            raise self._invalid(f"expected {mark}" if found else "the file ends too early")
        self._at += 1

    def _advance(self, to: int) -> None:
        self._line += self._window.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        unread = len(self._window) - self._at
        more = self._text.read(max(_READ_AHEAD, unread)) if unread < MAX_ROW_CHARACTERS else ""
        if more:
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)

    def _invalid(self, problem: str) -> Exception:
        return self._source.unreadable(f"not valid JSON: {problem}.", self._line)
