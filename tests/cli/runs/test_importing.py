import json
from unittest import mock

import pytest

from ax_evals.client import run as client_run
from ax_evals.errors import Unavailable
from tests.support.logs import (
    ax_at,
    inspect_log,
    inspect_sample,
    promptfoo_output,
    promptfoo_row,
    write_inspect_archive,
    write_json,
    write_lines,
)
from tests.support.paired import results
from tests.support.tenants import BLIND_SCOPES, case

CREATE = ("--dataset", "own", "--create-dataset", "--split")


def importer(api):
    def run(*arguments, status=0):
        return ax_at(api)("runs", "import", *arguments, "--dataset", api.ids["dataset_id"], status=status)

    return run


def test_cases_match_by_key_else_by_input_and_differences_are_named(api, tmp_path):
    api = api.with_dataset([case("a"), case("b"), case("c", "test"), case("unrun")], publish=True)
    samples = [
        inspect_sample("a", "question a", "answer a"),
        inspect_sample(2, "question b", "another answer", value="I"),
        inspect_sample("c", "question c", "answer c"),
    ]
    outcome = importer(api)(write_inspect_archive(tmp_path / "log.eval", inspect_log(samples)), "--meta", "pr=1=2")
    assert "1 case whose expected answer differs from version 1's: b." in outcome.err
    assert "1 hidden test case matched by key alone" in outcome.err
    assert "2 passed, 1 failed, 1 missing" in outcome.out
    assert api.rows("dataset_reveals") == []
    assert [(row["case_key"], row["status"]) for row in api.revealing().rows("eval_results")] == [
        ("a", "passed"),
        ("b", "failed"),
        ("c", "passed"),
    ]
    [run] = api.rows("eval_runs", metadata={"pr": "1=2", "model": "mockllm/model"})
    assert (run["started_at"], run["finished_at"]) == ("2025-03-01T15:00:00.000000Z", "2025-03-01T15:01:00.000000Z")


def test_an_unmatched_case_is_named_and_stops_every_file_unless_skipped(api, tmp_path):
    api = api.with_dataset([case("k00"), case("secret", "test")], publish=True)
    good = write_lines(tmp_path / "good", results("p"))
    bad = write_lines(tmp_path / "bad", [row | {"input": "question secret"} for row in results("fp")])
    refused = importer(api)(good, bad, status=2).err
    assert "no match for 1 of 2 cases, so nothing was imported: k01." in refused
    assert "hidden test cases (1) match by key alone" in refused
    assert api.rows("eval_runs") == []
    [run] = importer(api)(bad, "--skip-unmatched", "--json").json
    assert (run["import"]["unmatched"], run["summary"]["all"]["results"]) == (["k01"], {"failed": 1})


def test_importing_twice_makes_no_second_run_even_after_a_publish(api, tmp_path):
    api = api.with_dataset([case("k00")], publish=True)
    log = write_lines(tmp_path / "log", results("p"))
    importer(api)(log, write_lines(tmp_path / "copy", results("p")))
    api.publish()
    assert "already imported against version 1" in importer(api)(log).err
    assert len(api.rows("eval_runs")) == 1
    importer(api)(log, "--version", 2)
    importer(api)(log, "--meta", "branch=other")
    assert [run["version"] for run in api.rows("eval_runs")] == [2, 2, 1]


@pytest.mark.parametrize("arguments", [(), ("--create-dataset", "--split", "train")])
def test_an_interrupted_import_resumes(api, tmp_path, arguments):
    api = api.with_dataset([case(f"k{n:02}", expected=None) for n in range(5)], publish=True)
    log = write_lines(tmp_path / "log", [row | {"input": f"question {row['case_key']}"} for row in results("ppfpp")])
    add = client_run.Run.add

    def add_but_the_last(run, result):
        if result["case_key"] == "k04":
            raise Unavailable("The connection was lost.")
        add(run, result)

    with mock.patch.object(client_run.Run, "add", add_but_the_last):
        importer(api)(log, *arguments, status=2)
    [run] = api.rows("eval_runs", status="running")
    assert len(api.rows("eval_results", run_id=run["id"])) == 4

    assert "resuming" in importer(api)(log, *arguments).err
    [resumed] = api.rows("eval_runs")
    assert (resumed["id"], resumed["summary"]["all"]["results"]) == (run["id"], {"passed": 4, "failed": 1})


