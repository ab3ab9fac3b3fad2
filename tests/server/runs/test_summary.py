import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from math import comb
from statistics import fmean

import numpy
import pytest
from scipy import stats

from tests.support import paired
from tests.support.tenants import case


def lower_end(values):
    """Solves (m - p)² = z² p(c - p) / n."""
    m, weight = fmean(values), stats.norm.ppf(0.975) ** 2 / len(values)
    return min(numpy.roots([1 + weight, -2 * m - weight * fmean(x * x for x in values) / m, m * m]))


def expected_statistic(values_by_case, rate):
    means = [fmean(values) for values in values_by_case.values()]
    n, mean = len(means), fmean(means)
    if set(means) <= {0, 1}:
        low, high = stats.binomtest(int(sum(means)), n).proportion_ci(method="wilson")
    else:
        low, high = stats.t.interval(0.95, n - 1, mean, stats.sem(means))
        low, high = (lower_end(means), 1 - lower_end([1 - x for x in means])) if rate else (low, high)
    return pytest.approx({"n": n, "mean": mean, "stderr": stats.sem(means), "ci_low": low, "ci_high": high}, rel=1e-5)


@pytest.mark.parametrize(("seed", "trials"), [(1, 1), (2, 1), (3, 3), (4, 5)])
def test_a_random_run_agrees_with_scipy(api, seed, trials):
    chance = random.Random(seed)
    splits = {f"k{index}": chance.choice(["train", "test"]) for index in range(40)}
    results = [
        {
            "case_key": key,
            "trial": trial + 1,
            "status": chance.choice(["passed"] * 5 + ["failed", "failed", "error", "skipped", "completed"]),
            "scores": {"exact": chance.choice([0, 1, None]), "length": chance.gauss(0, 50)},
            "latency_ms": chance.uniform(0, 900),
            "cost_usd": 0.01,
        }
        for key in chance.sample(sorted(splits), 35)
        for trial in range(trials)
    ]
    summary = api.with_dataset([case(*pair) for pair in splits.items()], publish=True).run(results)["summary"]

    assert list(summary) == ["all", "train", "test"]
    for split, entry in summary.items():
        mine = [result for result in results if split in ("all", splits[result["case_key"]])]
        passes, scores = defaultdict(list), defaultdict(lambda: defaultdict(list))
        for result in mine:
            if result["status"] in ("passed", "failed", "error"):
                passes[result["case_key"]].append(result["status"] == "passed")
            for grader, score in result["scores"].items():
                if score is not None:
                    scores[grader][result["case_key"]].append(score)
        assert entry["cases"] == len(mine) / trials
        assert entry["cases"] + entry["missing"] == sum(split in ("all", own) for own in splits.values())
        assert entry["pass_rate"] == expected_statistic(passes, rate=True)
        assert entry["graders"] == {name: expected_statistic(scores[name], name == "exact") for name in scores}
        assert entry["pass_hat_k"] == {
            str(k): pytest.approx(fmean(comb(sum(each), k) / comb(len(each), k) for each in passes.values()), rel=1e-5)
            for k in range(1, min(map(len, passes.values())) + 1)
        }
        percentiles = numpy.percentile([result["latency_ms"] for result in mine], [50, 95])
        assert list(entry["latency_ms"].values()) == pytest.approx(list(percentiles), rel=1e-5)
        assert entry["cost_usd"] == len(mine) / 100


def test_eight_of_ten(api):
    api = api.with_dataset([case(str(index)) for index in range(10)], publish=True)
    run = api.run([{"case_key": str(index), "status": "passed" if index < 8 else "error"} for index in range(10)])
    rate = run["summary"]["all"]["pass_rate"]
    assert (round(rate["ci_low"], 4), round(rate["ci_high"], 4)) == (0.4902, 0.9433)


def test_too_few_cases_give_no_interval(api):
    api = api.with_dataset([case("a")], publish=True)
    assert api.run([])["summary"]["all"]["pass_rate"]["mean"] is None
    entry = api.run([{"case_key": "a", "status": "completed", "scores": {"g": 1e100}}])["summary"]["all"]
    assert entry["graders"]["g"] == {"n": 1, "mean": 1e100, "stderr": None, "ci_low": None, "ci_high": None}
    assert (entry["pass_rate"]["n"], entry["pass_hat_k"]) == (0, {})


def test_a_failed_trial_never_narrows_the_interval(api):
    api = paired.dataset(api, ["train"] * 20)
    trials = [result for trial in range(1, 5) for result in paired.results("p" * 20, trial)]
    rates = [api.run(trials + paired.results(first + "p" * 19, 5))["summary"]["all"]["pass_rate"] for first in "pf"]
    assert [(round(rate["ci_low"], 4), round(rate["ci_high"], 4)) for rate in rates] == [(0.8389, 1), (0.8289, 0.9982)]


def test_one_error_gives_a_run_with_only_scores_no_pass_rate(api):
    api = paired.dataset(api, ["train", "train", "validation"])
    for _ in range(2):
        summary = api.run(paired.scored("judge", [0.5, 1, None]))["summary"]
    assert {(entry["pass_rate"]["n"], len(entry["pass_hat_k"])) for entry in summary.values()} == {(0, 0)}
    assert api.rows("eval_trend", grader="pass_rate") == []
    assert [row["grader"] for row in api.rows("eval_overview")] == ["judge"]
    assert (api.call("eval_compare")["comparison"]["metric"], api.call("eval_leaderboard")["metric"]) == ("judge",) * 2
    assert api.run(paired.results("eee"))["summary"]["all"]["pass_rate"]["mean"] == 0


def test_an_interval_too_narrow_for_six_digits_keeps_its_width(api):
    run = paired.dataset(api, ["train"] * 3).run(paired.scored("g", [1e9, 1e9 + 1, 1e9 + 2]))
    figures = run["summary"]["all"]["graders"]["g"]
    assert figures["ci_low"] < figures["mean"] == 1e9 + 1 < figures["ci_high"]


def test_a_run_is_read_as_it_was_at_one_moment_while_it_is_recorded_and_deleted(api):
    api = paired.dataset(api, ["train"] * 60)
    first, *rest = paired.results("pf" * 30, scores={"g": 1})
    run_id = api.run([first], finish=None)["id"]

    def record_and_delete():
        for result in rest:
            api.call("eval_results_record", run_id=run_id, results=[result])
        api.call("eval_run_delete", run_id=run_id)

    with ThreadPoolExecutor() as threads:
        writing = threads.submit(record_and_delete)
        while (reply := api.post("eval_run_get", run_id=run_id)).is_success and not (
            writing.done() and writing.result()
        ):
            entry = reply.json()["record"]["summary"]["all"]
            counts = {entry["cases"], 60 - entry["missing"], sum(entry["results"].values())}
            assert counts == {entry["pass_rate"]["n"]} == {entry["graders"]["g"]["n"]} != {0}
    assert reply.json()["code"] == "NotFound"
