"""Files as other eval tools and data sets write them."""

import json

import pytest

USER, ASSISTANT = {"role": "user", "content": "3+4?"}, {"role": "assistant", "content": "7"}
CALLS_A_TOOL = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}


def content(cases):
    return [(case["input"], case["expected"], case["metadata"]) for case in cases]


@pytest.mark.parametrize(
    ("row", "wanted"),
    [
        ({"question": "q", "answer": "said", "ground_truth": "true"}, ("q", "true", {"answer": "said"})),
        ({"question": "q", "answer": "said", "ground_truths": ["true"]}, ("q", ["true"], {"answer": "said"})),
        ({"user_input": "q", "response": "said", "reference": "true"}, ("q", "true", {"response": "said"})),
        ({"input": "q", "expected": "true", "reference": "p. 4"}, ("q", "true", {"reference": "p. 4"})),
        ({"input": "q", "user_input": "other"}, ("q", None, {"user_input": "other"})),
        ({"inputs": {"q": 1}, "outputs": {"a": 2}, "metadata": {"m": 3}}, ({"q": 1}, {"a": 2}, {"m": 3})),
        ({"input": "q", "outputs": "said"}, ("q", None, {"outputs": "said"})),
        (
            {"input": "q", "expected": "true", "output": "said", "_xact_id": "1"},
            ("q", "true", {"output": "said", "_xact_id": "1"}),
        ),
        ({"messages": [USER, ASSISTANT]}, ([USER], "7", {})),
        ({"messages": [USER, ASSISTANT, USER, CALLS_A_TOOL]}, ([USER, ASSISTANT, USER], CALLS_A_TOOL, {})),
        ({"messages": [USER]}, ([USER], None, {})),
        ({"input": [USER, ASSISTANT], "ideal": "goes on"}, ([USER, ASSISTANT], "goes on", {})),
        ({"case_key": "k", "input": [USER, ASSISTANT]}, ([USER, ASSISTANT], None, {})),
        (
            {"conversations": [{"from": "human", "value": "q"}, {"from": "gpt", "value": "a"}]},
            ([{"from": "human", "value": "q"}], "a", {}),
        ),
        ({"question": "q", "choices": ["x", "y"], "answer": 1}, ({"question": "q", "choices": ["x", "y"]}, 1, {})),
        ({"question": "q", "a": 1, "answer": 1}, ("q", 1, {"a": 1})),
    ],
)
def test_a_row_is_read_as_its_tool_means_it(read, row, wanted):
    assert content(read.rows(row)) == [wanted]


def test_a_named_conversation_loses_its_answer_too(read):
    assert content(read.rows({"turns": [USER, ASSISTANT]}, inputs=["turns"])) == [([USER], "7", {})]


def test_an_answer_beside_a_reference_could_be_either(read):
    assert "Choose with --expected" in read.row_refusal({"question": "q", "answer": "a", "reference": "b"})


def test_a_count_of_tokens_is_neither_input_nor_answer(read):
    counts = {"input_tokens": 3, "output_tokens": 4}
    assert "name it with --input" in read.row_refusal({"query": "q", **counts})
    assert content(read.rows({"input_text": "q", "output_text": "a", **counts})) == [("q", "a", counts)]


def test_an_archived_langfuse_item_is_inactive(read):
    rows = [
        {"id": status, "status": status, "input": "q", "expectedOutput": "a", "datasetName": "d"}
        for status in ("ACTIVE", "ARCHIVED")
    ]
    assert [(case["expected"], case.get("active", True)) for case in read.rows(*rows)] == [("a", True), ("a", False)]
    assert read.rows({"input": "q", "status": "open"})[0]["metadata"] == {"status": "open"}


@pytest.mark.parametrize("header", ["input_question,input_topic,output_answer", "Input Question,INPUT_TOPIC,outputs.a"])
def test_a_column_for_each_field_of_inputs_and_outputs(read, header):
    cases = read("cases.csv", f"{header}\nq,t,a\n")
    assert content(cases) == [({"question": "q", "topic": "t"}, "a", {})]


@pytest.mark.parametrize(
    "header",
    [
        "question,A,B,answer",
        "Question,a,b,Answer",
        "question,Option A,option_b,answer",
        "question,choiceA,choiceB,answer",
    ],
)
def test_choices_in_columns_are_part_of_the_input(read, header):
    assert content(read("cases.csv", f"{header}\nq,x,y,A\n")) == [({"question": "q", "A": "x", "B": "y"}, "A", {})]


