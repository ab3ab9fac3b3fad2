import json
import subprocess

import pytest

from ax_evals.server.core.access import Scope
from tests.support.processes import AX
from tests.support.programs import program
from tests.support.tenants import HTTP, case

SPLITS = ("train", "validation", "test")
DOUBLING = [case(f"c{n:02}", SPLITS[n % 3], input=n, expected=2 * n) for n in range(30)]
AGENT = """
    import asyncio
    from ax_evals.runner import add_event, add_usage

    def double(n):
        add_event("tool_call", {"arguments": n}, name="add")
        for _ in range(2):
            add_usage(cost_usd=0.25, tokens={"input": 3, "details": {"cached": 1}, "tier": "x"})
        return n + n

    async def square(n):
        await asyncio.sleep(0)
        return n * n

    def used_a_tool(events):
        print("looking")
        return events[0]["name"] == "add"

    def near(output, expected):
        return {"score": abs(output - expected), "message": "distance"}

    def unknown(output, reference): ...
    def two(a, b): ...
"""
TASK = ("--task", "agent.py:double")
EXACT = ("--grader", "exact")


@pytest.fixture
def doubling(project):
    project.publish(DOUBLING)
    project.write("agent.py", AGENT)
    return project


def test_a_run_scores_train_and_validation_and_keeps_events_cost_and_tokens(doubling):
    run = doubling.run(*TASK, *EXACT, "--grader", "agent.py:used_a_tool", "--trials", 2, "--meta", "model=m")
    assert (run["status"], run["summary"]["all"]["results"]["passed"]) == ("completed", 40)
    assert run["metadata"]["model"] == "m"
    assert list(run["metadata"]["grader_fingerprints"]) == ["exact", "used_a_tool"]
    result = doubling.results(run)["c03"]
    assert (result["output"], result["cost_usd"], result["tokens"]) == (6, 0.5, {"input": 6, "details.cached": 2})
    assert [(event["type"], event["name"], event["data"]) for event in result["events"]] == [
        ("tool_call", "add", {"arguments": 3}),
        ("grader", "used_a_tool", {"stdout": "looking\n"}),
    ]


def test_the_report_gives_scores_failures_a_verdict_and_a_link(doubling):
    assert "no earlier run" in doubling.ax(*TASK, *EXACT, "--name", "good")
    doubling.ax(*TASK, *EXACT, "--limit", 4, "--name", "few")
    assert "no earlier run" in doubling.ax(*TASK, "--grader", "number", "--name", "graded-otherwise")
    printed = doubling.ax("--task", "agent.py:square", *EXACT)
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert any(line.startswith("train pass rate 10 10.0% 1.8% to 40.4%") for line in lines)
    assert "c03 3 6 9 exact" in lines
    assert any(line.startswith("Against good: regressed. Pass rate -95.0%") for line in lines)
    link = doubling.out.splitlines()[-1]
    assert link.endswith(doubling.runs()[0]["id"])
    assert HTTP.get(link).is_redirect  # to the sign-in page, where an unknown path is 404


def test_a_limit_takes_the_first_keys_of_the_chosen_splits(doubling):
    assert sorted(doubling.results(doubling.run(*TASK, *EXACT, "--limit", 3))) == ["c00", "c01", "c03"]


def test_the_pinned_version_is_scored_unless_another_is_named(doubling):
    doubling.ax("--dataset", doubling.api.ids["dataset_id"], program=(AX, "datasets", "pull"))
    doubling.api.call("dataset_cases_import", lines=[case("new", input=1, expected=2)])
    doubling.api.publish()
    assert doubling.run(*TASK, *EXACT)["version"] == 1
    assert doubling.run(*TASK, *EXACT, AX_AGENT="", AX_EVAL="")["version"] == 1
    assert doubling.run(*TASK, *EXACT, "--version", 2)["version"] == 2


