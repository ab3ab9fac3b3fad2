import json

from tests.support.paired import results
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
    graders = [{"name": "toxicity", "higher_is_better": False}]
    api.call("eval_update", expected_updated_at=api.record("eval_get")["updated_at"], values={"graders": graders})
    api.run([{"case_key": "k00", "status": "failed", "scores": {"toxicity": 0, "exact": 0}}])
    assert [row["name"] for row in api.rows("eval_failures")] == ["exact"]
