"""An organization leaves whole, and comes into another server the same."""

import json
from pathlib import Path

import pytest

from ax_evals.client import Run
from ax_evals.errors import Unavailable
from tests.guarantees.test_real_data import events_of, read_lines
from tests.support.cli import Ax
from tests.support.logs import ax_at, name_as_before
from tests.support.processes import Server
from tests.support.tenants import Org, case
from tests.support.world import EVERY_SCOPE, World, marked_places

CASES = [case("a", expected=1), case("b", "validation", tags=["x"]), case("c", "test", input="secret")]
EVIDENCE = {
    "scores": {"exact": 0.1},
    "output": {"text": "line\u2028two\x00", "big": 2**70},
    "latency_ms": 1.5,
    "tokens": {"input": 3},
    "assertions": [{"grader": "exact", "passed": False, "message": "no"}],
    "events": [{"type": "message", "name": "user", "data": "hi", "timestamp": "2026-01-02T03:04:05Z"}],
}
RESULTS = [
    {
        "case_key": key,
        "trial": trial,
        "status": "passed" if trial == 1 else "failed",
        **EVIDENCE,
        "output": [key, trial],
    }
    for key in "abc"
    for trial in (1, 2)
]
RESULTS[0] |= EVIDENCE


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def admin_of(server):
    return Org.create(server).user("admin", EVERY_SCOPE)


def ax_for(api):
    return Ax(AX_URL=api.url, AX_TOKEN=api.token)


def exported(api, folder):
    """All that an export holds, but for what names its server, its people and when they acted."""
    ax_for(api)("export", folder, "--reveal")
    local = {"id", "agent_id", "eval_id", "dataset_id", "created_at", "updated_at", "created_by", "created_by_name"}
    local |= {"published_by", "author", "reveals", "reveal_count", "revealed", "draft_revision"}

    def portable(value):
        if isinstance(value, dict) and "sha256" in value:
            return portable(read_lines(Path(folder, value["path"])))
        if isinstance(value, dict):
            return {name: portable(item) for name, item in value.items() if name not in local}
        return [portable(item) for item in value] if isinstance(value, list) else value

    return portable(json.loads(Path(folder, "export.json").read_bytes())["agents"])


@pytest.fixture
def source(server):
    """Two versions and a registered one, an edited draft, every kind of run, and labels with a history."""
    org = Org.create(server)
    api = org.user("admin", EVERY_SCOPE).with_dataset(CASES, publish=True)
    api.run(RESULTS, name="first", metadata={"branch": "main"})
    api.run(RESULTS, name="../same outputs", finish="failed")
    for label in ({"passed": True}, {"withdrawn": True}, {"passed": False, "category": "tone", "comment": "Rude"}):
        api.call("eval_labels_record", run_id="first", labels=[{"case_key": "a", **label}])
    edits = [case("a", "test", expected=2), case("b", "validation", active=False), case("d")]
    api.call("dataset_cases_upsert", cases=edits, overwrite=True, allow_split_change=True)
    api.call("dataset_publish", values={"version": 3, "notes": "Harder"})
    api.call("dataset_version_register", values={"version": 2})
    api.run([{"case_key": "old", "status": "passed", "split": "test"}], 2, name="historic")
    blind = org.user(scopes=("evals:read", "runs:write")).at(**api.ids)
    blind.run([{"case_key": "d", "status": "passed"}], 3, name="blind")
    api.run([{"case_key": "d", "status": "error", "error": "Boom"}], 3, name="open", finish=None)
    api.call("dataset_cases_upsert", cases=[case("e")])
    for kind, values in (
        ("dataset", {"metadata": {"team": "a"}, "max_test_runs": 1, "archived": True}),
        ("eval", {"graders": [{"name": "exact", "higher_is_better": False}]}),
    ):
        api.call(f"{kind}_update", expected_updated_at=api.record(f"{kind}_get")["updated_at"], values=values)
    return api