def test_the_commit_the_branch_and_uncommitted_changes_are_recorded(doubling):
    def git(*words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        return subprocess.check_output([program("git"), *identity, *words], cwd=doubling.folder, text=True).strip()

    doubling.write("task.py", "from agent import double")
    git("init", "-qb", "work"), git("add", "."), git("commit", "-qm", "Start")
    for dirty in (False, False, True):
        if dirty:
            doubling.write("prompt.txt", "new")
        metadata = doubling.run("--task", "task.py:double", *EXACT, "--limit", 1)["metadata"]
        found = metadata["git_commit"], metadata["git_branch"], metadata["git_dirty"]
        assert found == (git("rev-parse", "HEAD"), "work", dirty)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (("--task", "missing.py:double", *EXACT), "There is no file missing.py"),
        (("--task", "agent.py:doubel", *EXACT), "agent.py has no doubel. It defines: double, square"),
        (("--task", "agent.py:two", *EXACT), "must take one argument"),
        (("--task", "broken.py:f", *EXACT), "No module named 'no_such_library'"),
        (("--task", "crashing.py:f", *EXACT), "exited with status 3"),
        ((*TASK, "--grader", "agent.py:unknown"), "cannot be given: reference"),
        ((*TASK, "--grader", "exakt"), "There is no grader 'exakt'"),
        (("--command", "no-such-program --flag", *EXACT), "no-such-program, was not found"),
        (("--command", "sh missing.sh", *EXACT), "There is no file missing.sh"),
        (EXACT, "Give one of --task"),
        ((*TASK, *EXACT, "--split", "test"), "To record one, add --reveal."),
        ((*TASK, *EXACT, "--reveal"), "Add --split test"),
        (("--task", "agent.py:doubel", *EXACT, "--split", "test", "--reveal"), "has no doubel"),
    ],
)
def test_a_mistake_creates_no_run_and_no_reveal(doubling, arguments, problem):
    doubling.write("broken.py", "import no_such_library")
    doubling.write("crashing.py", "import os; os._exit(3)")
    assert problem in doubling.ax(*arguments, status=2)
    assert doubling.runs() == doubling.api.rows("dataset_reveals") == []


@pytest.mark.parametrize(
    ("scopes", "lacking"), [((Scope.READ, Scope.RUNS), "heldout:reveal"), ((Scope.READ, Scope.REVEAL), "runs:write")]
)
def test_a_missing_scope_is_found_before_any_work(doubling, org, scopes, lacking):
    arguments = ("--command", "touch called", *EXACT, "--split", "test", "--reveal")
    assert lacking in doubling.ax(*arguments, status=2, AX_TOKEN=org.user(scopes=scopes).token)
    assert doubling.runs() == doubling.api.rows("dataset_reveals") == list(doubling.folder.glob("called")) == []


def test_a_worn_out_test_split_is_refused_before_any_work_or_reveal(doubling, org):
    doubling.ax(*TASK, *EXACT, "--split", "test", "--reveal")
    updated_at = doubling.api.record("dataset_get")["updated_at"]
    doubling.api.call("dataset_update", expected_updated_at=updated_at, values={"max_test_runs": 1})
    arguments = ("--command", "touch called", *EXACT, "--split", "test", "--reveal")
    assert "max_test_runs" in doubling.ax(*arguments, status=2, AX_TOKEN=org.user().token)
    assert len(doubling.runs()) == len(doubling.api.rows("dataset_reveals")) == 1
    assert not (doubling.folder / "called").exists()


def test_a_node_program_is_a_task(doubling):
    doubling.write(
        "agent.mjs",
        """
        import { readFileSync } from "node:fs";
        const n = JSON.parse(readFileSync(0, "utf8"));
        console.error("thinking");
        if (n === 4) throw new Error("four");
        console.log(n === 3 ? "two\\nlines\\n" : n * 2);
        """,
    )
    results = doubling.results(doubling.run("--command", f"{program('node')} agent.mjs", *EXACT, "--limit", 4))
    assert [results[key]["status"] for key in sorted(results)] == ["passed", "passed", "failed", "error"]
    assert (results["c01"]["output"], results["c03"]["output"]) == ("2", "two\nlines\n")
    assert [(event["type"], event["data"]) for event in results["c01"]["events"]] == [("stderr", "thinking\n")]
    assert results["c04"]["error"] == "The command exited with status 1."


def test_awkward_outputs_are_converted_or_become_errors_and_the_run_goes_on(project):
    project.publish(case(key, input=key) for key in ("numpy", "model", "cut", "big", "huge", "deep", "object", "exit"))
    project.write(
        "agent.py",
        """
        import functools, sys

        def task(kind):
            match kind:
                case "numpy": return __import__("numpy").arange(2)
                case "model": return __import__("pydantic").create_model("Reply", text=str)(text="hi")
                case "cut": return "smile \\ud83d"
                case "big": return "x" * 9 * 2**20
                case "huge": return "x" * 40 * 2**20
                case "deep": return functools.reduce(lambda inner, _: [inner], range(100), 0)
                case "object": return object()
                case "exit": sys.exit(0)
        """,
    )
    results = project.results(project.run("--task", "agent.py:task", *EXACT, "--concurrency", 2))
    assert {key: each["output"] for key, each in results.items() if each["status"] != "error"} == {
        "numpy": [0, 1],
        "model": {"text": "hi"},
        "cut": "smile \ufffd",
    }
    assert len(results) == 8


