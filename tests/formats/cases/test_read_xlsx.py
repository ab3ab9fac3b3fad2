import datetime
import io
import zipfile

import openpyxl

ROWS = [["ID", "Question", "Answer"], ["007", "a", 18], [8, "b", 0.1 + 0.2], [9, "c", True]]
CSV = "id,question,answer\n007,a,18\n8,b,0.3\n9,c,TRUE\n"


def workbook(corner=(1, 1), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for down, row in enumerate(rows):
            for across, value in enumerate(row):
                sheet.cell(corner[0] + down, corner[1] + across, value)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def test_a_sheet_gives_the_same_cases_as_its_csv(read):
    assert read("cases.xlsx", saved(workbook(cases=ROWS))) == read("cases.csv", CSV)


def test_a_table_may_stand_anywhere_under_a_title_and_beside_other_sheets(read):
    book = workbook((3, 2), notes=[["About"]], empty=[], cases=[["Our cases"], [], *ROWS])
    assert read("cases.xlsx", saved(book)) == read("cases.csv", CSV)


def test_bad_rows_have_the_sheets_row_numbers(read):
    assert "line 9: the input is empty" in read.refusal("cases.xlsx", saved(workbook((5, 3), a=[*ROWS, [10, None, 1]])))


def test_dates_and_errors_are_text(read):
    rows = [["input", "answer"], ["a", datetime.date(2024, 3, 5)], ["b", "#N/A"]]
    assert [case["expected"] for case in read("cases.xlsx", saved(workbook(a=rows)))] == ["2024-03-05", "#N/A"]


def test_a_cell_merged_down_is_the_value_of_each_row(read):
    book = workbook((2, 2), cases=ROWS)
    book["cases"].merge_cells("D3:D4")
    assert [case["expected"] for case in read("cases.xlsx", saved(book))] == ["18", "18", "TRUE"]


def test_two_sheets_of_cases_need_a_flag(read):
    content = saved(workbook(Train=ROWS, Test=ROWS[:2]))
    assert "'Train', 'Test' each hold cases. Choose with --sheet" in read.refusal("cases.xlsx", content)
    assert len(read("cases.xlsx", content, sheet="test")) == 1
    assert "no sheet 'dev'" in read.refusal("cases.xlsx", content, sheet="dev")


def test_a_far_stray_cell_is_refused_before_the_grid_is_loaded(read):
    book = workbook(cases=ROWS)
    book["cases"]["ZZ100000"] = "x"
    assert "spans 100,000 rows by 702 columns" in read.refusal("cases.xlsx", saved(book))


def test_a_workbook_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    content = saved(workbook(cases=[*ROWS, *([n, "a" * 1000 + str(n), 1] for n in range(100))]))
    monkeypatch.setenv("AX_MAX_IMPORT_BYTES", str(len(content) * 2))
    assert "past the import limit" in read.refusal("cases.xlsx", content)


def test_a_damaged_workbook_is_refused(read):
    assert "not a readable xlsx workbook" in read.refusal("cases.xlsx", saved(workbook(cases=ROWS))[:-200])


def with_shared_text(text, cells):
    """A workbook whose `cells` rows all show one text, which the file holds once."""
    rows = "".join(f'<row r="{n}"><c r="A{n}" t="s"><v>{min(n - 1, 1)}</v></c></row>' for n in range(1, cells + 2))
    parts = {
        "xl/sharedStrings.xml": f"<sst><si><t>question</t></si><si><t>{text}</t></si></sst>",
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
    }
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(saved(workbook(cases=[["question"]])))) as plain,
        zipfile.ZipFile(file, "w", 8) as book,
    ):
        for name in {*plain.namelist(), *parts}:
            book.writestr(name, parts.get(name) or plain.read(name))
    return file.getvalue()


def test_a_small_file_that_would_fill_memory_is_refused(read):
    assert [len(case["input"]) for case in read("cases.xlsx", with_shared_text("x" * 10**6, 2))] == [10**6] * 2
    assert "bytes once loaded. Save it as CSV" in read.refusal("cases.xlsx", with_shared_text("x" * 10**6, 1500))
    assert "a cell is longer than" in read.refusal("cases.xlsx", with_shared_text("x" * 20 * 10**6, 1))