def test_a_result_that_the_server_refuses_leaves_no_run(api, tmp_path):
    api = api.with_dataset([case("k00")], publish=True)
    log = write_lines(tmp_path / "log", [results("p")[0] | {"events": [{"type": "note", "data": "x" * 2**23}]}])
    assert "AX_MAX_RESULT_BYTES" in importer(api)(log, status=2).err
    assert api.rows("eval_runs") == []
    assert "1 passed" in importer(api)(log, "--no-events").out


def test_a_misspelt_dataset_creates_nothing(api, tmp_path):
    api = api.with_dataset()
    ax, log = ax_at(api), write_lines(tmp_path / "log", results("p"))
    assert "NotFound" in ax("runs", "import", log, "--dataset", "own", status=2).err
    assert "needs --split" in ax("runs", "import", log, *CREATE[:-1], status=2).err
    assert "has no input" in ax("runs", "import", log, *CREATE, "test", status=2).err
    assert len(api.rows("dataset_list")) == 1


def test_create_dataset_publishes_only_when_the_cases_are_new(api, tmp_path):
    ax = ax_at(api.with_dataset())

    def imported(target, value, *arguments, status=0):
        log = write_json(tmp_path / "log", inspect_log([inspect_sample(1, "q", target, value)]))
        return ax("runs", "import", log, *CREATE, "test", "--json", *arguments, status=status)

    assert [imported("a", value).json[0]["version"] for value in "CI"] == [1, 1]
    assert "add --overwrite" in imported("b", "C", status=2).err
    assert imported("b", "C", "--overwrite").json[0]["version"] == 2
    assert imported("a", "C").json[0]["import"]["already_imported"]


def test_results_of_a_version_without_a_snapshot_state_their_split(api, tmp_path):
    api = api.with_dataset()
    api.call("dataset_version_register", values={"version": 1})
    first, second = results("pf")
    importer(api)(write_lines(tmp_path / "log", [first | {"split": "train"}, second]))
    assert [row["split"] for row in api.rows("eval_results")] == ["train", "test"]


def marked_inspect_log(path):
    samples = [
        inspect_sample(f"MARK question {n}", f"MARK question {n}", "MARK", {f"MARK{n}": 1}, metadata={"MARK": "MARK"})
        for n in range(2)
    ]
    return write_json(path, inspect_log(samples, task_args={"a": "MARK"}, metadata={"a": "MARK"}, tags=["MARK"]))


def marked_promptfoo_output(path):
    checks = [{"type": "equals", "value": "MARK"}, {"type": "contains", "value": "MARK", "metric": "{{question}}"}]
    rows = [
        promptfoo_row(n, {"question": f"MARK{n}"}, checks, False, column, f"MARK {column}", namedScores={f"MARK{n}": 0})
        for n in range(2)
        for column in range(2)
    ]
    for row in rows:
        row["testCase"] |= {"description": "MARK", "metadata": {"id": row["testCase"]["vars"]["question"]}}
    return write_json(path, promptfoo_output(rows, description="MARK", tags={"a": "MARK"}, tests=[rows[0]["testCase"]]))


def marked_junit_report(path):
    path.write_text(
        '<testsuite name="s"><properties><property name="a" value="MARK"/></properties>'
        '<testcase classname="m" name="test[MARK]"><failure type="MARK" message="MARK">MARK</failure></testcase>'
        '<testcase classname="MARK is asked" name="says MARK"><error message="MARK"/></testcase></testsuite>'
    )
    return path


def marked_result_lines(path):
    return write_lines(path, [{"case_key": "MARK", "input": "MARK", "status": "failed", "output": "MARK"}])


