import json
from collections import Counter

import pytest

from ax_evals.formats.keys import hashed_key

SECRET = "What is the launch code?"


def test_repeated_inputs_get_a_suffix_across_files(read):
    line = json.dumps({"input": SECRET}) + "\n"
    cases = read.files({"a.jsonl": line * 2, "b.jsonl": line}, split="test")
    assert [case["case_key"] for case in cases] == [hashed_key(SECRET) + suffix for suffix in ("", "-2", "-3")]


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        ({"question": SECRET}, {"key": "question"}),
        ({"question": "q", "answer": SECRET}, {"key": "answer"}),
        ({"a": SECRET, "b": "c"}, {"key": "a", "inputs": ["a", "b"]}),
        ({"id": SECRET, "question": SECRET}, {}),
    ],
)
def test_content_never_becomes_a_key(read, row, flags):
    assert read.rows(row, split="test", **flags)[0]["case_key"] == hashed_key(SECRET)


def test_an_id_that_equals_its_answer_by_chance_is_kept(read):
    assert read.rows({"id": 7, "question": "3+4", "answer": 7})[0]["case_key"] == "7"


@pytest.mark.parametrize("placed", [{"split": "test"}, {"split": None, "split_ratio": "100/0/0"}])
@pytest.mark.parametrize("flags", [{"tags": ["answer"], "expected": ["answer"]}, {"tags": ["Answer"]}])
def test_content_never_becomes_a_tag_of_a_case_that_may_be_hidden(read, placed, flags):
    row = {"question": "q", "answer": SECRET}
    message = read.row_refusal(row, **flags, **placed)
    assert "would show a test case's content" in message
    assert SECRET not in message
    [case] = read.rows(row, **flags)
    assert (case["tags"], case["expected"]) == ([SECRET], SECRET)


@pytest.mark.parametrize("cell", ["a, b", "a;b", "a | b", '["a", "b"]', "['a', 'b']", ["a", "b"]])
def test_a_tags_column_is_a_list(read, cell):
    assert read.rows({"input": "q", "tags": cell})[0]["tags"] == ["a", "b"]


def test_splits_have_their_usual_spellings(read):
    rows = [{"input": name, "split": name} for name in ("Train", "dev", " VAL ", "held-out")]
    assert [case["split"] for case in read.rows(*rows, split=None)] == ["train", "validation", "validation", "test"]
    assert read.rows({"input": "q", "set": "dev"}, split=None, split_column="Set")[0]["split"] == "validation"


def test_there_is_no_default_split(read):
    assert "lines 1-2: no split; give --split" in read.row_refusal({"input": "a"}, {"input": "b"}, split=None)


def test_a_flag_never_silently_overrides_the_files_split(read):
    row = {"input": "a", "split": "test"}
    assert "the file says test but --split says train" in read.row_refusal(row)
    assert read.rows(row, ignore=["split"])[0]["split"] == "train"
    assert read.rows(row, split=None, split_ratio="100/0/0", tags=["split"])[0]["split"] == "test"


def test_a_ratio_places_by_key_alone_and_only_if_new(read):
    def placed(numbers):
        cases = read.rows(*({"id": n, "input": "q"} for n in numbers), split=None, split_ratio="70/15/15")
        assert not any("split" in case for case in cases)
        return {case["case_key"]: case["split_if_new"] for case in cases}

    everything = placed(range(2000))
    assert placed(range(1999, 0, -7)).items() <= everything.items()
    assert Counter(everything.values()) == pytest.approx({"train": 1400, "validation": 300, "test": 300}, abs=50)


@pytest.mark.parametrize("ratio", ["80/20", "70/20/20", "a/b/c", "110/-5/-5", "nan/0/0"])
def test_a_bad_ratio_is_refused(read, ratio):
    assert "--split-ratio is train/validation/test" in read.row_refusal({"input": "a"}, split=None, split_ratio=ratio)


def test_other_columns_join_a_rows_own_metadata_and_nothing_is_lost(read):
    rows = [{"input": "a", "metadata": {"x": 1}, "y": 2}, {"input": "b", "metadata": {"y": 1}, "y": 2}]
    assert [case["metadata"] for case in read.rows(*rows)] == [{"x": 1, "y": 2}, {"metadata": {"y": 1}, "y": 2}]


def test_a_redacted_row_gives_way_to_the_real_one(read):
    redacted = "".join(json.dumps({"case_key": key, "split": "test", "redacted_held_out": True}) + "\n" for key in "ab")
    real = {"case_key": "a", "split": "test", "input": None, "expected": None, "metadata": {}}
    files = {"d.jsonl": redacted, "d.test.jsonl": json.dumps(real | {"redacted_held_out": False})}
    assert read.files(files) == [real, {"case_key": "b", "redacted_held_out": True}]


def test_a_redacted_row_is_known_in_a_spreadsheet(read):
    text = "Case_Key,Split,Input,Redacted_Held_Out\na,test,,TRUE\n"
    assert read("cases.csv", text, split=None) == [{"case_key": "a", "redacted_held_out": True}]


@pytest.mark.parametrize(
    ("key", "given"),
    [
        ("日本の首都はどこですか", "日本の首都はどこですか"),
        ("serendipity", "serendipity"),
        (SECRET, [{"role": "user", "content": SECRET}]),
        (SECRET[:15], SECRET),
        (f"1: {SECRET}", SECRET),
    ],
)
def test_an_id_that_quotes_its_case_is_hashed_and_counted(read, key, given):
    assert read.rows({"id": key, "input": given}, split="test")[0]["case_key"] == hashed_key(key)
    assert read.upload.reports[0].hashed_keys == 1


@pytest.mark.parametrize(("key", "given"), [("order-12345", "Where is order-12345?"), ("greeting", "Write a greeting")])
def test_an_id_that_its_case_only_mentions_is_kept(read, key, given):
    assert read.rows({"id": key, "input": given})[0]["case_key"] == key


def test_a_ratio_keeps_the_repeats_of_an_input_in_one_split(read):
    cases = read.rows(*[{"input": f"q{n % 20}"} for n in range(60)], split=None, split_ratio="40/30/30")
    assert len({(case["input"], case["split_if_new"]) for case in cases}) == 20
    assert len({case["split_if_new"] for case in cases}) == 3


def test_a_copy_of_the_answer_never_becomes_a_tag_of_a_test_case(read):
    row = {"question": "q", "answer": "Paris", "label": "Paris"}
    assert "would show a test case's content" in read.row_refusal(row, tags=["label"], split="test")
    assert read.rows(row, tags=["label"])[0]["tags"] == ["Paris"]
    assert read.rows(row | {"answer": "2", "label": "2"}, tags=["label"], split="test")[0]["tags"] == ["2"]
