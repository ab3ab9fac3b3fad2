from collections import defaultdict

import numpy
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ax_evals.server.stats.paired import Differences, paired_test
from bench.verdicts.totals import differences
from tests.support.paired import results
from tests.support.tenants import Org, case


def dataset(api, splits):
    return api.with_dataset([case(f"k{n:02}", split) for n, split in enumerate(splits)], publish=True)


def compare(api, base, candidate, **arguments):
    return api.call("eval_compare", base_run_id=base["id"], run_id=candidate["id"], **arguments)


def scored(grader, values):
    return [{"case_key": f"k{n:02}", "status": "completed", "scores": {grader: v}} for n, v in enumerate(values)]


def test_eight_fixed_against_two_broken_are_counted_without_a_reveal_and_listed_with_one(api):
    api = dataset(api, ["test"] * 12)
    base, candidate = api.run(results("ffffffffpppf")), api.run(results("ppppppppfepf"))
    page = compare(api.over_mcp(), base, candidate, page_size=3)
    found = page["comparison"]
    assert (found["n"], found["fixed"], found["broken"], found["excluded"]) == (12, 8, 2, 0)
    assert (found["test"], found["p_value"], found["verdict"]) == ("mcnemar", pytest.approx(0.109375), "inconclusive")
    assert (page["rows"], page["held_out"]) == ([], 12)

    page = compare(api.revealing(), base, candidate, page_size=3)
    assert (page["comparison"], page["held_out"]) == (found, 0)
    assert page["rows"][0] == {
        "case_key": "k08",
        "split": "test",
        "change": "broken",
        "base": 1,
        "candidate": 0,
        "tags": [],
    }
    rows = api.rows("eval_compare", base_run_id=base["name"], run_id=candidate["name"], page_size=3)
    assert [row["case_key"] for row in rows] == [f"k{n:02}" for n in (8, 9, *range(8))]
    assert compare(api, base, candidate, change="fixed") == page | {"rows": rows[2:], "nextPageToken": ""}


def test_a_gain_on_train_alone_shows_as_that(api):
    api = dataset(api, ["train"] * 10 + ["test"] * 10).revealing()
    base, candidate = api.run(results("f" * 10 + "pf" * 5)), api.run(results("p" * 10 + "fp" * 5))
    splits = compare(api, base, candidate)["comparison"]["splits"]
    assert {split: (found["delta"], found["verdict"]) for split, found in splits.items()} == {
        "train": (1, "improved"),
        "test": (0, "inconclusive"),
    }
    only_test = compare(api, base, candidate, split="test")
    assert only_test["comparison"].items() >= (splits["test"] | {"splits": {"test": splits["test"]}}).items()
    assert {row["split"] for row in only_test["rows"]} == {"test"}


def test_across_versions_changed_cases_are_left_out_and_counted(api):
    api = dataset(api, ["train"] * 6)
    base = api.run(results("ffffff"))
    edits = [
        case("k00", tags=["retagged"]),
        case("k01", expected="another answer"),
        case("k02", active=False),
        case("k04", input="reworded, and not run"),
        case("k06"),
    ]
    api.call("dataset_cases_import", lines=edits, overwrite=True)
    api.publish()
    page = compare(api, base, api.run(results("pp...pp"), version=2))
    assert [row["case_key"] for row in page["rows"]] == ["k00", "k05"]
    assert (page["comparison"]["n"], page["comparison"]["excluded"]) == (2, 5)
    assert page["comparison"]["excluded_because"] == {
        "changed": 1,
        "missing": 1,
        "base_missing": 0,
        "held_out": 0,
        "other": 3,
    }


def test_where_lower_is_better_a_fall_is_an_improvement(api):
    api = dataset(api, ["train"] * 8)
    graders = [{"name": "toxicity", "higher_is_better": False}]
    api.call("eval_update", expected_updated_at=api.record("eval_get")["updated_at"], values={"graders": graders})
    base, candidate = api.run(scored("toxicity", [9, 8, 7, 9] * 2)), api.run(scored("toxicity", [2, 2, 1, 1] * 2))
    page = compare(api, base, candidate, grader="toxicity")
    assert [page["comparison"][name] for name in ("delta", "fixed", "verdict")] == [-6.75, 8, "improved"]
    assert {row["change"] for row in page["rows"]} == {"fixed"}