@pytest.mark.parametrize(
    "write", [marked_inspect_log, marked_promptfoo_output, marked_junit_report, marked_result_lines]
)
def test_no_test_content_reaches_a_key_tag_grader_or_metadata(api, tmp_path, write):
    api = api.with_dataset().at(dataset_id="own")
    log = write(tmp_path / "log")
    created = ax_at(api)("runs", "import", log, *CREATE, "test", "--json")
    again = importer(api)(log, "--name", "matched-while-hidden", "--json")
    seen = [created.out, created.err, again.out, again.err, api.rows("dataset_cases"), api.rows("dataset_versions")]
    for run in api.rows("eval_runs"):
        seen += [api.rows("eval_results", run_id=run["id"]), api.call("eval_failures", run_id=run["id"])]
    assert "MARK" not in json.dumps(seen)
    api.call("dataset_reveal", version=1)
    assert "MARK" in json.dumps(api.rows("dataset_version_cases", version=1))


@pytest.mark.parametrize(
    ("file", "status", "counts", "grader", "mean", "stderr"),
    [
        (
            "inspect/theory_of_mind_gpt4o_mini.eval",
            "completed",
            {"passed": 83, "failed": 17},
            "model_graded_fact",
            0.83,
            0.0377525,
        ),
        ("inspect/popularity_2epochs.eval", "completed", {"passed": 3, "failed": 1}, "match", 0.75, 0.25),
        ("inspect/popularity_cancelled.json", "cancelled", {"passed": 2, "failed": 1}, "match", 2 / 3, 1 / 3),
        ("inspect/popularity_unscored.eval", "completed", {"completed": 10}, None, None, None),
        ("inspect/zstd_retry_mock.eval", "completed", {"completed": 1}, None, None, None),
        ("inspect/arithmetic_with_tool.json", "completed", {"passed": 2}, "match", 1, 0),
        ("junit/pytest_fail.xml", "completed", {"passed": 3, "failed": 1, "skipped": 1}, None, None, None),
    ],
)
def test_public_logs_give_their_own_scores(api, real_data, file, status, counts, grader, mean, stderr):
    api = api.with_dataset().at(dataset_id="own")
    [run] = ax_at(api)("runs", "import", real_data / "runs" / file, *CREATE, "train", "--json").json
    summary = run["summary"]["all"]
    assert (run["status"], summary["results"], summary["missing"]) == (status, counts, 0)
    scores = {name: (score["mean"], score["stderr"]) for name, score in summary["graders"].items()}
    assert scores == ({grader: pytest.approx((mean, stderr), abs=1e-6)} if grader else {})
    first = api.rows("eval_results", run_id=run["id"])[0]
    detail = json.dumps(api.call("eval_result_detail", run_id=run["id"], case_key=first["case_key"]))
    assert "attachment://" not in detail
    assert ('"tool_call"' in detail) == ("tool" in file)


@pytest.mark.parametrize(
    ("file", "runs", "cases", "passed", "failed"),
    [("llmmath_50models_v3.json", 50, 7, 170, 180), ("simple_cli_v3.json", 2, 4, 8, 0)],
)
def test_public_promptfoo_output(api, real_data, file, runs, cases, passed, failed):
    path = real_data / "runs/promptfoo" / file
    api = api.with_dataset()
    imported = ax_at(api)("runs", "import", path, *CREATE, "test", "--name", "x", "--json").json
    places = [row["rank"] for row in api.rows("eval_leaderboard")]
    assert (len(places), places.count(1)) == (runs, min(runs, 5))
    summaries = [run["summary"]["all"] for run in imported]
    assert [summary["cases"] for summary in summaries] == [cases] * runs
    totals = [sum(summary["results"].get(status, 0) for summary in summaries) for status in ("passed", "failed")]
    assert totals == [passed, failed]


@pytest.mark.parametrize("split", ["train", "test"])
def test_a_public_log_against_its_dataset_file(api, real_data, split):
    api = api.with_dataset()
    file = real_data / "datasets/inspect_theory_of_mind.jsonl"
    ax_at(api)("datasets", "import", file, "--dataset", api.ids["dataset_id"], "--split", split, "--publish")
    [run] = importer(api)(real_data / "runs/inspect/theory_of_mind_gpt4o_mini.eval", "--json").json
    assert run["summary"]["all"]["results"] == {"passed": 83, "failed": 17}
    if split == "test":
        assert (run["import"]["unchecked"], run["import"]["expected_differs"]) == (100, [])
        return
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    inputs = {row["case_key"]: row["input"] for row in api.rows("dataset_cases")}
    assert [inputs[key] for key in run["import"]["expected_differs"]] == [rows[n - 1]["input"] for n in (51, 53, 54)]