def test_a_named_input_is_taken_at_its_word(read):
    assert content(read("cases.csv", "question,A,B\nq,x,y\n", inputs=["question"])) == [
        ("q", None, {"a": "x", "b": "y"})
    ]


@pytest.mark.parametrize("cell", ["icontains: x", "similar(0.8):x", "is-json", "not-contains:x", "file://check.py"])
def test_an_assertion_is_not_taken_for_an_answer(read, cell):
    text = f"question,__expected\nq,{cell}\n"
    assert "holds promptfoo's assertions" in read.refusal("cases.csv", text)
    assert read("cases.csv", text, expected=["__expected"])[0]["expected"] == cell


def test_a_bare_expected_value_is_an_answer_and_numbered_assertions_are_not(read):
    assert read("cases.csv", "question,__expected\nq,Quito\n")[0]["expected"] == "Quito"
    assert "'__expected1', '__expected2' holds" in read.refusal(
        "cases.csv", "question,__expected1,__expected2\nq,a,b\n"
    )


@pytest.mark.parametrize("cell", ["['a b' 'c,d']", "['a b', 'c,d']", "['a b'\n 'c,d']", "[a b, 'c,d']"])
def test_tags_as_numpy_and_pandas_print_them(read, cell):
    assert read("cases.csv", f'question,tags\nq,"{cell}"\n')[0]["tags"] == ["a b", "c,d"]


ARTICLE = {
    "title": "T",
    "parts": [{"text": "x", "asked": [{"id": "q1", "question": "a"}, {"id": "q2", "question": "b", "title": "own"}]}],
}


@pytest.mark.parametrize(
    ("name", "text", "path"),
    [
        ("one-line.json", json.dumps({"version": 1, "data": [ARTICLE]}), "data.parts.asked"),
        ("indented.json", json.dumps({"other": [1], "data": [ARTICLE], "version": 1}, indent=1), "data.parts.asked"),
        ("as.yaml", json.dumps({"data": [ARTICLE]}), "data.parts.asked"),
        ("list.json", json.dumps([ARTICLE]), "parts.asked"),
        ("lines.jsonl", json.dumps(ARTICLE), "parts.asked"),
    ],
)
def test_nested_rows_inherit_their_parents_fields(read, name, text, path):
    assert content(read(name, text, rows=path, inputs=["question", "text"])) == [
        ({"question": "a", "text": "x"}, None, {"title": "T"}),
        ({"question": "b", "text": "x"}, None, {"title": "own"}),
    ]


def test_a_missing_or_wrong_path_is_explained(read):
    text = json.dumps({"data": [ARTICLE]})
    assert "the path to nested rows with --rows" in read.refusal("nested.json", text)
    assert "must start with one of its lists: 'data'" in read.refusal("nested.json", text, rows="parts")
    assert "no list 'part' for --rows; the fields are 'title', 'parts'" in read.refusal(
        "nested.json", text, rows="data.part"
    )


@pytest.fixture
def misread(read, real_data):
    """The files that an earlier release got wrong."""
    return lambda name, how=read, **options: how(name, (real_data.parent / "faults" / name).read_bytes(), **options)


def test_the_files_that_were_misread(read, misread):
    assert misread("ragas-answer-is-model-output.csv")[0]["expected"] == "Canberra"
    assert misread("langsmith-inputs-outputs.jsonl")[0]["expected"] == {"answer": "4"}
    for options in ({}, {"inputs": ["messages"]}):
        assert content(misread("chat-answer-in-input.jsonl", **options)) == [
            ([{"role": "user", "content": "2+2?"}], "4", {})
        ]
    assert misread("choices-in-columns.csv")[0]["input"] == {"question": "Which is a planet?", "A": "Mars", "B": "Sun"}
    assert "assertions" in misread("promptfoo-expected-prefix.csv", read.refusal)
    assert misread("numpy-style-tags.csv")[0]["tags"] == ["math", "easy"]
    (case,) = misread(
        "squad-nested.json", rows="data.paragraphs.qas", inputs=["question", "context"], expected=["answers"]
    )
    assert (case["input"]["context"], case["expected"][0]["text"]) == ("Lima is in Peru.", "Peru")
