"""Walks the outer lists and objects of a JSON document through a sliding window, so that its size costs no memory."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

_READ_AHEAD = 2**18
_SPACE = re.compile(r"\s*")
# A number, a word such as -Infinity or an escape that starts this near the window's end may go on beyond it.
_EDGE = 12
# This decoder only finds where a value ends. It leaves numbers as text, which is faster and cannot fail.
_END_FINDER = json.JSONDecoder(parse_int=str, parse_float=str)


class JsonScanner:
    """`invalid` makes the error for a problem and its line. `longest` is the most characters of one value."""

    def __init__(self, text: TextIO, invalid: Callable[[str, int], Exception], longest: int) -> None:
        self.line = 1
        self._text = text
        self._invalid = invalid
        self._longest = longest
        self._window = ""
        self._at = 0

    def items(self) -> Iterator[int]:
        """Stops before each item of a list, and gives its line. The caller takes the item."""
        for _ in self._elements("[", "]"):
            self.peek()
            yield self.line

    def members(self) -> Iterator[str]:
        """Stops before each value of an object, and gives its name. The caller takes the value."""
        for _ in self._elements("{", "}"):
            if self.peek() != '"':
                raise self.invalid("expected a name in double quotes")
            name = self.value(_END_FINDER)
            self._take(":")
            yield name

    def value(self, decoder: json.JSONDecoder) -> Any:
        value, end = self._decode(decoder)
        self._advance(end)
        return value

    def value_text(self) -> str:
        _, end = self._decode(_END_FINDER)
        text = self._window[self._at : end]
        self._advance(end)
        return text

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end of the file."""
        while True:
            if space := _SPACE.match(self._window, self._at):
                self._advance(space.end())
            if self._at < len(self._window) or not self._read_more():
                return self._window[self._at : self._at + 1]

    def invalid(self, problem: str) -> Exception:
        return self._invalid(problem, self.line)

    def _elements(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self._take(closing)

    def _decode(self, decoder: json.JSONDecoder) -> tuple[Any, int]:
        self.peek()
        while True:
            try:
                value, end = decoder.raw_decode(self._window, self._at)
            except RecursionError:
                raise self.invalid("it is nested too deeply") from None
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or len(self._window) - error.pos <= _EDGE
                if cut_off and len(self._window) - self._at >= self._longest:
                    raise self.invalid(f"a value is too long, past {self._longest:,} characters") from None
                if not (cut_off and self._read_more()):
                    self._advance(error.pos)
                    raise self.invalid(error.msg.removesuffix(" at")) from None
            else:
                if len(self._window) - end > _EDGE or not self._read_more():
                    return value, end

    def _take(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise self.invalid(f"expected {mark}" if found else "the file ends too early")
        self._at += 1

    def _advance(self, to: int) -> None:
        self.line += self._window.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        unread = len(self._window) - self._at
        more = self._text.read(min(max(_READ_AHEAD, unread), self._longest - unread)) if unread < self._longest else ""
        if more:
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)
