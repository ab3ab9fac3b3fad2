import pytest

from tests.support.paired import dataset, results

READS = ("eval_get", "eval_list", "eval_runs", "eval_trend", "eval_compare", "eval_failures", "eval_leaderboard")


def many_trials():
    return [result for trial in range(1, 901) for result in results("ppp" if trial > 1 else "fff", trial)]


def many_graders():
    return results("pfp", scores={f"the grader numbered {n}": n / 257 for n in range(256)})


@pytest.mark.parametrize(
    ("recorded", "part", "whole"), [(many_trials, "pass_hat_k", 900), (many_graders, "graders", 256)]
)
def test_no_default_reply_is_large_and_all_of_a_summary_can_be_read(api, recorded, part, whole):
    api = dataset(api, ["train", "validation", "test"])
    _, run = api.run(recorded()), api.run(recorded())
    sizes = {name: len(api.post(name).raise_for_status().content) for name in READS}
    sizes["eval_run_get"] = len(api.post("eval_run_get", run_id=run["id"]).content)
    assert {name: size for name, size in sizes.items() if size > 45_000} == {}

    short, full = (api.record("eval_run_get", run_id=run["id"], full=each)["summary"] for each in (False, True))
    assert short == api.record("eval_get")["latest_run"]["summary"] == api.rows("eval_runs")[0]["summary"]
    assert (short["all"]["abridged"], "abridged" in full["all"]) == (True, False)
    assert {len(entry[part]) for entry in full.values()} == {whole}
    assert len(short["all"][part]) >= 10
    assert all(short["all"][part][name] == full["all"][part][name] for name in short["all"][part])


def test_a_comparison_of_many_graders_keeps_the_regressions_and_gives_all_on_request(api):
    api = dataset(api, ["train"] * 8)
    scores = {f"g{n:03}": 1 for n in range(200)}
    api.run(results("p" * 8, scores=scores))
    api.run(results("p" * 8, scores=scores | {"g199": 0}))
    short, whole = (api.call("eval_compare", page_size=size)["comparison"] for size in (None, 1))
    assert short["metrics"].keys() > {"pass_rate", "error_rate", "g199"}
    assert len(short["metrics"]) + short["metrics_left_out"] == len(whole["metrics"]) == 202
