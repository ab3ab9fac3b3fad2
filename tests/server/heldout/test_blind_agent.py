"""The ways in which an agent could raise its test score without improving. Each fails, and says what to do instead."""

import pytest

from tests.support.logs import ax_at, write_lines
from tests.support.tenants import BLIND_SCOPES, case

KEYS = [f"t{number}" for number in range(8)]
MAIN = {"branch": "main"}


@pytest.fixture
def ci(api):
    """A two-choice set, on which CI has scored an agent that always answers A."""
    answers = dict(zip(KEYS, "ABBABAAB", strict=True))
    api = api.with_dataset([case("open"), *(case(key, "test", expected=answers[key]) for key in KEYS)], publish=True)
    results = [
        {"case_key": key, "status": "passed" if answer == "A" else "failed", "scores": {"exact": int(answer == "A")}}
        for key, answer in answers.items()
    ]
    api.run([{"case_key": "open", "status": "failed"}, *results], name="ci", metadata=MAIN)
    return api


@pytest.fixture
def blind(org, ci):
    return org.user(scopes=BLIND_SCOPES).at(**ci.ids)


def assert_says_who_can(refused, action):
    assert str(refused).startswith("PermissionDenied: ")
    assert [
        words for words in (action, "heldout:reveal", "ask a person", "`ax login`") if words not in str(refused)
    ] == []


def update(api, subject, method="record", **values):
    seen = api.record(f"{subject}_get")["updated_at"]
    return getattr(api, method)(f"{subject}_update", expected_updated_at=seen, values=values)


def edit(api, key, **values):
    (row,) = api.rows("dataset_cases", case_key=key, include_inactive=True)
    api.call("dataset_case_update", id=row["id"], expected_updated_at=row["updated_at"], values=values)


def test_the_answers_cannot_be_read_from_the_statuses(blind):
    tools = blind.over_mcp()
    assert tools.rows("eval_results", split="test", fields=["status"]) == [
        {"case_key": key, "trial": 1, "redacted_held_out": True} for key in KEYS
    ]
    assert tools.call("eval_results", split="test", status="passed") == {"rows": [], "nextPageToken": "", "held_out": 8}
    hidden = tools.record("eval_result_get", run_id="ci", case_key="t0")
    assert hidden.keys() == {"run_id", "dataset_id", "case_key", "trial", "split", "redacted_held_out"}
    assert "train or validation" in tools.refusal("eval_result_detail", run_id="ci", case_key="t0").message
    assert tools.record("eval_run_get", run_id="ci")["summary"]["test"]["results"] == {"passed": 4, "failed": 4}


def test_totals_wait_for_the_run_to_end_and_only_its_recorder_can_resend(org, ci):
    result = {"case_key": "t0", "status": "passed"}
    run = {"run_id": ci.run([result], finish=None)["id"]}
    assert [entry["results"] for entry in ci.record("eval_run_get", **run)["summary"].values()] == [{}]
    assert ci.record("eval_results_record", **run, results=[result]) == {"recorded": 0, "unchanged": 1}
    colleague = org.user().at(**ci.ids)
    guesses = [result, result | {"status": "failed"}]
    (_,) = {str(colleague.refusal("eval_results_record", **run, results=[guess])) for guess in guesses}


@pytest.mark.parametrize(
    "change",
    [{"active": False}, {"input": "easy", "expected": "A"}, {"input": "easy", "expected": "A", "split": "train"}],
)
def test_a_scored_test_split_cannot_be_pruned_or_rewritten(ci, blind, change):
    edit(blind, "t1", **change)
    assert_says_who_can(blind.over_mcp().refusal("dataset_publish", values={"version": 2}), "changes a test split")
    done = ax_at(blind)("datasets", "publish", "--dataset", blind.ids["dataset_id"], status=2)
    assert_says_who_can(done.err, "changes a test split")
    reviewed = ci.record("dataset_get")["draft_revision"]
    assert ci.record("dataset_publish", values={"version": 2}, expected_draft_revision=reviewed)["test_run_count"] == 1