def test_an_interrupted_import_can_be_finished_with_other_flags(api, tmp_path):
    api = api.with_dataset([case("k00"), case("k01")], publish=True)
    log = write_lines(tmp_path / "log", [row | {"events": [{"type": "note"}]} for row in results("pf")])
    with mock.patch.object(client_run.Run, "finish", side_effect=Unavailable("The connection was lost.")):
        importer(api)(log, status=2)
    importer(api)(log, "--no-events")
    [run] = api.rows("eval_runs")
    assert run["summary"]["all"]["results"] == {"passed": 1, "failed": 1}


def test_runs_of_several_files_are_named_after_them(api, tmp_path):
    api = api.with_dataset([case("k00")], publish=True)
    logs = [write_lines(tmp_path / f"{name}.jsonl", results(name[0])) for name in ("patched", "first")]
    assert [run["name"] for run in importer(api)(*logs, "--name", "x", "--json").json] == ["x-patched", "x-first"]


def test_results_find_a_hidden_case_whose_id_was_hashed(api, tmp_path):
    api = api.with_dataset()
    cases = write_lines(tmp_path / "cases.jsonl", [{"id": "serendipity", "input": "serendipity", "split": "test"}])
    ax_at(api)("datasets", "import", cases, "--dataset", api.ids["dataset_id"], "--publish")
    log = write_lines(tmp_path / "log", [{"case_key": "serendipity", "status": "passed"}])
    assert "1 passed" in importer(api)(log).out


def test_an_id_that_equals_its_answer_by_chance_stays_the_key(api, tmp_path):
    api = api.with_dataset().at(dataset_id="own")
    log = write_lines(tmp_path / "log", [{"case_key": "7", "input": "3+4", "expected": "7", "status": "passed"}])
    ax_at(api)("runs", "import", log, *CREATE, "test")
    assert [row["case_key"] for row in api.rows("dataset_cases")] == ["7"]


@pytest.mark.parametrize(
    "write", [marked_inspect_log, marked_promptfoo_output, marked_junit_report, marked_result_lines]
)
def test_an_unmatched_case_is_not_named_by_its_content(api, tmp_path, write):
    refused = importer(api.with_dataset([case("other")], publish=True))(write(tmp_path / "log"), status=2).err
    assert "no match" in refused
    assert "MARK" not in refused.replace(str(tmp_path), "")


