"""CSV and TSV, with whichever separator makes the header readable."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases.source import MAX_ROW_CHARACTERS, Row, Source
from ax_evals.formats.cases.table import HEADER_WITHIN, Cells, Header, find_header, no_header, table_rows

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_EXCEL_HINT = re.compile(r'"?sep=."?\s*', re.IGNORECASE)
_HEAD_CHARACTERS = 2**18


def read_csv(text: TextIO, source: Source, usual_separator: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    start = text.tell()
    head = text.read(_HEAD_CHARACTERS).split("\n")[:1000]
    separator, header = _choose_separator(head, source, usual_separator)
    if separator != usual_separator:
        source.notes.append(f"cells are separated by {_SEPARATORS[separator]}")
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": _is_spaced(head, header, separator)}

    def cells() -> Iterator[Cells]:
        text.seek(start)
        return _cells(source.lines(text), header, dialect, source)

    if separator == "\t":
        # Spreadsheets quote TSV cells and most datasets do not, so quotes count only if they are valid throughout.
        try:
            for _ in cells():
                pass
        except InvalidArgument:
            dialect["quoting"] = csv.QUOTE_NONE
            source.notes.append("quotation marks are read as plain text")
    return table_rows(cells(), header, source)


def _choose_separator(head: list[str], source: Source, usual: str) -> tuple[str, Header]:
    heads = {separator: _head_cells(head, separator) for separator in (usual, *_SEPARATORS)}
    if width := len(source.options.columns):
        fitting = max(heads, key=lambda separator: sum(len(cells) == width for _, cells in heads[separator]))
        return usual if width == 1 else fitting, Header(0, list(source.options.columns))
    found = {separator: find_header(cells, source.options) for separator, cells in heads.items()}
    headers = [(separator, header) for separator, header in found.items() if header]
    if not headers:
        raise no_header(max(heads.values(), key=lambda rows: sum(len(cells) > 1 for _, cells in rows)), source)
    return min(headers, key=lambda choice: (len(choice[1].names) == 1, choice[1].line))


def _head_cells(head: list[str], separator: str) -> list[Cells]:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    with suppress(csv.Error):
        for cells in islice(reader, HEADER_WITHIN):
            rows.append((line, cells))
            line = reader.line_num + 1
    return rows


def _is_spaced(head: list[str], header: Header, separator: str) -> bool:
    """Whether the file was typed as `a, b, c`, so that the spaces belong to no cell."""
    line = head[header.line - 1].rstrip(f"{separator} ") if header.line else ""
    return 0 < line.count(separator) == line.count(f"{separator} ")


def _cells(lines: Iterator[str], header: Header, dialect: dict[str, Any], source: Source) -> Iterator[Cells]:
    # What stands above the header need not be valid CSV.
    above = max(header.line - 1, 0)
    for line, title in enumerate(islice(lines, above), 1):
        yield line, [title.strip(f"{dialect['delimiter']}\n")]
    reader = csv.reader(_without_hint(lines), strict=True, **dialect)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        advice = 'A cell that starts with " must end with one, and a " inside it is written twice.'
        raise source.unreadable(f"the quoting is broken ({error}). {advice}", line) from None


def _without_hint(lines: Iterator[str]) -> Iterable[str]:
    first = next(lines, "")
    yield "\n" if _EXCEL_HINT.fullmatch(first) else first
    yield from lines
