"""Refuses a workbook that would not fit in memory. A sheet is loaded whole, and can be far larger than its file."""

import re
import zipfile
from array import array
from collections.abc import Iterable, Sequence
from typing import IO
from xml.parsers import expat

from ax_evals.formats.cases.source import MAX_ROW_CHARACTERS, Source
from ax_evals.formats.unpack import capped, check_unpacked_size

# A sheet is loaded as a full grid, so one stray cell in a far corner could take all memory.
_MAX_GRID_CELLS = 20_000_000
# A text is stored once in the file, but loaded again for each cell that shows it.
_MAX_LOADED_BYTES = 400 * 2**20
_CELL_ADDRESS = re.compile(rb"""\sr=["']([A-Z]{1,3})(\d{1,8})["'](?![^<>]*/>)""")
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*(\d{1,9})<""")


def check_workbook_size(file: IO[bytes], source: Source) -> None:
    with zipfile.ZipFile(file) as archive:
        check_unpacked_size(sum(member.file_size for member in archive.infolist()), source.name)
        parts = [member for member in archive.infolist() if member.filename.lower().endswith(".xml")]
        loaded = sum(member.file_size for member in parts)
        _check_loaded(loaded, source)
        text_sizes: Sequence[int] = ()
        # Reading each part also checks that it is no larger than it claims.
        for member in sorted(parts, key=lambda member: not _holds_shared_texts(member)):
            with archive.open(member) as content:
                if _holds_shared_texts(member):
                    text_sizes = _text_sizes(capped(content, source.name), source)
                else:
                    loaded += _check_sheet(capped(content, source.name), text_sizes, source)
            _check_loaded(loaded, source)


def _holds_shared_texts(member: zipfile.ZipInfo) -> bool:
    return member.filename.lower().endswith("sharedstrings.xml")


def _check_loaded(size: int, source: Source) -> None:
    if size > _MAX_LOADED_BYTES:
        raise source.unreadable(
            f"the workbook is past the limit of {_MAX_LOADED_BYTES:,} bytes once loaded. "
            "Save it as CSV, which is streamed."
        )


def _check_cell(size: int, source: Source) -> None:
    if size > MAX_ROW_CHARACTERS:
        raise source.unreadable(f"a cell is longer than {MAX_ROW_CHARACTERS:,} characters.")


def _text_sizes(chunks: Iterable[bytes], source: Source) -> Sequence[int]:
    sizes, parser, start = array("Q"), expat.ParserCreate(), 0

    def ended(name: str) -> None:
        nonlocal start
        if name.rpartition(":")[2] == "si":
            sizes.append(parser.CurrentByteIndex - start)
            start = parser.CurrentByteIndex

    parser.EndElementHandler = ended
    read = 0
    for chunk in chunks:
        parser.Parse(chunk)
        _check_cell((read := read + len(chunk)) - start, source)
    return sizes


def _check_sheet(chunks: Iterable[bytes], text_sizes: Sequence[int], source: Source) -> int:
    """Returns the size of the shared texts that its cells show."""
    columns = rows = shown = cell_size = 0
    before = b""
    for chunk in chunks:
        window, before = before + chunk, chunk[-64:]
        addresses = _CELL_ADDRESS.findall(window)
        if addresses:
            letters, numbers = zip(*addresses, strict=True)
            columns = max(columns, *map(_column_number, set(letters)))
            rows = max(rows, *map(int, set(numbers)))
        shown += sum(text_sizes[index] for index in map(int, _SHARED_TEXT.findall(window)) if index < len(text_sizes))
        _check_cell(cell_size := 0 if b"<" in chunk else cell_size + len(chunk), source)
    if columns * rows > _MAX_GRID_CELLS:
        raise source.unreadable(
            f"a sheet spans {rows:,} rows by {columns:,} columns, past the limit of {_MAX_GRID_CELLS:,} cells. "
            "Delete any stray cell far from the table, or save it as CSV."
        )
    return shown


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