def test_a_copy_holds_all_that_the_organization_did(source, server):
    before, target = exported(source, "out"), admin_of(server)
    assert ax_for(target)("import", "out").out == "Imported: 1 dataset, 3 versions, 5 runs, 15 results.\n"
    assert exported(target, "back") == before
    runs = before[0]["evals"][0]["datasets"][0]["runs"]
    assert [label["passed"] for label in runs[1]["results"][0]["labels"]] == [False, None, True]
    assert [run["record"]["trusted"] for run in runs] == [True, True, True, False, True]
    assert (Path("out").stat().st_mode & 0o777, Path("out/.gitignore").read_text()) == (0o700, "*\n")
    assert "max_test_runs_changed" in {row["action"] for row in read_lines(Path("out/audit.jsonl"))}

    assert "there already" in ax_for(target)("import", "out").err
    assert exported(target, "again") == before


def test_an_interrupted_import_resumes(source, server, monkeypatch):
    before, target, finish = exported(source, "out"), admin_of(server), Run.finish

    def fail_at_the_second(run, *arguments, **options):
        if run.info["name"] != "first":
            raise Unavailable("The server went away.")
        return finish(run, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "finish", fail_at_the_second)
        ax_for(target)("import", "out", status=2)
    ax_for(target)("import", "out")
    assert exported(target, "back") == before


def test_erased_cases_stay_erased_and_keep_their_scores(server):
    api = admin_of(server).with_dataset(CASES, publish=True)
    api.run(RESULTS)
    api.call("dataset_cases_erase", case_keys=["a"], reason="Asked for")
    before, target = exported(api, "out"), admin_of(server)
    assert "new hashes: 1" in ax_for(target)("import", "out").err
    old, new = (side[0]["evals"][0]["datasets"][0] for side in (before, exported(target, "back")))
    assert (new["draft"], new["runs"][0]["results"]) == (old["draft"], old["runs"][0]["results"])
    assert new["runs"][0]["record"]["summary"] == old["runs"][0]["record"]["summary"]
    assert new["versions"][0]["cases"][0]["erased"]


def test_what_cannot_come_in_whole_is_refused_before_anything_is_written(source, server):
    target = admin_of(server)
    ax_for(source)("export", "redacted")
    assert "--reveal" in ax_for(target)("import", "redacted", status=2).err
    assert "not empty" in ax_for(source)("export", "redacted", "--reveal", status=2).err
    assert source.rows("dataset_reveals") == []
    assert "export.json" in ax_for(target)("import", ".", status=2).err

    exported(source, "out")
    blind = Org.create(server).user(scopes=("evals:read", "datasets:write", "runs:write"))
    assert "heldout:reveal" in ax_for(blind)("import", "out", status=2).err
    assert "heldout:reveal" in ax_for(blind)("export", "mine", "--reveal", status=2).err
    assert blind.rows("agent_list") == []

    other = admin_of(server)
    (agent,) = json.loads(Path("out/export.json").read_bytes())["agents"]
    other.call("agent_create", values={"name": agent["record"]["name"]})
    other = other.at(agent_id=agent["record"]["name"], eval_id=agent["evals"][0]["record"]["name"])
    other.call("eval_create", values={"name": other.ids["eval_id"]})
    other.call("dataset_create", values={"name": agent["evals"][0]["datasets"][0]["record"]["name"]})
    assert "other versions" in ax_for(other)("import", "out", status=2).err

    with next(Path("out").rglob("1.jsonl")).open("a") as file:
        file.write("\n")
    assert "has changed" in ax_for(target)("import", "out", status=1).err
    assert target.rows("agent_list") == []


def test_an_export_holds_nothing_hidden_and_nothing_of_another_organization(server):
    world, neighbour = World(server), World(server)
    done = ax_for(world.user("admin"))("export", "out")
    text = "".join(file.read_text() for file in Path("out").rglob("*") if file.is_file())
    assert "Redacted" in done.err
    assert world.tag in text
    assert (marked_places(text), neighbour.tag in text) == (set(), False)
    ax_for(world.user("admin"))("export", "revealed", "--reveal")
    assert marked_places("".join(file.read_text() for file in Path("revealed").rglob("*.jsonl")))


