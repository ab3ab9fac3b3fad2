import json

from tests.support.paired import dataset, declare, results, scored
from tests.support.tenants import case


def test_failures_are_grouped_largest_first_with_readable_cases_first(api):
    cases = [
        case("k00", "test", tags=["math", "hard"]),
        case("k01", tags=["math"]),
        case("k02", tags=["math"]),
        case("k03", tags=["math", "easy"]),
        case("k04"),
        case("k05", tags=["hard"]),
    ]
    api = api.with_dataset(cases, publish=True)
    run = results("fffpes") + results(".f.p", trial=2)
    for result in run:
        if result["status"] == "failed":
            result |= {"scores": {"exact": 0, "tone": 1}, "output": "held-out output"}
    run[0]["assertions"] = [{"grader": "tone", "passed": False, "message": "held-out message"}]
    api.run(run)

    hidden = api.call("eval_failures")
    assert (hidden["held_out"], hidden["totals"]["cases"], "k00" in json.dumps(hidden)) == (1, 4, False)

    page = api.revealing().over_mcp().call("eval_failures")
    keys = ["k01", "k02", "k00"]
    assert page["rows"] == [
        {"kind": "grader", "name": "exact", "count": 3, "cases": 5, "rate": 0.6, "case_keys": keys},
        {"kind": "tag", "name": "math", "count": 3, "cases": 4, "rate": 0.75, "case_keys": keys},
        {"kind": "error", "name": "error", "count": 1, "cases": 5, "rate": 0.2, "case_keys": ["k04"]},
        {"kind": "grader", "name": "tone", "count": 1, "cases": 5, "rate": 0.2, "case_keys": ["k00"]},
        {"kind": "tag", "name": "hard", "count": 1, "cases": 1, "rate": 1, "case_keys": ["k00"]},
    ]
    assert page["totals"] == {"cases": 5, "count": 4, "errors": 1, "rate": 0.8, "case_keys": [*keys[:2], "k04", "k00"]}
    assert "held-out " not in json.dumps(page)
    assert api.rows("eval_failures", page_size=1) == page["rows"]
    assert {row["count"] for row in api.rows("eval_failures", split="test")} == {1}


def test_a_listing_keeps_its_run_when_another_completes(api):
    api = api.with_dataset([case("k00", tags=["a", "b"])], publish=True)
    api.run(results("f"))
    token = api.call("eval_failures", page_size=1)["nextPageToken"]
    api.run(results("p"))
    assert [row["name"] for row in api.call("eval_failures", page_token=token)["rows"]] == ["b"]
    latest = api.call("eval_failures")
    assert (latest["rows"], latest["totals"]["rate"], latest["totals"]["case_keys"]) == ([], 0, [])


def test_a_zero_is_no_failure_where_lower_is_better(api):
    api = api.with_dataset([case("k00")], publish=True)
    declare(api, toxicity=False)
    api.run([{"case_key": "k00", "status": "failed", "scores": {"toxicity": 0, "exact": 0}}])
    assert [row["name"] for row in api.rows("eval_failures")] == ["exact"]
    assert [len(api.rows("eval_results", grader=name)) for name in ("toxicity", "exact")] == [0, 1]


def test_each_group_opens_to_its_cases(api):
    api = dataset(api, ["train"] * 9 + ["test"] * 3, lambda n: [["even"], ["odd"]][n % 2])
    run = results("ffeppfpefffp")
    for n, result in enumerate(run):
        result["scores"] = {"exact": int(n % 3 == 2), "tone": int(n > 1)}
    api.run(run)
    groups = api.rows("eval_failures")
    assert {group["name"] for group in groups} == {"error", "exact", "tone", "even", "odd"}
    for group in groups:
        where = {"status": "error"} if group["kind"] == "error" else {"failing": True, group["kind"]: group["name"]}
        assert [row["case_key"] for row in api.rows("eval_results", **where, page_size=2)] == group["case_keys"]
    page = api.call("eval_failures", tag="odd")
    assert (page["totals"]["count"], page["totals"]["cases"], page["held_out"]) == (3, 4, 2)
    assert api.call("eval_results", tag="odd")["held_out"] == 2


def test_the_weakest_tags_are_not_crowded_out_by_single_cases(api):
    api = dataset(api, ["train"] * 72, lambda n: ["weak"] if n < 30 else ["strong"] if n < 60 else [f"one{n}"])
    api.run(results("f" * 18 + "p" * 42 + "f" * 12))
    weakest = api.call("eval_failures")["weakest_tags"]
    assert (len(weakest), weakest[-1]["tag"], weakest[-1]["mean"]) == (10, "weak", 0.4)
    assert api.call("eval_failures", page_size=20)["weakest_tags"][-1]["tag"] == "strong"


def test_a_run_with_only_scores_is_not_called_all_failing_for_one_error(api):
    api = dataset(api, ["train"] * 5, lambda n: ["a" if n < 2 else "b"])
    declare(api, toxicity=False)
    api.run(scored("toxicity", [0.1, 0.2, 0.8, 0.9, None]))
    page = api.call("eval_failures")
    assert (page["totals"]["rate"], page["metric"]) == (0.2, "toxicity")
    assert [(each["tag"], each["mean"]) for each in page["weakest_tags"]] == [("b", 0.85), ("a", 0.15)]
