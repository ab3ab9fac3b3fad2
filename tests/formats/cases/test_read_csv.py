import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

CLEAN = 'id,question,answer,Topic\n007,"One, two\nthree",1.50,café\n8,"Say ""hi""; now",,x\n'
CASES = [
    {
        "case_key": "007",
        "input": "One, two\nthree",
        "expected": "1.50",
        "metadata": {"topic": "café"},
        "split": "train",
    },
    {"case_key": "8", "input": 'Say "hi"; now', "expected": "", "metadata": {"topic": "x"}, "split": "train"},
]
ROWS = list(csv.reader(io.StringIO(CLEAN)))


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


SAVED = {
    "clean": CLEAN,
    "semicolons": written(ROWS, delimiter=";"),
    "tabs": written(ROWS, delimiter="\t"),
    "bars": written(ROWS, delimiter="|"),
    "all quoted": written(ROWS, quoting=csv.QUOTE_ALL),
    "BOM": "\ufeff" + CLEAN,
    "CRLF, also inside cells": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "upper-case header": written([[name.upper() for name in ROWS[0]], *ROWS[1:]]),
    "padded header": written([[f"{name} " for name in ROWS[0]], *ROWS[1:]]),
    "spaces after commas": 'id, question, answer, topic\n007, "One, two\nthree", 1.50, café\n8, "Say ""hi""; now", , x',
    "empty rows": written([[], ROWS[0], ["", "", "", ""], ROWS[1], [" "], ROWS[2], [], []]),
    "title": '"Support" cases, March\n\n' + CLEAN,
    "title that is a column name": "Question,,,\n" + CLEAN,
    "title and semicolons": "Prompt\nby QA, 2026\n" + written(ROWS, delimiter=";"),
    "Excel's hint": "sep=;\n" + written(ROWS, delimiter=";"),
    "empty columns around": written([["", *row, "", ""] for row in ROWS]),
    "two files joined": written([*ROWS[:2], ROWS[0], ROWS[2]]),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_cases(read, form):
    assert read("cases.csv", SAVED[form]) == CASES


@pytest.mark.parametrize("encoding", ["cp1252"])
def test_another_encoding_is_named_as_the_cause_and_can_be_given(read, encoding):
    assert "not utf-8 text. Name its encoding with --encoding" in read.refusal("cases.csv", CLEAN.encode(encoding))
    assert read("cases.csv", CLEAN.encode(encoding), encoding=encoding) == CASES


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_excels_unicode_text_needs_no_flag(read, encoding):
    assert (
        read("cases.csv", CLEAN.encode(encoding))
        == read("cases.csv", CLEAN.encode(encoding), encoding=encoding)
        == CASES
    )
    (case,) = read(
        "cases.txt", "\ufeff質問\t答え\r\n一\t二\r\n".encode("utf-16-le"), inputs=["質問"], expected=["答え"]
    )
    assert (case["input"], case["expected"]) == ("一", "二")


def test_an_unknown_encoding_is_refused(read):
    assert "--encoding klingon is not known" in read.refusal("cases.csv", CLEAN, encoding="klingon")


def test_every_bad_row_is_reported_with_the_line_it_starts_on(read):
    text = 'Title\nid,question,answer\na,"two\nlines",1\nb,too,many,cells\nc,short\nd,,1\n,no key,1\na,again,1\n'
    assert [line.split(";")[0] for line in read.refusal("cases.csv", text).splitlines()] == [
        "cases.csv line 5: the row has a value beyond column 3",
        "cases.csv line 6: the row has 2 of the 3 columns",
        "cases.csv line 7: the input is empty",
        "cases.csv line 8: the key is empty",
        "cases.csv line 9: the key 'a' is also on cases.csv line 3",
        "5 rows are bad, so nothing was imported.",
    ]


def test_an_unclosed_quote_does_not_swallow_the_rows_below(read):
    assert "line 2: the quoting is broken" in read.refusal("cases.csv", 'question,answer\n"a,1\nb,2\n')


def test_a_tsv_without_quoting_keeps_its_quotation_marks(read):
    cases = read("cases.tsv", '"Hi" she said\t1\n"whole"\t2\n', columns=["question", "answer"])
    assert [case["input"] for case in cases] == ['"Hi" she said', '"whole"']


def test_a_file_without_a_header_asks_for_columns_and_quotes_no_case(read):
    message = read.refusal("cases.tsv", "A long question that must stay out of the log\t1\n")
    assert "--columns" in message
    assert "long question" not in message


def test_a_case_that_says_question_is_not_taken_for_the_header(read):
    text = "text,label\nHello,greeting\nWhy?,question\nBye,farewell\n"
    assert "(the columns seem to be 'text', 'label'). Name the input column" in read.refusal("cases.csv", text)
    assert len(read("cases.csv", text, inputs=["text"])) == 3


@pytest.mark.parametrize("text", ["Title\nquestion\na\nb\n", "Title\nby QA\nquestion,area\na,x\nb,y\n"])
def test_one_known_column_under_a_title_is_enough(read, text):
    assert [case["input"] for case in read("cases.csv", text)] == ["a", "b"]


def test_columns_that_share_a_name_are_refused(read):
    assert "more than one column is named 'note'" in read.refusal("cases.csv", "input,note,Note\na,b,c\n")


@pytest.mark.parametrize("text", ["", "\n\n", "id,input\n"])
def test_a_file_without_rows_is_refused(read, text):
    assert "holds no cases" in read.refusal("cases.csv", text)


cell = st.text(st.sampled_from('ab ,;|\t"\n\\é=0'), max_size=8)


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.lists(st.tuples(cell.filter(str.strip), cell), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_cells_come_back_exactly(read, rows, separator):
    cases = read("cases.csv", written([("question", "answer"), *rows], delimiter=separator))
    assert [(case["input"], case["expected"]) for case in cases] == rows


@pytest.mark.parametrize("name", ["", '""', "Unnamed: 0"])
def test_the_row_numbers_that_pandas_and_r_save_are_left_out(read, name):
    clean = read("cases.csv", "question,answer\na,1\nb,2\n")
    assert read("cases.csv", f"{name},question,answer\n0,a,1\n1,b,2\n") == clean


def test_an_unnamed_first_column_is_kept_if_it_is_asked_for_or_holds_text(read):
    assert read("cases.csv", ",question\n7,a\n", key="column 1")[0]["case_key"] == "7"
    assert read("cases.csv", ",question\nhard,a\n")[0]["metadata"] == {"column 1": "hard"}