def test_an_exported_run_is_imported_to_the_same_summary(server):
    api = admin_of(server).with_dataset(CASES, publish=True)
    summary, ax = api.run(RESULTS, name="first")["summary"], ax_at(api)
    api.call("eval_labels_record", run_id="first", labels=[{"case_key": "a", "passed": True}])
    where = ("--dataset", api.ids["dataset_id"], "--json")

    done = ax("runs", "export", "first")
    assert "Redacted 2 hidden test results" in done.err
    hidden = {"case_key": "c", "trial": 2, "split": "test", "redacted_held_out": True}
    assert json.loads(done.out.split("\n")[-2]) == hidden
    Path("redacted.jsonl").write_text(done.out)
    done = ax("runs", "import", "redacted.jsonl", *where)
    assert "redacted test results (2)" in done.err
    assert done.json[0]["summary"]["train"] == summary["train"]

    api.call("dataset_reveal", version=1)
    Path("whole.jsonl").write_text(ax("runs", "export", "first").out)
    (run,) = ax("runs", "import", "whole.jsonl", *where).json
    assert run["summary"] == summary
    assert ax("runs", "export", run["id"]).out == Path("whole.jsonl").read_text()


def test_a_run_of_many_chunks_comes_whole_and_in_order(api):
    api = api.with_dataset([case("a:1"), case("b")], publish=True)
    sent = [
        {"case_key": key, "trial": trial, "status": "passed", "output": "x" * 400_000}
        for key in ("a:1", "b")
        for trial in range(1, 7)
    ]
    run_id = api.run(sent)["id"]
    places = [(row["case_key"], row["trial"]) for row in api.call("eval_results_export", run_id=run_id)]
    assert places == [(row["case_key"], row["trial"]) for row in sent]
    assert len(api.call("eval_results_export", run_id=run_id, one_chunk=True)) == 6
    assert len(api.call("eval_results_export", run_id=run_id, after="4:a:1")) == 8


def test_gsm8k_and_tau_bench_move_to_a_new_server(server, real_data, tmp_path):
    admin, splits = admin_of(server), ("train", "validation", "test")
    solved = read_lines(real_data / "runs/gsm8k_model_solutions.jsonl")
    cases = [
        case(str(number), splits[number % 3], input=row["question"], expected=row["answer"])
        for number, row in enumerate(read_lines(real_data / "datasets/gsm8k_test.jsonl"))
    ]
    gsm8k = admin.with_dataset(cases, publish=True).revealing()
    answers = [row["175b_verification"] for row in solved]
    run = gsm8k.run(
        [
            {
                "case_key": str(number),
                "status": "passed" if each["is_correct"] else "failed",
                "output": each["solution"],
            }
            for number, each in enumerate(answers)
        ]
    )
    labels = [{"case_key": str(number), "passed": each["is_correct"]} for number, each in enumerate(answers[:60])]
    gsm8k.call("eval_labels_record", run_id=run["id"], labels=labels)

    trials = json.loads((real_data / "runs/tau_bench_gpt4o_airline.json").read_bytes())
    tasks = {str(trial["task_id"]): trial["info"]["task"] for trial in trials}
    admin.with_dataset([case(key, "test", input=task) for key, task in tasks.items()], publish=True).run(
        [
            {
                "case_key": str(trial["task_id"]),
                "trial": trial["trial"] + 1,
                "status": "passed" if trial["reward"] == 1 else "failed",
                "events": list(events_of(trial["traj"])),
            }
            for trial in trials
        ]
    )

    before = exported(admin, "out")
    with Server() as new_server:
        target = admin_of(new_server)
        assert "Add --reveal" in ax_for(target)("import", "out", status=2).err
        ax_for(target)("import", "out", "--reveal")
        after = exported(target, "back")
    assert after == before
    math, airline = (agent["evals"][0]["datasets"][0]["runs"][0] for agent in after)
    assert math["record"]["summary"]["all"]["results"]["passed"] == 742
    assert sum("labels" in row for row in math["results"]) == 60
    assert sum(event["type"] == "tool_call" for row in airline["results"] for event in row["events"]) == 1164


def moved(api, server):
    """The only dataset of an organization, as it is exported before and after a move."""
    before, target = exported(api, "out"), admin_of(server)
    ax_for(target)("import", "out", "--reveal")
    return (side[0]["evals"][0]["datasets"][0] for side in (before, exported(target, "back")))


