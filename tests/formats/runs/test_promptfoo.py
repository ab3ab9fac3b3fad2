import pytest

from ax_evals.formats.runs.read import read_log
from tests.support.logs import promptfoo_output, promptfoo_row, write_json, write_lines


@pytest.fixture
def read(tmp_path):
    return lambda *rows, **config: read_log(write_json(tmp_path / "out.json", promptfoo_output(list(rows), **config)))


def test_each_provider_and_prompt_is_a_run_and_repeats_are_trials(read):
    runs = read(
        *(
            promptfoo_row(test, {"question": "q"}, column=column, prompt=prompt, provider={"id": provider})
            for test in (1, 0)
            for column, (provider, prompt) in enumerate([("a", "terse"), ("a", "{{question}}?"), ("b", "terse")])
        ),
        prompts=[{"label": "terse", "raw": "{{question}}"}, "{{question}}?"],
    )
    assert [run.metadata["provider"] for run in runs] == ["a", "a", "b"]
    assert [runs[0].label, runs[2].label] == ["a-terse", "b-terse"]
    assert "question" not in runs[1].label
    assert [result["trial"] for _, result in runs[0].samples()] == [1, 2]


def test_the_same_variables_with_other_assertions_are_another_case(read):
    [run] = read(*(promptfoo_row(n, {"question": "q"}, [{"type": "contains", "value": n}]) for n in (0, 1)))
    assert len({case.identity for case, _ in run.samples()}) == 2


def test_a_failed_assertion_is_not_an_error(read):
    [run] = read(
        promptfoo_row(0, {"question": "a"}, success=False, error="Expected 4"),
        promptfoo_row(1, {"question": "b"}, success=False, error="timeout", failureReason=2, gradingResult=None),
    )
    found = [(result["status"], result.get("error"), result["scores"]) for _, result in run.samples()]
    assert found == [("failed", None, {"score": 0}), ("error", "timeout", {})]


@pytest.mark.parametrize(
    ("variables", "checks", "given", "expected"),
    [
        ({"question": "q", "Expected": 4}, [], {"question": "q"}, 4),
        ({"question": "q"}, [{"type": "equals", "value": "4"}], {"question": "q"}, "4"),
        ({"question": "q", "sum": 4}, [{"type": "equals", "value": "{{ sum }}"}], {"question": "q", "sum": 4}, 4),
        ({"question": "q"}, [{"type": "llm-rubric", "value": "is polite"}], {"question": "q"}, None),
    ],
)
def test_the_expected_answer(read, variables, checks, given, expected):
    [run] = read(promptfoo_row(0, variables, checks))
    [(case, _)] = run.samples()
    assert (case.input, case.expected) == (given, expected)


def test_only_names_that_no_case_made_become_graders(read):
    checks = [{"type": "contains", "metric": "tone"}, {"type": "equals", "metric": "is-{{question}}"}]
    [run] = read(
        *(
            promptfoo_row(n, {"question": word}, checks, namedScores={"tone": 1, f"is-{word}": 1, "length": 0.5})
            for n, word in enumerate(["Paris", "Rome"])
        )
    )
    (_, first), _ = run.samples()
    assert first["scores"] == {"score": 1, "tone": 1, "equals": 1, "length": 0.5}
    assert first["events"][-1] == {"type": "named_scores", "data": {"is-Paris": 1}}


def test_secrets_in_a_provider_url_are_left_out(read):
    [run] = read(promptfoo_row(0, {}, provider={"id": "https://me:hunter2@llm.example/v1?key=abc"}))
    assert run.metadata["provider"] == "https://llm.example/v1"


def test_jsonl_output_reads_like_json_output(tmp_path, read):
    rows = [promptfoo_row(n, {"question": n}) for n in range(2)]
    [from_lines], [from_json] = read_log(write_lines(tmp_path / "out.jsonl", rows)), read(*rows)
    assert list(from_lines.samples()) == list(from_json.samples())


@pytest.mark.parametrize(
    "template", ["Is {{answer}} right?", "{{- answer | trim }}", "{% for a in answer %}{% endfor %}"]
)
def test_labelling_a_prompt_changes_no_case(tmp_path, template):
    variables = {"answer": "Lima", "expected": "yes"}
    for label in (template, "judge"):
        output = promptfoo_output([promptfoo_row(0, variables, prompt=label)])
        output["results"]["prompts"] = [{"raw": template, "label": label}]
        [run] = read_log(write_json(tmp_path / "out.json", output))
        [(case, _)] = run.samples()
        assert (case.input, case.expected) == ({"answer": "Lima"}, "yes")


@pytest.mark.parametrize(
    ("rendered", "expected"), [("Lima is there. Is Lima right?", None), ("Lima is there.", "Lima")]
)
def test_without_the_template_the_rendered_prompt_says_what_was_given(tmp_path, rendered, expected):
    row = promptfoo_row(0, {"passage": "Lima is there.", "answer": "Lima"}) | {
        "prompt": {"raw": rendered, "label": "a"}
    }
    [run] = read_log(write_lines(tmp_path / "out.jsonl", [row]))
    assert next(run.samples())[0].expected == expected


def test_a_cached_reply_has_no_latency_but_its_first_calls(read):
    replies = [{}, {"cached": True}, {"cached": True, "latencyMs": 900}]
    [run] = read(*(promptfoo_row(n, {"question": n}, latencyMs=2, response=reply) for n, reply in enumerate(replies)))
    assert [result.get("latency_ms") for _, result in run.samples()] == [2, None, 900]


@pytest.mark.parametrize("bare", [True, False])
@pytest.mark.parametrize("version", [2, 3])
def test_a_bare_or_older_summary_reads_the_same(tmp_path, read, bare, version):
    rows = [
        promptfoo_row(test, {"question": test}, [{"type": "equals", "value": "4"}], bool(test), column)
        | {"provider": {"id": provider}}
        for test in range(2)
        for column, provider in enumerate("ab")
    ]
    wanted = [list(run.samples()) for run in read(*rows)]
    for row in rows if version == 2 else ():
        row["vars"] = row.pop("testCase")["vars"]
        del row["testIdx"], row["promptIdx"]
    summary = {"version": version, "results": rows}
    runs = read_log(write_json(tmp_path / "out.json", summary if bare else {"results": summary}))
    assert [list(run.samples()) for run in runs] == wanted


def test_a_cost_of_zero_is_an_unknown_price(read):
    [run] = read(*(promptfoo_row(n, {"question": n}, cost=cost) for n, cost in enumerate((0, 0.25))))
    assert [result.get("cost_usd") for _, result in run.samples()] == [None, 0.25]
