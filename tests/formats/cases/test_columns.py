import pytest


@pytest.mark.parametrize(
    "names",
    [("id", "input", "expected"), ("Task ID", "PROMPT", "Ideal"), ("taskId", "inputs", "Expected Output")],
)
def test_usual_names_are_known_however_they_are_typed(read, names):
    assert read.rows(dict(zip(names, "abc", strict=True))) == [
        {"case_key": "a", "input": "b", "expected": "c", "metadata": {}, "split": "train"}
    ]


@pytest.mark.parametrize(
    ("other", "flag"), [("prompt", "--input"), ("target", "--expected"), ("task_id", "--key"), ("Question", "--input")]
)
def test_two_fitting_columns_ask_for_a_flag(read, other, flag):
    assert f"Choose with {flag}." in read.row_refusal({"id": "a", "question": "b", "answer": "c", other: "d"})


def test_flags_choose_and_the_rest_is_metadata(read):
    row = {"n": 1, "Question": "q", "prompt": "p", "gold": "g", "Area": "x, y", "junk": 0, "answer": "a"}
    flags = {"key": "N", "inputs": ["question", "prompt"], "expected": ["gold"], "tags": ["area"], "ignore": ["JUNK"]}
    assert read.rows(row, **flags) == [
        {
            "case_key": "1",
            "input": {"question": "q", "prompt": "p"},
            "expected": "g",
            "metadata": {"answer": "a"},
            "tags": ["x, y"],
            "split": "train",
        }
    ]


@pytest.mark.parametrize(
    "flag", [{"key": "x"}, {"inputs": ["x"]}, {"expected": ["x"]}, {"tags": ["x"]}, {"ignore": ["x"]}]
)
def test_a_misspelt_column_is_refused(read, flag):
    assert "column 'x'" in read.row_refusal({"input": "a"}, **flag)


def test_a_name_column_is_no_key_outside_pydantic_evals(read):
    [case] = read.rows({"name": "A patient", "question": "q"})
    assert case["metadata"] == {"name": "A patient"}


def test_the_report_says_which_mapping_was_used(read):
    read.rows({"Prompt": "a", "ideal": "b", "Split": "training", "note": 1}, {"Prompt": "b"})
    [report] = read.upload.reports
    assert report.columns == {
        "key": [],
        "input": ["Prompt"],
        "expected": ["ideal"],
        "split": ["Split"],
        "tags": [],
        "metadata": ["note"],
    }
    assert (report.rows, report.hashed_keys, report.without_expected) == (2, 2, 1)
