"""From a file's row to a line of `dataset_cases_import`."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases.chats import without_last_answer
from ax_evals.formats.cases.columns import HOLDS_ASSERTIONS, ColumnMap, plain
from ax_evals.formats.cases.source import BadRow, ImportOptions
from ax_evals.formats.cases.splits import SplitRatio, find_split, split_option
from ax_evals.formats.keys import KeyMaker, quotes_content

_TAG_SEPARATORS = re.compile(r"[,;|\n]")
_LISTED_TAG = re.compile(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,]+))""")
_ASSERTION = re.compile(r"[a-z][a-z0-9-]*(\([\d.]+\))?:|(not-)?(is|contains)-[a-z-]+$")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TRUTH |= {"active": True, "archived": False}


class CaseLine(msgspec.Struct, omit_defaults=True, gc=False):
    case_key: str
    input: Any
    expected: Any
    metadata: dict[str, Any]
    tags: list[str] = []
    split: str | None = None
    split_if_new: str | None = None
    active: bool = True


class Converter:
    """Holds what spans the files of one import: the split flags, and the count of repeated inputs."""

    def __init__(self, options: ImportOptions) -> None:
        if options.split and options.split_ratio:
            raise InvalidArgument("Give --split or --split-ratio, not both.")
        self._split = split_option(options.split) if options.split else None
        self._ratio = SplitRatio(options.split_ratio) if options.split_ratio else None
        self._keys = KeyMaker()
        self._chose_expected = bool(options.expected)

    def is_hashed(self, key: str) -> bool:
        return self._keys.made(key)

    def case(self, row: dict[str, Any], columns: ColumnMap, is_table: bool) -> CaseLine:
        input, expected = _value(row, columns.inputs), _value(row, columns.expected)
        if is_table and not any(row[column].strip() for column in columns.inputs.values()):
            raise BadRow("the input is empty")
        if input is None and not columns.is_ours:
            raise BadRow("the input is null")
        if not columns.expected and not columns.is_ours:
            input, expected = without_last_answer(input)
        elif "__expected" in columns.expected and not self._chose_expected and _ASSERTION.match(str(expected)):
            raise BadRow(f"'__expected' {HOLDS_ASSERTIONS}")

        key = self._key(row, columns, input, expected)
        line = CaseLine(key, input, expected, _metadata(row, columns, is_table))
        line.split = self._stated_split(row[columns.split] if columns.split else None)
        if line.split is None:
            if self._ratio is None:
                raise BadRow("no split; give --split, --split-ratio or --split-column")
            # Repeats of an input stay together, or a test case would have a twin in train.
            by_input = columns.key is None or columns.key in columns.inputs.values()
            line.split_if_new = self._ratio.place(self._keys.first_of(key) if by_input else key)
        for column in columns.tags:
            # With --split-ratio, any key may already be a test case on the server, wherever the ratio would put it.
            if line.split in ("test", None) and (columns.is_content(column) or _is_copy(column, row, line)):
                raise BadRow(f"--tag {column!r} would show a test case's content to every reader")
            line.tags += _tags(row[column], column)
        if columns.active:
            line.active = truth(row[columns.active], columns.active, default=True)
        return line

    def _key(self, row: dict[str, Any], columns: ColumnMap, input: Any, expected: Any) -> str:
        if columns.key is None:
            return self._keys.key_for(input)
        value = row[columns.key]
        if columns.is_content(columns.key):
            return self._keys.key_for(value)
        if columns.is_ours and isinstance(value, str) and value:
            return value
        key = key_text(value)
        return self._keys.key_for(value) if quotes_content(key, input, expected) else key

    def _stated_split(self, value: Any) -> str | None:
        if value is None or (isinstance(value, str) and not value.strip()):
            return self._split
        split = find_split(value) if isinstance(value, str) else None
        if split is None:
            spelled = f" {value!r}" if len(str(value)) <= 20 else ""
            raise BadRow(f"the split{spelled} is not train, validation or test; correct it, or use --ignore split")
        if self._split not in (None, split):
            raise BadRow(f"the file says {split} but --split says {self._split}; drop the flag, or add --ignore split")
        return split


def key_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is not None and (isinstance(value, bool) or not isinstance(value, str | int | float)):
        raise BadRow("the key is neither text nor a number")
    if value is None or not (key := str(value).strip()):
        raise BadRow("the key is empty")
    return key


def truth(value: Any, column: str, *, default: bool) -> bool:
    if isinstance(value, bool):
        return value
    if value is None or not (spelling := str(value).strip().lower()):
        return default
    if spelling not in _TRUTH:
        raise BadRow(f"{column!r} is neither true nor false")
    return _TRUTH[spelling]


def _value(row: dict[str, Any], columns: Mapping[str, str | None]) -> Any:
    values = {name: None if column is None else row[column] for name, column in columns.items()}
    return values if len(values) > 1 else next(iter(values.values()), None)


def _metadata(row: dict[str, Any], columns: ColumnMap, is_table: bool) -> dict[str, Any]:
    if is_table:
        # Lower case, so that the hash does not depend on how the header was typed.
        return {column.lower(): row[column] for column in columns.metadata}
    others = {column: row[column] for column in columns.metadata}
    if columns.metadata_object is None or (own := row[columns.metadata_object]) is None:
        return others
    if isinstance(own, dict) and all(name not in own or own[name] == value for name, value in others.items()):
        return own | others
    return {columns.metadata_object: own} | others


def _is_copy(column: str, row: dict[str, Any], line: CaseLine) -> bool:
    """Whether a column that was not written as tags holds the input or the answer over again."""
    value = row[column]
    if plain(column) == "tags" or not isinstance(value, str) or value not in (line.input, line.expected):
        return False
    return quotes_content(value.strip(), value)


def _tags(value: Any, column: str) -> list[str]:
    if isinstance(value, str):
        pieces = _tag_list(value.strip()) if plain(column) == "tags" else [value]
        return [tag for piece in pieces if (tag := piece.strip())]
    values = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in values):
        raise BadRow(f"{column!r} must be a tag or a list of tags")
    return [
        item if isinstance(item, str) else msgspec.json.encode(item).decode() for item in values if item is not None
    ]


def _tag_list(cell: str) -> list[str]:
    """`a, b`, `a; b` or `a|b`, or a list as JSON, pandas or NumPy writes it."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return _TAG_SEPARATORS.split(cell)
    try:
        return msgspec.json.decode(cell, type=list[str])
    except msgspec.DecodeError:
        return ["".join(spellings) for spellings in _LISTED_TAG.findall(cell[1:-1])]