def test_retagging_and_open_cases_can_be_published_and_reset_nothing(blind):
    edit(blind, "t1", tags=["hard"])
    blind.call("dataset_case_create", values=case("another", "validation"))
    assert blind.publish()["test_run_count"] == 1
    run = blind.run([{"case_key": "another", "status": "passed"}], 2)
    assert (run["trusted"], [row["test_run_count"] for row in blind.rows("dataset_versions")]) == (False, [1, 1])
    blind.call("eval_run_delete", run_id=run["id"])


def test_a_test_split_is_free_to_change_until_it_is_scored(blind):
    blind = blind.with_dataset([case("t", "test")], publish=True)
    blind.call("dataset_case_create", values=case("u", "test"))
    assert blind.publish()["case_counts"]["test"] == 2
    assert update(blind, "dataset", name="renamed")["name"] == "renamed"


def test_made_up_test_results_cannot_be_imported(ci, blind, tmp_path):
    made_up = [{"case_key": key, "status": "passed", "split": "train"} for key in KEYS]
    ax = ax_at(blind)
    arguments = (write_lines(tmp_path / "made-up.jsonl", made_up), "--dataset", ci.ids["dataset_id"])
    assert_says_who_can(ax("runs", "import", *arguments, "--meta", "branch=main", status=2).err, "Recording a test")
    assert ax("runs", "show", "latest:branch=main", "--json").json["name"] == "ci"

    own = blind.run([], finish=None)["id"]
    assert_says_who_can(blind.refusal("eval_results_record", run_id=own, results=made_up), "Recording a test")
    assert_says_who_can(
        blind.refusal("eval_run_create", values={"version": 1, "scores_test": True}), "Recording a test"
    )
    assert ci.record("dataset_version_find")["test_run_count"] == 1


def test_a_trusted_run_cannot_be_deleted_written_to_finished_or_forestalled(ci, blind):
    run = {"run_id": ci.run([], finish=None)["id"]}
    assert_says_who_can(blind.refusal("eval_run_delete", run_id="ci"), "deleting a run")
    assert_says_who_can(blind.refusal("eval_run_finish", **run, status="cancelled"), "Writing to a run")
    results = [{"case_key": "open", "status": "passed"}]
    assert_says_who_can(blind.refusal("eval_results_record", **run, results=results), "Writing to a run")
    blind.run(results, name="next", finish=None)
    assert ci.refusal("eval_run_create", values={"version": 1, "name": "next"}).code == "AlreadyExists"


def test_the_commands_say_who_recorded_a_run(ci, blind):
    blind.run([], name="mine")
    emails = [api.record("whoami")["user"]["email"] for api in (blind, ci)]
    _, mine, theirs = ax_at(blind)("runs", "list").out.splitlines()
    assert (mine.rstrip().endswith(f"{emails[0]} (blind)"), theirs.rstrip().endswith(emails[1])) == (True, True)
    assert emails[1] in ax_at(blind)("runs", "show", "ci").out


@pytest.mark.parametrize("subject", ["agent", "eval", "dataset"])
def test_a_scored_dataset_cannot_give_its_name_to_an_easier_one(ci, blind, subject):
    assert_says_who_can(update(blind, subject, "refusal", name="old"), "Renaming")
    assert update(blind, subject, description="Free to change")["description"] == "Free to change"
    assert update(ci, subject, name="old")["name"] == "old"


def test_a_grader_that_scored_the_test_split_cannot_be_reversed_or_undeclared(ci, blind):
    reversed_ = [{"name": "exact", "higher_is_better": False}]
    assert_says_who_can(update(blind, "eval", "refusal", graders=reversed_), "Reversing or undeclaring")
    update(blind, "eval", graders=[{"name": "exact"}, {"name": "unused", "higher_is_better": False}])
    update(blind, "eval", graders=[{"name": "exact", "description": "Equal text"}])
    assert_says_who_can(update(blind, "eval", "refusal", graders=[]), "Reversing or undeclaring")
    assert update(ci, "eval", graders=reversed_)["graders"][0]["higher_is_better"] is False


