import math

import pytest

from ax_evals.formats.runs.read import read_log
from tests.support.logs import DEFLATE, ZSTANDARD, inspect_log, inspect_sample, write_inspect_archive, write_json


@pytest.fixture
def read(tmp_path):
    def read(*samples, **spec):
        [run] = read_log(write_json(tmp_path / "log.json", inspect_log(list(samples), **spec)))
        return list(run.samples())

    return read


@pytest.mark.parametrize("compression", [DEFLATE, ZSTANDARD])
def test_an_archive_reads_like_the_json_log_whatever_order_its_samples_finished_in(tmp_path, read, compression):
    samples = [inspect_sample(n, f"q{n}", epoch=epoch) for n in (2, 10) for epoch in (1, 2)]
    [run] = read_log(write_inspect_archive(tmp_path / "log.eval", inspect_log(samples[::-1]), compression))
    assert list(run.samples()) == read(*samples)
    assert [(case.key, result["trial"]) for case, result in run.samples()] == [("2", 1), ("2", 2), ("10", 1), ("10", 2)]


@pytest.mark.parametrize(
    ("logged", "header", "status"),
    [
        ("success", "header.json", "completed"),
        ("cancelled", "header.json", "cancelled"),
        ("error", "header.json", "failed"),
        ("started", "_journal/start.json", "failed"),
    ],
)
def test_only_a_successful_log_is_a_completed_run(tmp_path, logged, header, status):
    log = inspect_log([inspect_sample(1, "q")], logged)
    [run] = read_log(write_inspect_archive(tmp_path / "log.eval", log, header=header))
    assert run.status == status


@pytest.mark.parametrize(
    ("value", "status", "scores"),
    [
        ("C", "passed", {"match": 1}),
        ("P", "failed", {"match": 0.5}),
        ("N", "failed", {"match": 0}),
        (True, "passed", {"match": 1}),
        ("No", "failed", {"match": 0}),
        (0.4, "completed", {"match": 0.4}),
        (1.0, "completed", {"match": 1}),
        (math.nan, "completed", {}),
        ("polite", "completed", {}),
        ([1, 0], "completed", {}),
    ],
)
def test_score_values(read, value, status, scores):
    [(_, result)] = read(inspect_sample(1, "q", value=value))
    assert (result["status"], result["scores"]) == (status, scores)


def test_a_number_is_a_verdict_where_the_task_takes_its_accuracy(read):
    scorers = [{"name": "match", "metrics": [{"name": "inspect_ai/accuracy"}]}]
    samples = read(inspect_sample(1, "a", value=1), inspect_sample(2, "b", value=0), scorers=scorers)
    assert [result["status"] for _, result in samples] == ["passed", "failed"]


def test_only_declared_parts_of_a_score_name_graders(read):
    scorers = [{"name": "match", "metrics": {"style": [{"name": "inspect_ai/mean"}]}}]
    [(_, result)] = read(inspect_sample(1, "q", value={"style": 0.25, "says Paris": 1}), scorers=scorers)
    assert result["scores"] == {"match.style": 0.25}
    assert [assertion["grader"] for assertion in result["assertions"]] == ["match.style", "match"]
    assert result["assertions"][1]["actual"] == {"style": 0.25, "says Paris": 1}


def test_a_sample_that_raised_is_an_error(read):
    [(_, result)] = read(inspect_sample(1, "q", scores={}, output={"choices": []}, error={"message": "boom"}))
    assert (result["status"], result["error"]) == ("error", "boom")


def test_the_transcript_holds_each_turn_once_with_attachments_filled_in(read):
    pool = [
        {"role": "user", "content": "attachment://abc"},
        {"role": "assistant", "content": ""},
        {"role": "tool", "content": "3", "tool_call_id": "t1"},
    ]

    def model(sent, reply):
        output = {"choices": [{"message": {"role": "assistant", "content": reply}}]}
        return {"event": "model", "model": "m", "input": [], "input_refs": [[0, sent]], "output": output}

    tool = {"event": "tool", "id": "t1", "function": "add", "arguments": {"x": 1}, "result": "3"}
    events = [{"event": "span_begin"}, model(1, ""), tool, model(3, [{"type": "text", "text": "It is 3"}])]
    sample = inspect_sample(1, "q", events=events, events_data={"messages": pool}, attachments={"abc": "1 + 2?"})
    [(_, result)] = read(sample)
    assert result["events"] == [
        {"type": "message", "name": "user", "data": {"role": "user", "content": "1 + 2?"}},
        {"type": "model", "name": "m", "data": {"output": ""}},
        {"type": "tool_call", "name": "add", "data": {"id": "t1", "arguments": {"x": 1}, "result": "3"}},
        {"type": "model", "name": "m", "data": {"output": "It is 3"}},
    ]


@pytest.mark.parametrize(
    "scoring",
    [
        [{"event": "step", "action": "begin", "type": "scorer", "name": "judge"}],
        [
            {"event": "span_begin", "id": "outer", "type": "scorer", "name": "judge"},
            {"event": "span_begin", "id": "grading", "parent_id": "outer"},
        ],
    ],
)
def test_a_model_graders_turns_are_marked(read, scoring):
    def model(prompt, span):
        return {"event": "model", "model": "m", "input": [{"role": "user", "content": prompt}], "span_id": span}

    [(_, result)] = read(inspect_sample(1, "q", events=[model("q", "solving"), *scoring, model("Right?", "grading")]))
    assert [event["data"].get("grader") for event in result["events"]] == [None, None, "judge", "judge"]


@pytest.mark.parametrize(
    ("id", "key"),
    [("geo-7", "geo-7"), (7, "7"), ("Paris", None), ("Capital of France?", None), ("geo: Capital of France?", None)],
)
def test_an_id_made_from_the_case_is_not_used_as_its_key(read, id, key):
    [(case, _)] = read(inspect_sample(id, "Capital of France?", "Paris"))
    assert case.key == key


GROUPED = {
    "name": "inspect_ai/grouped",
    "options": {"metric": {"type": "metric", "name": "accuracy"}, "group_key": "g"},
}


@pytest.mark.parametrize("metric", [{"name": "inspect_ai/accuracy"}, GROUPED])
def test_a_boolean_that_is_only_averaged_fails_no_sample(read, metric):
    scorers = [{"name": "match", "metrics": [metric]}, {"name": "refused", "metrics": [{"name": "inspect_ai/mean"}]}]
    scored = [{"match": {"value": value}, "refused": {"value": False}} for value in (1.0, 0.0)]
    samples = read(*(inspect_sample(n, "q", scores=scores) for n, scores in enumerate(scored)), scorers=scorers)
    assert [(result["status"], result["scores"]["refused"]) for _, result in samples] == [("passed", 0), ("failed", 0)]


def test_an_invalidated_sample_is_skipped_and_unscored(read):
    [(_, result)] = read(inspect_sample(1, "q", invalidation={"reason": "the sandbox was down"}))
    assert (result["status"], result["scores"]) == ("skipped", {})
    assert result["events"][-1] == {"type": "invalidation", "data": {"reason": "the sandbox was down"}}
