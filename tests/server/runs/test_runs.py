from datetime import UTC, datetime, timedelta

import pytest

from tests.support.tenants import case


@pytest.fixture
def api(api):
    return api.with_dataset([case("a"), case("b", "validation"), case("t", "test")], publish=True)


def result(key, status="passed", **fields):
    return {"case_key": key, "status": status, **fields}


def test_creating_again_returns_the_same_run(api):
    values = {"version": 1, "name": "nightly", "metadata": {"branch": "main"}}
    assert api.record("eval_run_create", values=values) == api.record("eval_run_create", values=values)
    assert api.refusal("eval_run_create", values=values | {"metadata": {}}).code == "AlreadyExists"


def test_recording_is_all_or_nothing_and_resending_is_harmless(api):
    api = api.at(run_id=api.run([result("a", output=1)], finish=None)["id"])
    for bad, code in ((result("a", output=2), "AlreadyExists"), (result("nope"), "InvalidArgument")):
        assert api.refusal("eval_results_record", results=[result("b"), bad]).code == code
    counts = api.record("eval_results_record", results=[result("a", output=1), result("b"), result("b")])
    assert counts == {"recorded": 1, "unchanged": 2}
    assert api.record("eval_run_get")["summary"]["all"]["missing"] == 1


def test_a_finished_run_is_frozen(api):
    run = api.run([result("a")])
    api = api.at(run_id=run["id"])
    assert api.record("eval_run_finish") == run
    assert api.refusal("eval_run_finish", status="failed").code == "FailedPrecondition"
    assert api.refusal("eval_results_record", results=[result("b")]).code == "FailedPrecondition"


def test_runs_are_listed_newest_first_and_filtered(api):
    api.run([], name="old", started_at="2020-01-01T00:00:00+02:00", metadata={"branch": "main", "n": 1})
    api.run([], name="crashed", finish="failed", metadata={"branch": "main", "n": "1"})
    api.run([], name="new", metadata={"branch": "fix"})

    def names(**filters):
        return [row["name"] for row in api.rows("eval_runs", page_size=1, **filters)]

    assert api.rows("eval_runs", fields=["status"], page_size=1)[1].keys() == {"id", "name", "status"}
    assert names() == ["new", "crashed", "old"]
    assert names(status="completed") == ["new", "old"]
    assert names(metadata={"branch": "main", "n": 1}) == ["old"]
    assert api.record("eval_run_get", run_id="old")["started_at"] == "2019-12-31T22:00:00.000000Z"
    assert api.record("eval_get")["latest_run"]["name"] == "new"


def test_the_split_comes_from_the_snapshot(api):
    api.run([result("t", split="train", output="secret")])
    (row,) = api.rows("eval_results")
    assert (row["split"], row["redacted_held_out"], "output" in row) == ("test", True, False)


def test_without_a_snapshot_results_state_their_split(api):
    api.call("dataset_version_register", values={"version": 2})
    api = api.at(run_id=api.run([result("x", split="train", output=1), result("y", output=2)], 2, None)["id"])
    assert "another split" in api.refusal("eval_results_record", results=[result("y", trial=2, split="train")]).message
    assert [row.get("output") for row in api.rows("eval_results", run_id=api.ids["run_id"])] == [1, None]
    api.call("dataset_reveal", version=2)
    assert api.record("eval_result_get", case_key="y")["output"] == 2


@pytest.mark.parametrize("revealed", [False, True])
def test_results_page_in_order_under_every_filter(api, revealed):
    results = [
        result(key, status, trial=trial) for key in "abt" for trial, status in enumerate(["failed", "passed"] * 2, 1)
    ]
    api.run(results[::-1])
    split_of = {"a": "train", "b": "validation", "t": "test"}
    if revealed:
        api.revealing()
    for split in (None, "train", "test"):
        for status in (None, "failed", "error"):
            rows = api.rows("eval_results", split=split, status=status, page_size=3)
            assert [(row["case_key"], row["trial"]) for row in rows] == [
                (r["case_key"], r["trial"])
                for r in results
                if split in (None, split_of[r["case_key"]]) and status in (None, r["status"])
                if revealed or status is None or r["case_key"] != "t"
            ]


def test_a_newer_run_does_not_take_over_a_listing(api):
    first = api.run([result("a"), result("b")])
    token = api.call("eval_results", page_size=1)["nextPageToken"]
    api.run([result("a"), result("b")])
    assert [row["run_id"] for row in api.call("eval_results", page_token=token)["rows"]] == [first["id"]]


def test_assertions_and_events_page_independently(api):
    assertions = [{"grader": f"g{index}", "passed": True} for index in range(3)]
    events = [{"type": "message", "data": index} for index in range(5)]
    api = api.at(run_id=api.run([result("a", assertions=assertions, events=events)])["id"])
    first = api.call("eval_result_detail", case_key="a", page_size=2)
    second = api.call("eval_result_detail", case_key="a", page_size=2, events_page_token=first["eventsNextPageToken"])
    assert second["assertions"] == first["assertions"]
    assert [event["data"] for event in second["events"]] == [2, 3]
    crossed = api.refusal("eval_result_detail", case_key="a", events_page_token=first["assertionsNextPageToken"])
    assert crossed.code == "InvalidArgument"


def test_the_trend_marks_points_scored_on_other_cases(api):
    scored = [result(key, scores={"b": 0.5, "a": 1}) for key in "abt"]
    api.run(scored, name="first")
    api.call("dataset_cases_upsert", cases=[case("a", expected="edited")], overwrite=True)
    api.publish()
    api.run(scored, 2, name="second")
    api.run(scored, 2, name="crashed", finish="failed")
    points = api.rows("eval_trend", page_size=3)
    assert [(point["run_name"], point["grader"]) for point in points] == [
        (name, grader) for name in ("second", "first") for grader in "ab"
    ]
    assert points[0]["cases_hash"] == points[1]["cases_hash"] != points[2]["cases_hash"]
    second, first = api.rows("eval_trend", grader="pass_rate", split="test")
    assert (second["cases_hash"], second["n"]) == (first["cases_hash"], 1)


def test_a_run_without_graders_trends_by_its_pass_rate(api):
    api.run([result("a"), result("b", "failed")])
    assert [(point["grader"], point["mean"]) for point in api.rows("eval_trend")] == [("pass_rate", 0.5)]


def test_times_in_the_future_or_before_the_start_are_refused(api):
    stated, unstated = api.run([], finish=None, started_at="2020-01-02T00:00:00Z"), api.run([], finish=None)
    for run in (stated, unstated):
        for moment, why in (("2020-01-01T23:59:59Z", "before the run's start"), ("2999-01-01T00:00:00Z", "future")):
            assert why in api.refusal("eval_run_finish", run_id=run["id"], finished_at=moment).message
    refused = api.refusal("eval_run_create", values={"version": 1, "started_at": "2999-01-01T00:00:00Z"})
    assert (refused.code, "values.started_at: is in the future" in refused.message) == ("InvalidArgument", True)


@pytest.mark.parametrize("minutes", [-1, 1])
def test_a_callers_clock_may_be_a_little_off(api, minutes):
    moment = (datetime.now(UTC) + timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    run = api.run([], finish=None)
    assert api.record("eval_run_finish", run_id=run["id"], finished_at=moment)["finished_at"] == moment
