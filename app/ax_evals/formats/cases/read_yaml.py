"""YAML, built from the parser's events so that it streams and knows its line numbers.

Only what JSON would read as a number, a boolean or null becomes one: `007`, `no`, `1:30` and dates stay text.
"""

import math
import re
from collections.abc import Iterator
from typing import Any, TextIO

import yaml

from ax_evals.formats.cases.columns import is_case
from ax_evals.formats.cases.document import cases_among
from ax_evals.formats.cases.source import MAX_ROW_CHARACTERS, TOO_LONG, Row, Source
from ax_evals.formats.unpack import check_unpacked_size

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_MAX_DEPTH = 200
_WORDS: dict[str, Any] = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,3999})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_TYPED_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))


def read_yaml(text: TextIO, source: Source) -> Iterator[Row]:
    try:
        yield from _Builder(text, source).rows()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise source.unreadable(f"not valid YAML: {error.problem}.", line) from None
    except yaml.YAMLError:
        raise source.unreadable("not valid YAML: it holds a control character.") from None


class _Builder:
    def __init__(self, text: TextIO, source: Source) -> None:
        self._parser = _Loader(text)
        self._source = source
        self._anchors: dict[str, tuple[Any, int]] = {}
        # Characters built so far, counting an alias as what it stands for.
        self._size = 0
        self._row_start = 0

    def rows(self) -> Iterator[Row]:
        self._parser.get_event()
        while not isinstance(self._parser.get_event(), yaml.StreamEndEvent):
            if self._parser.check_event(yaml.SequenceStartEvent):
                yield from self._items()
            elif self._parser.check_event(yaml.MappingStartEvent):
                yield from cases_among(self._lists(), self._source)
            elif (row := self._row())[1] is not None:
                yield row
            self._parser.get_event()

    def _lists(self) -> Iterator[tuple[str, Iterator[Row]]]:
        self._parser.get_event()
        while not self._parser.check_event(yaml.MappingEndEvent):
            name = self._name()
            event = self._parser.peek_event()
            if isinstance(event, yaml.SequenceStartEvent) and event.anchor is None:
                yield name, self._items()
            else:
                line, value = self._row()
                if isinstance(value, list) and any(is_case(item, self._source.options) for item in value):
                    yield name, iter([(line, item) for item in value])
        self._parser.get_event()

    def _items(self) -> Iterator[Row]:
        self._parser.get_event()
        while not self._parser.check_event(yaml.SequenceEndEvent):
            yield self._row()
        self._parser.get_event()

    def _row(self) -> Row:
        check_unpacked_size(self._size, self._source.name)
        self._row_start = self._size
        return _line(self._parser.peek_event()), self._value(0)

    def _value(self, depth: int) -> Any:
        event = self._parser.get_event()
        if depth > _MAX_DEPTH:
            raise self._source.unreadable("the YAML is nested too deeply.", _line(event))
        size_before = self._size
        self._size += 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._source.unreadable("an alias refers to no finished anchor.", _line(event))
            value, size = self._anchors[event.anchor]
            self._size += size
        elif isinstance(event, yaml.ScalarEvent):
            is_typed = event.tag in _TYPED_TAGS or (event.tag is None and not event.style)
            value = _plain_scalar(event.value) if is_typed else event.value
            self._size += len(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not self._parser.check_event(yaml.SequenceEndEvent):
                value.append(self._value(depth + 1))
            self._parser.get_event()
        else:
            value = self._mapping(depth)
        if self._size - self._row_start > MAX_ROW_CHARACTERS:
            raise self._source.unreadable(f"{TOO_LONG}, with its aliases written out.", _line(event))
        if event.anchor is not None and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not self._parser.check_event(yaml.MappingEndEvent):
            line = _line(self._parser.peek_event())
            name, value = self._name(), self._value(depth + 1)
            parts = value if isinstance(value, list) else [value]
            if name == "<<" and all(isinstance(part, dict) for part in parts):
                for part in parts:
                    merged = part | merged
            elif name in own:
                raise self._source.unreadable(f"{name[:40]!r} is given twice; is a `-` missing above it?", line)
            else:
                own[name] = value
        self._parser.get_event()
        return merged | own

    def _name(self) -> str:
        event = self._parser.get_event()
        if not isinstance(event, yaml.ScalarEvent):
            raise self._source.unreadable("a name must be plain text; quote a value that starts with {.", _line(event))
        self._size += len(event.value)
        return str(event.value)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _plain_scalar(text: str) -> Any:
    if len(text) <= 5 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if number := _NUMBER.fullmatch(text):
        if number.lastindex is None:
            return int(text)
        if math.isfinite(value := float(text)):
            return value
    return text