def without_digests(version):
    return [{name: value for name, value in row.items() if name != "body_digest"} for row in version["cases"]]


def test_a_case_with_a_history_stays_erased_in_all_of_it(server):
    api = admin_of(server).with_dataset(CASES, publish=True)
    for edit in (case("a", tags=["new"]), case("a", "test", expected=3)):
        api.call("dataset_cases_upsert", cases=[edit], overwrite=True, allow_split_change=True)
        api.publish()
    api.call("dataset_cases_erase", case_keys=["a", "c"], reason="Asked for")
    api.call("dataset_cases_upsert", cases=[case("c", "test", input="new")], overwrite=True)
    api.publish()
    api.run(RESULTS, 4)
    old, new = moved(api, server)
    assert list(map(without_digests, new["versions"])) == list(map(without_digests, old["versions"]))
    assert (new["draft"], new["runs"][0]["results"]) == (old["draft"], old["runs"][0]["results"])


def test_runs_from_before_and_after_an_erasure_keep_their_scores(server):
    api = admin_of(server).with_dataset([*CASES, case("d", "test")], publish=True)
    api.run([{"case_key": key, "status": "passed", "output": key} for key in "bcd"])
    api.call("dataset_cases_erase", case_keys=["a", "c"], reason="Asked for")
    api.run([{"case_key": key, "status": "passed", "output": key} for key in "bd"])
    old, new = ([(run["record"]["summary"], run["results"]) for run in side["runs"]] for side in moved(api, server))
    old[0][0]["all"]["missing"] -= 1  # In the copy, "a" is erased before any run begins.
    assert new == old


def test_resuming_does_not_repeat_labels(source, server, monkeypatch):
    before, target = exported(source, "out"), admin_of(server)

    def fail(*arguments, **options):
        raise Unavailable("The server went away.")

    with monkeypatch.context() as patch:
        patch.setattr(Run, "finish", fail)
        ax_for(target)("import", "out", status=2)
    ax_for(target)("import", "out")
    assert exported(target, "back") == before


def beside(api, server):
    """An admin of another organization, at an agent and an eval with the same names."""
    agent, eval = (api.record(f"{kind}_get")["name"] for kind in ("agent", "eval"))
    other = admin_of(server).at(agent_id=agent, eval_id=eval)
    other.call("agent_create", values={"name": agent})
    other.call("eval_create", values={"name": eval})
    return other


def test_a_run_name_that_is_taken_is_refused_before_anything_is_written(server):
    api = admin_of(server).with_dataset(CASES, publish=True)
    api.run(RESULTS, name="first")
    exported(api, "out")
    other = beside(api, server).with_dataset(CASES, publish=True)
    other.run(RESULTS, name="first")
    assert "has a run named first already" in ax_for(other)("import", "out", status=2).err
    assert len(other.rows("dataset_list")) == 1


def test_an_eval_that_is_there_must_read_the_graders_in_the_same_way(source, server):
    exported(source, "out")
    other = beside(source, server)
    assert "exact" in ax_for(other)("import", "out", status=2).err
    assert other.rows("dataset_list") == []
    values = {"graders": source.record("eval_get")["graders"]}
    other.call("eval_update", expected_updated_at=other.record("eval_get")["updated_at"], values=values)
    ax_for(other)("import", "out")


def test_a_dataset_that_is_left_alone_is_not_counted_and_its_missing_runs_are_told(server):
    api, target = admin_of(server).with_dataset(CASES, publish=True), admin_of(server)
    exported(api, "early")
    ax_for(target)("import", "early")
    api.run(RESULTS)
    exported(api, "late")
    done = ax_for(target)("import", "late")
    assert done.out == "Imported: 0 datasets, 0 versions, 0 runs, 0 results.\n"
    assert "Its draft and runs were not imported" in done.err


def test_a_run_that_was_named_latest_comes_in_under_another_name(server):
    api = admin_of(server).with_dataset(CASES, publish=True)
    run = api.run(RESULTS)
    name_as_before(server, run, "latest")
    _, after = moved(api, server)
    (copy,) = (each["record"] for each in after["runs"])
    assert (copy["name"], copy["summary"]) == (f"{run['id'][:8]}-latest", run["summary"])