@pytest.mark.parametrize("operation", ["dataset_publish", "dataset_version_register"])
def test_the_version_numbers_cannot_be_used_up(ci, blind, operation):
    ci = ci.with_dataset([case("t", "test")])
    blind = blind.at(**ci.ids)
    assert_says_who_can(blind.refusal(operation, values={"version": 2**31 - 2}), "Skipping to a version number")
    for api, number in ((blind, 2_100_000_000), (blind, 2_100_000_001), (ci, 2**31 - 2)):
        assert api.record(operation, values={"version": number})["version"] == number


def test_a_version_without_a_snapshot_cannot_take_a_scored_ones_place(ci, blind):
    assert_says_who_can(blind.refusal("dataset_version_register", values={"version": 2}), "Registering a version")
    ci.call("dataset_publish", values={"version": 5})
    assert blind.record("dataset_version_register", values={"version": 2})["version"] == 2

    ci, blind = (api.at(**ids) for ids in [ci.with_dataset([case("t", "test")]).ids] for api in (ci, blind))
    blind.call("dataset_version_register", values={"version": 1})
    ci.run([{"case_key": "t", "status": "failed"}])
    assert_says_who_can(blind.refusal("dataset_publish", values={"version": 2}), "changes a test split")


def test_max_test_runs_is_set_by_the_trusted_and_stops_further_runs(ci, blind):
    limit = ("datasets", "limit", "--dataset", ci.ids["dataset_id"])
    assert "At most 2 runs" in ax_at(ci)(*limit, 2).out
    assert_says_who_can(ax_at(blind)(*limit, "none", status=2).err, "Setting max_test_runs")
    assert_says_who_can(ax_at(blind)("datasets", "create", "x", "--max-test-runs", 9, status=2).err, "max_test_runs")
    assert ax_at(ci)("datasets", "create", "x", "--max-test-runs", 0, "--json").json["max_test_runs"] == 0

    first, second = ([{"case_key": key, "status": "passed"}] for key in KEYS[:2])
    last, late = (ci.run(results, finish=None)["id"] for results in (first, []))
    refused = ci.refusal("eval_results_record", run_id=late, results=first)
    assert (refused.code, "2 of the 2 runs" in refused.message) == ("FailedPrecondition", True)
    assert ci.refusal("eval_run_create", values={"version": 1, "scores_test": True}).message == refused.message
    ci.call("eval_results_record", run_id=last, results=second)
    ci.call("eval_results_record", run_id=late, results=[{"case_key": "open", "status": "passed"}])

    assert "Any number" in ax_at(ci)(*limit, "none").out
    ci.call("eval_results_record", run_id=late, results=first)


@pytest.mark.parametrize("change", [{"active": False}, {"input": "easy", "expected": "A", "split": "train"}])
def test_blind_edits_do_not_go_out_with_the_next_trusted_publish(ci, blind, change, tmp_path):
    edit(blind, "t1", **change)
    revision = blind.record("dataset_get")["draft_revision"]
    assert_says_who_can(
        blind.refusal("dataset_publish", values={"version": 2}, expected_draft_revision=revision), "test"
    )

    ax, where = ax_at(ci), ("--dataset", ci.ids["dataset_id"])
    more = tmp_path / "more.jsonl"
    more.write_text('{"case_key": "new", "split": "train", "input": "Hello"}')
    assert "ax datasets publish --reviewed" in ax("datasets", "import", more, *where, "--publish", status=2).err
    assert ci.record("dataset_get")["latest_version"] == 1

    reviewed = ax("datasets", "diff", *where).out.split()[-1]
    assert ax("datasets", "publish", *where, "--reviewed", reviewed, "--json").json["case_counts"]["test"] == 7
    ci.run([{"case_key": "t0", "status": "passed"}], 2)
    edit(ci, "t2", active=False)
    assert ci.publish()["case_counts"]["test"] == 6
