import gzip
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

ROWS = [{"id": "a", "input": {"z": 2**70, "a": 1.0}, "ideal": False}, {"id": 7, "input": "\0\u2028", "ideal": 0}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)

SAVED = [
    ("cases.jsonl", LINES),
    ("cases.json", LINES),
    ("cases", LINES),
    ("cases.jsonl.gz", gzip.compress(LINES.encode())),
    ("cases.jsonl", gzip.compress(LINES.encode())),
    ("CASES.JSONL", "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n\ufeff", 1)),
    ("cases.json", json.dumps(ROWS)),
    ("cases.jsonl", json.dumps(ROWS, indent=2)),
    ("cases.json", json.dumps({"prompt": "Be brief", "graders": [{"name": "x"}], "examples": ROWS, "n": 2})),
    ("cases.json", json.dumps({"authors": ["x"], "none": [], "data": ROWS}, indent=1)),
]


@pytest.mark.parametrize(("name", "content"), SAVED, ids=range(len(SAVED)))
def test_every_form_gives_the_values_as_written(read, name, content):
    cases = [(case["case_key"], case["input"], case["expected"]) for case in read(name, content)]
    assert repr(cases) == repr([("a", {"z": 2**70, "a": 1.0}, False), ("7", "\0\u2028", 0)])


def test_one_line_with_a_chat_input_is_one_case(read):
    chat = [{"role": "user", "content": "hi"}]
    assert [case["input"] for case in read("cases.json", json.dumps({"input": chat}))] == [chat]


def test_every_bad_line_is_reported(read):
    text = '{"input": "a"\n{"input": NaN}\n\n[1]\n{"input": "\\ud800"}\n{"x": 1}\n{"input": "good"}\n{"input": null}\n'
    assert read.refusal("cases.jsonl", text).splitlines() == [
        "cases.jsonl line 1: not valid JSON: Expecting ',' delimiter at character 15",
        "cases.jsonl line 2: not valid JSON: NaN is not a JSON number; write null or a string",
        "cases.jsonl line 4: a case must be an object with named fields",
        "cases.jsonl line 5: not valid JSON: it holds half of a surrogate pair, which is not Unicode text",
        "cases.jsonl line 6: no input column among 'x'; name it with --input",
        "cases.jsonl line 8: the input is null",
        "6 rows are bad, so nothing was imported.",
    ]


def test_rows_of_a_document_have_line_numbers(read):
    text = json.dumps({"cases": [{"input": "a"}, {"other": "b"}, {"input": float("inf")}]}, indent=1)
    assert [line.split(":")[0] for line in read.refusal("cases.json", text).splitlines()[:-1]] == [
        "cases.json line 6",
        "cases.json line 9",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"input": "a"},\n{"input": "b"}', "line 2: not valid JSON: the file ends too early"),
        ('[{"input": "a"}]\n[{"input": "b"}]', "line 2: not valid JSON: more follows the end"),
        ('{"train": [{"input": "a"}], "test": [{"input": "b"}]}', "both 'train' and 'test' hold cases"),
        ('{\n"rows": [{"text": "a"}]}', "none of the lists 'rows' has objects with input"),
        ('{"rows": [{"text": "a"}, {"input": "b"}]}', "1 of the first rows are unreadable or have no input"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_broken_document_names_the_cause(read, text, cause):
    assert cause in read.refusal("cases.json", text)


def test_an_endless_line_is_refused(read):
    bomb = gzip.compress(b'{"input": "a"}\n{"input": "' + b"a" * 17 * 2**20, compresslevel=1)
    assert "line 2: the row is longer than" in read.refusal("cases.jsonl.gz", bomb)


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6)


@settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.lists(values, min_size=1, max_size=4), st.integers(1, 9), st.sampled_from([None, 1]))
def test_a_document_is_read_the_same_wherever_the_window_ends(read, monkeypatch, answers, window, indent):
    monkeypatch.setattr("ax_evals.formats.json_scanner._READ_AHEAD", window)
    document = {"scale": 1.25e30, "cases": [{"input": "q", "expected": answer} for answer in answers], "n": 1234}
    assert repr([case["expected"] for case in read("cases.json", json.dumps(document, indent=indent))]) == repr(answers)


@pytest.mark.parametrize(
    "table",
    [
        '{"question":{"0":"a","1":"b"},"answer":{"0":1,"1":2}}',
        '{"question":{"0":"a","1":"b"}}',
        '{"question":["a","b"],"answer":[1,2]}',
    ],
)
def test_a_table_saved_by_column_is_not_taken_for_one_case(read, table):
    assert 'orient="records"' in read.refusal("cases.json", table)
    assert len(read("cases.jsonl", table)) == 1
