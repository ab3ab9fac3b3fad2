"""What CSV, TSV and xlsx share: finding the header, and turning cells into rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases import own_csv
from ax_evals.formats.cases.columns import INPUT_NAMES, has_input, known_names, listed, plain
from ax_evals.formats.cases.source import BadRow, ImportOptions, Row, Source

HEADER_WITHIN = 50

Cells = tuple[int, list[str]]
"""A line number and the cells that start on it."""


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]


def find_header(head: Iterable[Cells], options: ImportOptions) -> Header | None:
    """The first row that names an input column, and is neither a title nor a case that happens to say `question`."""
    if options.columns:
        return Header(0, list(options.columns))
    known = known_names(options)
    widths_above: list[int] = []
    lone = None
    for line, cells in head:
        names = [" ".join(cell.split()) for cell in cells]
        spellings = [plain(name) for name in names if name]
        if has_input(names, options):
            while not names[-1]:
                names.pop()
            if len(known.intersection(spellings)) > 1:
                return Header(line, names)
            if len(spellings) == 1:
                if len(widths_above) <= 1 and not lone:
                    lone = Header(line, names)  # or a title, if a plainer header follows
            elif len(spellings) > max(widths_above, default=0) and not lone:
                return Header(line, names)
        if spellings:
            widths_above.append(len(spellings))
    return lone


def no_header(head: Sequence[Cells], source: Source) -> InvalidArgument:
    widest = max(([cell for cell in cells if cell.strip()] for _, cells in head), key=len, default=[])
    if not widest:
        return source.unreadable("the file holds no cases.")
    # A first row of long cells is probably a case, so the error message must not show it.
    seen = f" (the columns seem to be {listed(widest)})" if all(len(cell) <= 30 for cell in widest) else ""
    wanted = " or ".join(source.options.inputs or INPUT_NAMES)
    return source.unreadable(f"no header names a column {wanted}{seen}. {source.header_advice}")


def table_rows(rows: Iterable[Cells], header: Header, source: Source) -> Iterator[Row]:
    own_names = own_csv.own_names(header.names, source)
    source.is_table = own_names is None
    names = [name or f"column {number}" for number, name in enumerate(own_names or header.names, 1)]
    unnamed = [name for name, given in zip(names, header.names, strict=True) if not given]
    if repeated := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise source.unreadable(f"more than one column is named {listed(repeated)}. Rename one.", header.line)
    # pandas and R save their row numbers in a first column with no name. Kept, one new row would change every case.
    is_index = header.names[0] in ("", "Unnamed: 0") and plain(names[0]) not in known_names(source.options)
    index = names[0] if is_index else None
    width = len(names)
    last_name = header.names[-1].lower()
    header_again = [plain(name) for name in header.names]

    for line, cells in rows:
        if not any(map(str.strip, cells)):
            continue
        if line <= header.line:
            if line < header.line:
                source.note(f"the header is on line {header.line}")
        elif len(cells) < width or (len(cells) > width and any(map(str.strip, cells[width:]))):
            yield line, _wrong_width(len(cells), width)
        elif cells[width - 1].strip().lower() == last_name and list(map(plain, cells[:width])) == header_again:
            source.note("rows that repeat the header were skipped")
        else:
            row = dict(zip(names, cells, strict=False))
            for name in unnamed:
                if not row[name].strip():
                    del row[name]
            if index and row.get(index, "").isdecimal():
                del row[index]
                source.note(f"the row numbers in {index!r} were left out (--key makes them the keys)")
            yield line, own_csv.restored(row) if own_names else row


def _wrong_width(cells: int, width: int) -> BadRow:
    if cells < width:
        return BadRow(f"the row has {cells} of the {width} columns; is a separator missing?")
    return BadRow(
        f"the row has a value beyond column {width}; name that column, or quote a cell that holds a separator"
    )
