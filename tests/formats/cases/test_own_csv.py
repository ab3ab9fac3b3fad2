import csv
import io
import json
import re

from hypothesis import given
from hypothesis import strategies as st

from ax_evals.formats.cases import own_csv

TEXT = st.text("'=-+@\"\\,;\t\r\n\0 5é\ufeff[{", max_size=5) | st.sampled_from(["null", "true", "json_cells", "input"])
VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
LABEL = TEXT.filter(lambda text: text.strip() and "\0" not in text)
CASE = st.fixed_dictionaries(
    {
        "case_key": LABEL,
        "split": st.just("train"),
        "input": VALUE,
        "expected": VALUE,
        "tags": st.lists(LABEL, max_size=2, unique=True),
        "metadata": st.dictionaries(TEXT, VALUE, max_size=2),
    }
)


def download(*cases):
    text = io.StringIO()
    csv.writer(text).writerows(
        [own_csv.COLUMNS, *(own_csv.cells({"redacted_held_out": False} | case) for case in cases)]
    )
    return "\ufeff" + text.getvalue()


@given(st.lists(CASE, min_size=1, max_size=3, unique_by=lambda case: case["case_key"]))
def test_any_download_imports_as_the_same_cases_and_starts_no_formula(read, cases):
    found = [{"tags": []} | case for case in read("v1.csv", download(*cases))]
    assert json.dumps(found, sort_keys=True) == json.dumps(cases, sort_keys=True)
    cells = [cell for case in cases for cell in own_csv.cells(case)]
    assert [cell for cell in cells if re.match(r"\s*[-+=@]", cell) and not re.fullmatch(r"-[\d.e+-]+", cell)] == []


def test_the_headers_letter_case_does_not_matter(read):
    header, _, rows = download({"case_key": "k", "split": "train", "input": 5}).partition("\n")
    assert read("v1.csv", f"{header.upper().replace('_', ' ')}\n{rows}")[0]["input"] == 5


def test_a_redacted_row_stays_redacted(read):
    hidden = {"case_key": "-k", "split": "test", "tags": [], "redacted_held_out": True}
    assert read("v1.csv", download(hidden), split=None) == [{"case_key": "-k", "redacted_held_out": True}]


def test_a_row_added_in_a_spreadsheet_is_text(read):
    (case,) = read("v1.csv", download() + 'new,train,007,5,"a, b",,,\r\n')
    assert (case["input"], case["expected"], case["tags"], case["metadata"]) == ("007", "5", ["a", "b"], {})
    assert "take its name out of json_cells" in read.refusal("v1.csv", download() + "new,train,text now,5,,,,input\r\n")


def test_a_download_that_does_not_say_its_types_is_refused(read):
    text = "case_key,split,input,expected,tags,metadata,redacted_held_out\nk,train,'-5,5,[],{},false\n"
    assert "its numbers cannot be told from text" in read.refusal("v1.csv", text)
