import pytest

from tests.support.tenants import case


@pytest.mark.parametrize("page_size", [1, 2, 3, 50])
def test_the_overview_lists_every_eval_and_every_agent_without_one(api, page_size):
    expected = [("a", None), ("b", "x"), ("b", "y"), ("b", "z"), ("c", None), ("d", None), ("e", "x")]
    for agent in dict(expected):
        api.call("agent_create", values={"name": agent})
    for agent, name in expected:
        if name:
            api.call("eval_create", agent_id=agent, values={"name": name})
    assert [(row["agent_name"], row["name"]) for row in api.rows("eval_overview", page_size=page_size)] == expected


def test_the_points_are_the_trend_of_the_latest_runs_dataset(api):
    first = api.with_dataset([case("k")], publish=True)
    second = first.with_dataset([case("k")], publish=True)
    for at, status in ((first, "failed"), (second, "passed"), (first, "passed")):
        at.run([{"case_key": "k", "status": status, "scores": {"exact": 1}}])
    (row,) = api.rows("eval_overview")
    assert (row["is_pass_rate"], [point["mean"] for point in row["points"]]) == (True, [1, 0])
    assert row["points"] == first.rows("eval_trend", grader="pass_rate", dataset_id=first.ids["dataset_id"])


def test_a_sample_is_the_highest_or_lowest_scored_trial(api):
    api = api.with_dataset([case("a"), case("b"), case("t", "test")], publish=True)
    trials = list(enumerate([{}, {"g": 2}, {"g": 9}, {"g": -1}], 1))
    run = api.run(
        [{"case_key": key, "trial": n, "status": "completed", "scores": s} for key in "abt" for n, s in trials]
    )
    asked = {"run_id": run["id"], "case_keys": ["a", "b", "missing", "t"]}
    samples = api.call("eval_result_samples", **asked, grader="g", lowest=["b"])["samples"]
    assert [(s["trial"], s.get("input")) for s in samples] == [(3, "question a"), (4, "question b"), (1, None)]
    assert [row["trial"] for row in api.rows("eval_result_trials", run_id=run["id"], case_key="a", page_size=3)] == [
        1,
        2,
        3,
        4,
    ]