def test_the_pinned_version_is_used_unless_another_is_named(api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api = api.with_dataset([case("a")], publish=True)
    ax_at(api)("datasets", "pull", "--dataset", api.ids["dataset_id"])
    api.call("dataset_cases_import", lines=[case("b")])
    api.publish()
    log = write_lines(tmp_path / "results.jsonl", [{"case_key": "a", "status": "passed"}])
    pinned = importer(api)(log, "--json")
    assert pinned.json[0]["version"] == 1
    assert "Using version 1, which ax.lock pins. The latest is 2." in pinned.err
    assert importer(api)(log, "--json", "--version", 2).json[0]["version"] == 2

    unpinned = api.with_dataset([case("a")], publish=True)
    unpinned.publish()
    assert importer(unpinned)(log, "--json").json[0]["version"] == 2


def test_a_figure_that_differs_from_the_logs_is_explained_and_the_scorer_can_be_chosen(api, tmp_path):
    api = api.with_dataset([case(key) for key in "abcd"], publish=True)
    scored = [{"match": {"value": "C"}, "polite": {"value": value}} for value in (0, 0, 1)]
    samples = [inspect_sample(key, f"question {key}", None, scores=s) for key, s in zip("abc", scored, strict=True)]
    samples.append(inspect_sample("d", "question d", None, scores={}, error={"message": "boom"}))
    figures = [
        {"name": "match", "metrics": {"accuracy": {"name": "accuracy", "value": 1.0}}},
        {"name": "polite", "metrics": {"mean": {"name": "mean", "value": 1 / 3}}},
    ]
    log = write_json(tmp_path / "log.json", inspect_log(samples) | {"results": {"scores": figures}})
    outcome = importer(api)(log, "--json")
    [difference] = outcome.json[0]["import"]["differences"]
    assert difference in outcome.err
    assert difference == (
        "the pass rate is 0.7500, but the log's accuracy of match is 1.0000: "
        "samples with an error (1) count as failures here."
    )
    assert "is 0.2500, but the log's mean of polite is 0.3333" in importer(api)(log, "--scorer", "polite").err
    assert "no scorer 'rude'. It has: match, polite." in importer(api)(log, "--scorer", "rude", status=2).err
    assert len(api.rows("eval_runs")) == 2


def test_jests_tests_inside_describe_find_their_cases(api, tmp_path):
    api = api.with_dataset([case("k1"), case("k2", "test")], publish=True)
    tests = "".join(f'<testcase classname="refunds {key}" name="refunds {key}"/>' for key in ("k1", "k2"))
    (tmp_path / "junit.xml").write_text(f'<testsuites><testsuite name="refunds">{tests}</testsuite></testsuites>')
    assert importer(api)(tmp_path / "junit.xml", "--json").json[0]["summary"]["all"]["results"] == {"passed": 2}


@pytest.mark.parametrize(
    ("file", "cases", "pass_rate", "graders"),
    [
        ("pytest-reruns.xml", 2, 0.5, {}),
        ("node-test-runner.xml", 4, 0.5, {}),
        ("jest-same-title-two-files.xml", 2, 0.5, {}),
        ("promptfoo-bare-summary.json", 2, 0.5, {"score": 0.5}),
        ("results-sheet.csv", 2, 0.5, {"accuracy": 0.5}),
        ("nan-score.jsonl", 1, 1, {"exact": 1}),
    ],
)
def test_logs_that_are_easily_misread(api, real_data, file, cases, pass_rate, graders):
    path = real_data.with_name("faults") / file
    if not path.exists():
        pytest.skip("There is no folder named faults beside AX_TEST_DATA")
    api = api.with_dataset([case("k0"), case("k1")], publish=True)
    has_keys = path.suffix in (".csv", ".jsonl")
    [run] = (
        importer(api)(path, "--json") if has_keys else ax_at(api)("runs", "import", path, *CREATE, "train", "--json")
    ).json
    summary = run["summary"]["all"]
    assert (summary["cases"], sum(summary["results"].values()), summary["pass_rate"]["mean"]) == (
        cases,
        cases,
        pass_rate,
    )
    assert {name: score["mean"] for name, score in summary["graders"].items()} == graders


@pytest.mark.parametrize("bad", [None, 1500])
def test_a_log_of_many_batches_is_stored_whole_or_not_at_all(api, tmp_path, bad):
    api = api.with_dataset([case("k")], publish=True)
    rows = [{"case_key": "k", "trial": n, "status": "passed", "tokens": -(n == bad)} for n in range(1, 3501)]
    outcome = importer(api)(write_lines(tmp_path / "log", rows), status=2 if bad else 0)
    assert [run["summary"]["all"]["results"] for run in api.rows("eval_runs")] == ([] if bad else [{"passed": 3500}])
    assert len(outcome.err.splitlines()) == bool(bad)


def test_a_blind_credential_with_test_results_is_refused_before_a_run_is_created(api, org, tmp_path):
    api = api.with_dataset([case("a"), case("t", "test")], publish=True)
    blind = importer(org.user(scopes=BLIND_SCOPES).at(**api.ids))
    lines = [{"case_key": key, "status": "passed"} for key in "at"]
    assert "heldout:reveal" in blind(write_lines(tmp_path / "both.jsonl", lines), status=2).err
    assert api.rows("eval_runs") == []
    assert "1 passed" in blind(write_lines(tmp_path / "train.jsonl", lines[:1])).out


def test_a_regrading_of_an_imported_run_is_not_taken_for_the_import(api, tmp_path):
    api = api.with_dataset([case("a")], publish=True)
    log = write_lines(tmp_path / "log.jsonl", [{"case_key": "a", "status": "passed", "output": "no"}])
    [first] = json.loads(importer(api)(log, "--json").out)
    ax_at(api)("run", "--regrade", first["id"], "--grader", "exact")
    [again] = json.loads(importer(api)(log, "--json").out)
    assert again["id"] == first["id"]
