"""Excel workbooks. Cells become text, so a sheet gives the same cases as its CSV."""

import datetime
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from ax_evals.formats.cases.columns import listed
from ax_evals.formats.cases.source import Row, Source
from ax_evals.formats.cases.table import HEADER_WITHIN, Cells, find_header, no_header, table_rows
from ax_evals.formats.cases.xlsx_size import check_workbook_size


def read_xlsx(file: IO[bytes], source: Source) -> Iterator[Row]:
    try:
        check_workbook_size(file, source)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, source)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ExpatError, CalamineError):
        raise source.unreadable("not a readable xlsx workbook. Save it again as xlsx or CSV.") from None
    head = list(islice(_cells(sheet), HEADER_WITHIN))
    if (header := find_header(head, source.options)) is None:
        raise no_header(head, source)
    return table_rows(_cells(sheet), header, source)


def _choose_sheet(workbook: CalamineWorkbook, source: Source) -> CalamineSheet:
    def load(name: str) -> CalamineSheet:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)

    if wanted := source.options.sheet:
        names = [name for name in workbook.sheet_names if name.casefold() == wanted.casefold()]
        if not names:
            raise source.unreadable(f"no sheet {wanted!r}; the sheets are {listed(workbook.sheet_names)}.")
        return load(names[0])

    def has_cases(sheet: CalamineSheet) -> bool:
        return bool(sheet.height and find_header(islice(_cells(sheet), HEADER_WITHIN), source.options))

    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if not visible:
        raise source.unreadable("every sheet is hidden. Name one with --sheet.")
    if len(visible) == 1:
        return load(visible[0])
    fitting = [name for name in visible if has_cases(load(name))]
    if len(fitting) > 1:
        raise source.unreadable(f"the sheets {listed(fitting)} each hold cases. Choose with --sheet.")
    chosen = (fitting or visible)[0]
    source.notes.append(f"read the sheet {chosen!r}")
    return load(chosen)


def _cells(sheet: CalamineSheet) -> Iterator[Cells]:
    if sheet.start is None:
        return
    # A cell merged down several rows is stored in the first alone, but is the value of each.
    merged_down: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if bottom > top and 0 <= (column := left - sheet.start[1]) < sheet.width:
            merged_down.setdefault(top, []).append((column, bottom))
    carried: dict[int, tuple[str, int]] = {}
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for index, values in enumerate(rows):
        cells = [_text(value) for value in values]
        for column, (text, bottom) in carried.items() if any(cells) else ():
            if index <= bottom:
                cells[column] = text
        carried |= {column: (cells[column], bottom) for column, bottom in merged_down.get(index, ())}
        yield index + 1, cells


def _text(value: object) -> str:
    match value:
        case str():
            return value.replace("\r\n", "\n")
        case bool():
            return "TRUE" if value else "FALSE"
        case float():
            # Excel shows 15 digits; the rest is the noise of binary fractions.
            return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
        case datetime.datetime() if value.time() == datetime.time():
            return value.date().isoformat()
        case CellError():
            return value.value
    return str(value)
