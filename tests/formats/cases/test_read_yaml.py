import pytest


def test_only_what_json_would_type_is_typed(read):
    text = "- id: 007\n  input: [no, 1:30, 2024-01-02, 0x1F, .nan, 1e999, '5', !!str 5, 5, -1.5, 1e3, True, ~]\n"
    [case] = read("cases.yaml", text)
    assert case["case_key"] == "007"
    assert repr(case["input"]) == repr(
        ["no", "1:30", "2024-01-02", "0x1F", ".nan", "1e999", "5", "5", 5, -1.5, 1000.0, True, None]
    )


def test_a_pydantic_evals_file_is_keyed_by_name(read):
    text = "cases:\n- name: First\n  inputs: {q: a}\n  expected_output: b\nevaluators:\n- Judge: kind\n- Exact\n"
    assert read("cases.yml", text) == [
        {"case_key": "First", "input": {"q": "a"}, "expected": "b", "metadata": {}, "split": "train"}
    ]


def test_anchors_and_merges_are_written_out(read):
    text = "base: &base {answer: x, level: 1}\ncases:\n- {<<: *base, input: a}\n- {input: b, level: 2, <<: *base}\n"
    assert [(case["expected"], case["metadata"]) for case in read("cases.yaml", text)] == [
        ("x", {"level": 1}),
        ("x", {"level": 2}),
    ]


def test_a_python_tag_builds_no_object(read):
    assert read("cases.yaml", "- input: !!python/object/apply:len [abc]\n")[0]["input"] == ["abc"]


LAUGHS = "a0: &a0 [ha, ha]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- input: a\n- answer: b\n", "line 2: no input column"),
        ("- input: a\n  input: b\n", "line 2: 'input' is given twice"),
        ("- input: a\n\t- b", "line 2: not valid YAML"),
        ("- &loop {input: *loop}", "an alias refers to no finished anchor"),
        ("- input: {{name}}", "quote a value that starts with {"),
        ("- input: \x07", "control character"),
        ("- input: " + "[" * 500 + "]" * 500, "nested too deeply"),
        (LAUGHS, "with its aliases written out"),
        ("# nothing\n", "holds no cases"),
    ],
    ids=range(9),
)
def test_a_broken_file_names_the_cause(read, text, cause):
    assert cause in read.refusal("cases.yaml", text)