def test_a_regraded_run_asks_for_no_new_label(doubling):
    doubling.write(
        "judge.py",
        "from ax_evals.runner import add_event\ndef g(input):\n add_event('model', 'hm')\n return 1 / input > 0",
    )
    first = doubling.run(*TASK, "--grader", "judge.py:g", "--trials", 2)
    labels = [row | {"passed": True} for row in doubling.api.rows("eval_review_queue", run_id=first["id"])]
    doubling.api.call("eval_labels_record", run_id=first["id"], labels=labels)
    second = doubling.run("--regrade", first["name"], *EXACT)
    assert doubling.api.rows("eval_review_queue", run_id=second["id"]) == []
    before, after = (doubling.api.call("eval_agreement", run_id=run["id"])["agreement"] for run in (first, second))
    assert (before["both_passed"], after["both_passed"], after["sampled"]) == (19, 20, 20)


def test_only_the_regrading_of_a_branchs_latest_run_stays_on_that_branch(doubling):
    old, new = (doubling.run(*TASK, *EXACT, "--meta", "branch=main") for _ in range(2))
    branches = [doubling.run("--regrade", run["name"], *EXACT)["metadata"].get("branch") for run in (old, new, new)]
    assert branches == [None, "main", "main"]


def test_a_run_without_outputs_is_not_regraded(doubling):
    doubling.api.run([{"case_key": "c00", "status": "passed"}], name="bare")
    assert "stored no outputs" in doubling.ax("--regrade", "bare", *EXACT, status=2)


def test_regrading_calls_no_task_and_keeps_what_the_task_did(doubling):
    doubling.write(
        "more.py",
        "import agent\ndef task(n): return agent.double(n) if n != 1 else 1 / 0\ndef g(input): return 1 / input",
    )
    first = doubling.run("--task", "more.py:task", "--grader", "more.py:g", "--trials", 2, "--meta", "model=m")
    (doubling.folder / "more.py").unlink()
    second = doubling.run("--regrade", first["name"], *EXACT, "--grader", "gap=agent.py:near")
    assert (second["metadata"]["regraded_from"], second["metadata"]["model"]) == (first["id"], "m")
    assert list(second["metadata"]["grader_fingerprints"]) == ["exact", "gap"]
    assert {status: n for status, n in second["summary"]["all"]["results"].items() if n} == {"passed": 38, "error": 2}
    before, after = doubling.results(first), doubling.results(second)
    for key in before:
        for field in ("output", "latency_ms", "cost_usd", "tokens"):
            assert after[key][field] == before[key][field]
        assert after[key]["events"] == [event for event in before[key]["events"] if event["type"] != "grader"]
    assert (before["c00"]["status"], after["c00"]["scores"]) == ("error", {"exact": 1, "gap": 0})
    assert after["c01"]["error"] == "ZeroDivisionError: division by zero"


def test_replaying_gsm8k_gives_each_system_its_published_count(project, real_data):
    rows = [json.loads(line) for line in (real_data / "datasets/gsm8k_test.jsonl").read_text().splitlines()]
    version = project.publish(
        case(f"{n:04}", input=row["question"], expected=row["answer"]) for n, row in enumerate(rows)
    )
    project.write(
        "replay.py",
        f"""
        import json, pathlib
        lines = pathlib.Path({str(real_data / "runs/gsm8k_model_solutions.jsonl")!r}).read_text().splitlines()
        recorded = {{row["question"]: row for row in map(json.loads, lines)}}
        def task(question): return recorded[question]["175b_verification"]["solution"]
        """,
    )
    run = project.run("--task", "replay.py:task", "--grader", "number")
    assert run["summary"]["all"]["results"]["passed"] == 742
    lines = (real_data / "runs/gsm8k_model_solutions.jsonl").read_text().splitlines()
    recorded = {row["question"]: row for row in map(json.loads, lines)}
    for system, correct in (("6b_finetuning", 286), ("6b_verification", 515), ("175b_finetuning", 458)):
        run = version.evaluate(lambda question, system=system: recorded[question][system]["solution"], ["number"])
        assert run["summary"]["all"]["results"]["passed"] == correct


def test_the_test_split_has_its_own_verdict_only_beside_other_splits_of_this_run(doubling):
    everything = (*TASK, *EXACT, "--reveal", *(f"--split={each}" for each in SPLITS))
    doubling.ax(*everything, "--name", "whole")
    for arguments in ((*TASK, *EXACT), (*TASK, *EXACT, "--split", "test")):
        printed = doubling.ax(*arguments)
        assert "Against whole" in printed
        assert "test split alone" not in printed
    assert "On the test split alone" in doubling.ax(*everything)