def test_equal_differences_take_the_sign_test_despite_rounding(api):
    api = dataset(api, ["train"] * 3)
    found = compare(api, api.run(scored("g", [0.2, 0.7, 0.1])), api.run(scored("g", [0.3, 0.8, 0.2])), grader="g")
    assert [found["comparison"][name] for name in ("test", "p_value", "delta")] == ["sign", 0.25, 0.1]


def test_the_same_scores_in_another_order_are_no_change(api):
    api = dataset(api, ["train"])
    base, candidate = (
        api.run([scored("g", [score])[0] | {"trial": trial} for trial, score in enumerate(order, 1)])
        for order in ([0.1, 0.2, 0.3], [0.3, 0.2, 0.1])
    )
    page = compare(api, base, candidate, grader="g")
    assert (page["rows"], page["comparison"]["delta"], page["comparison"]["p_value"]) == ([], 0, 1)


def test_nothing_to_pair_is_inconclusive_and_an_unknown_grader_is_refused(api):
    api = dataset(api, ["train"] * 2)
    base, candidate = api.run(scored("judge", [1, 2])), api.run([])
    found = compare(api, base, candidate)["comparison"]
    assert (found["n"], found["delta"], found["excluded"], found["verdict"]) == (0, None, 2, "inconclusive")
    refused = api.refusal("eval_compare", base_run_id=base["id"], run_id=candidate["id"], grader="jugde")
    assert (refused.code, "They have: judge." in refused.message) == ("InvalidArgument", True)


CASES = 12


@pytest.fixture(scope="module")
def shared(server):
    return dataset(Org.create(server).user(), ["train", "test"] * (CASES // 2)).revealing()


def random_runs(trials, scores):
    statuses = st.sampled_from(["passed", "passed", "failed", "error", "skipped"])
    one_case = st.lists(st.tuples(statuses, st.none() | scores), max_size=trials)
    run = st.lists(one_case, min_size=CASES, max_size=CASES).map(
        lambda cases: [
            {"case_key": f"k{n:02}", "trial": trial, "status": status, "scores": {"g": score}}
            for n, outcomes in enumerate(cases)
            for trial, (status, score) in enumerate(outcomes, 1)
        ]
    )
    return st.tuples(run, run)


def trials_by_case(run, metric):
    values = defaultdict(list)
    for result in run:
        value = {
            "g": result["scores"]["g"],
            "pass_rate": {"passed": 1, "failed": 0, "error": 0}.get(result["status"]),
            "error_rate": {"passed": 0, "failed": 0, "error": 1}.get(result["status"]),
        }[metric]
        if value is not None:
            values[result["case_key"]].append(value)
    return values


@settings(max_examples=25, phases=[Phase.generate])
@given(random_runs(1, st.sampled_from([0, 1])) | random_runs(4, st.integers(-500, 500).map(lambda n: n / 64)))
def test_the_databases_sums_agree_with_those_that_the_statistics_were_simulated_on(shared, runs):
    page = compare(shared, *map(shared.run, runs))
    for metric, found in page["comparison"]["metrics"].items():
        base, candidate = (trials_by_case(run, metric) for run in runs)
        keys = base.keys() & candidate.keys()
        reasons = found["excluded_because"]
        assert (found["n"], reasons["missing"]) == (len(keys), len(base.keys() - keys))
        assert reasons["base_missing"] == len(candidate.keys() - keys)
        assert found["excluded"] == len({result["case_key"] for run in runs for result in run}) - len(keys)
        if keys:
            each = (differences(*(numpy.array([[run[key]]], float) for run in (base, candidate)))[0] for key in keys)
            expected = paired_test(sum(each, Differences()))._asdict()
            assert found["test"] == expected.pop("test")
            assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5, abs=1e-12)


def test_rows_carry_the_tags_of_their_cases(api):
    api = api.with_dataset([case("k00", "test", tags=["refunds"]), case("k01")], publish=True).revealing()
    api.run(results("pf"), name="base")
    api.run(results("fp") + results("fp", trial=2), name="candidate")
    rows = api.rows("eval_compare", base_run_id="base", run_id="candidate")
    assert [(row["case_key"], row["tags"]) for row in rows] == [("k00", ["refunds"]), ("k01", [])]
