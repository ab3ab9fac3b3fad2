"""The CSV that the console downloads: safe in a spreadsheet, and read back as exactly the same cases."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from ax_evals.formats.cases.columns import plain
from ax_evals.formats.cases.source import BadRow, Source

_FIELDS = ("case_key", "split", "input", "expected", "tags", "metadata", "redacted_held_out")
# A cell cannot say whether 5 is a number or text, so this column names the row's cells that are JSON.
_JSON_CELLS = "json_cells"
COLUMNS = (*_FIELDS, _JSON_CELLS)

_ALWAYS_JSON = ("tags", "metadata", "redacted_held_out")
# Text that a spreadsheet would run gets a leading apostrophe, as does text that would seem to have been given one.
_NEEDS_APOSTROPHE = re.compile(r"'*(?:[\t\r\n]|[\s\x00-\x1f\ufeff]*[-+=@－＋＝＠])")
# Readers change line endings, so text with these is written as JSON.
_NOT_KEPT_IN_A_CELL = re.compile(r"[\r\0]")


def cells(case: Mapping[str, Any]) -> list[str]:
    """One row, in the order of COLUMNS. A field that is left out, or null, is an empty cell."""
    if case.get("erased"):
        case = {**case, "input": "Erased", "redacted_held_out": True}  # The marker makes an import skip it.
    as_json = [name for name in _FIELDS if name in case and not _is_plain_text(case[name])]
    written = [_json(case[name]) if name in as_json else _text(case.get(name, "")) for name in _FIELDS]
    return [*written, " ".join(name for name in as_json if name not in _ALWAYS_JSON)]


def _is_plain_text(value: Any) -> bool:
    return isinstance(value, str) and not _NOT_KEPT_IN_A_CELL.search(value)


def _json(value: Any) -> str:
    return "" if value is None else msgspec.json.encode(value).decode()


def _text(value: str) -> str:
    return f"'{value}" if _NEEDS_APOSTROPHE.match(value) else value


def own_names(header: Sequence[str], source: Source) -> list[str] | None:
    """If this is the header of a download: its names, spelled as they were written."""
    by_plain_name = {plain(name): name for name in COLUMNS}
    spelled = [by_plain_name.get(plain(name), name) for name in header]
    names = set(spelled)
    if names.issuperset(_FIELDS) and _JSON_CELLS not in names:
        raise source.unreadable(
            f"this download has no column {_JSON_CELLS}, so its numbers cannot be told from text and importing it "
            "would change its cases. Download it again, as CSV or JSONL."
        )
    return spelled if names.issuperset(COLUMNS) else None


def restored(row: dict[str, str]) -> dict[str, Any] | BadRow:
    as_json = row.pop(_JSON_CELLS).split()
    case: dict[str, Any] = dict(row)
    # Tags that someone typed as `a, b` are read as they are in any table.
    for name in (*as_json, "metadata", *(["tags"] if row["tags"].startswith("[") else [])):
        try:
            case[name] = msgspec.json.decode(row.get(name) or "null")
        except (msgspec.DecodeError, RecursionError):
            return BadRow(f"{name} is not valid JSON; if it is now text, take its name out of {_JSON_CELLS}")
    for name in ("case_key", "input", "expected"):
        if name not in as_json and row[name].startswith("'") and _NEEDS_APOSTROPHE.match(row[name]):
            case[name] = row[name][1:]
    return case
