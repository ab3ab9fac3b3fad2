from collections import defaultdict

import numpy
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ax_evals.server.stats.paired import Differences, paired_test
from bench.verdicts.totals import differences
from tests.support.paired import dataset, declare, results, scored
from tests.support.tenants import Org, case


def compare(api, base, candidate, **arguments):
    return api.call("eval_compare", base_run_id=base["id"], run_id=candidate["id"], **arguments)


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
    declare(api, toxicity=False)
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
    tags = [["a"], ["a", "b"], []]
    return dataset(Org.create(server).user(), ["train", "test"] * (CASES // 2), lambda n: tags[n % 3]).revealing()


def random_runs(trials, scores, *, gaps=True):
    statuses = st.sampled_from(["passed", "passed", "failed", "error", *["skipped"] * gaps])
    outcome = st.tuples(statuses, st.none() | scores if gaps else scores)
    one_case = st.lists(outcome, min_size=0 if gaps else 1, max_size=trials)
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


ANY_SCORE = st.integers(-500, 500).map(lambda n: n / 64)
# Without gaps, part of the sums comes from each run's stored totals.
RUNS = random_runs(1, st.sampled_from([0, 1])) | random_runs(4, ANY_SCORE) | random_runs(3, ANY_SCORE, gaps=False)


@settings(max_examples=25, phases=[Phase.generate])
@given(RUNS)
def test_a_listed_tag_has_the_figures_of_a_comparison_on_that_tag(shared, runs):
    pair = [*map(shared.run, runs)]
    whole = compare(shared, *pair)["comparison"]
    listed = {each.pop("tag"): each for each in whole["tags"]}
    for tag in "ab":
        page = compare(shared, *pair, tag=tag, grader=whole["metric"])
        assert len(page["rows"]) == page["comparison"]["fixed"] + page["comparison"]["broken"]
        assert (tag in listed) == bool(page["comparison"]["delta"])
        assert listed.get(tag, {}) == pytest.approx({name: page["comparison"][name] for name in listed.get(tag, ())})


@settings(max_examples=40, phases=[Phase.generate])
@given(RUNS)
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


def figures(comparison, *names):
    return tuple(comparison[name] for name in names)


def test_errors_without_scores_do_not_pass_for_a_sound_candidate(api):
    api = dataset(api, ["train"] * 20)
    base = api.run([row | {"trial": trial} for trial in range(1, 6) for row in scored("g", [1] * 20)])
    flaky = api.run([row | {"trial": n} for n in range(1, 6) for row in scored("g", [1 if n == 1 else None] * 20)])
    found = compare(api, base, flaky, grader="g")["comparison"]
    assert figures(found, "n", "verdict") == (20, "inconclusive")
    assert figures(found["metrics"]["error_rate"], "mean", "broken", "verdict") == (0.8, 20, "regressed")
    crashed = compare(api, base, api.run(scored("g", [1] * 4 + [None] * 16)))["comparison"]
    assert (crashed["metric"], crashed["n"], crashed["excluded_because"]["missing"]) == ("g", 4, 16)


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("rest", ".s")
def test_what_either_run_lacks_is_counted(api, split, rest):
    api = dataset(api, [split] * 60)
    few, whole = api.run(results("fff" + rest * 57)), api.run(results("p" * 3 + "f" * 57))
    for runs, reason in (((few, whole), "base_missing"), ((whole, few), "missing")):
        found = compare(api, *runs)["comparison"]
        unpaired = {"held_out": 3} if (split, rest) == ("test", ".") else {}
        assert {name: n for name, n in found["excluded_because"].items() if n} == {reason: 57} | unpaired


def test_a_case_that_the_bases_version_lacks_is_not_missing(api):
    api = dataset(api, ["train"] * 3)
    base = api.run(results("pp."))
    api.call("dataset_case_create", values=case("k03"))
    api.publish()
    reasons = compare(api, base, api.run(results("pppp"), version=2))["comparison"]["excluded_because"]
    assert (reasons["base_missing"], reasons["other"]) == (1, 1)


def test_every_metric_is_compared_and_says_its_direction(api):
    api = dataset(api, ["train"] * 10)
    base, candidate = (
        api.run(results("p" * 10, scores={"toxicity": toxicity}, latency_ms=100 * times, cost_usd=0.001 * times))
        for toxicity, times in ((0.1, 1), (0.65, 10))
    )

    def verdicts():
        metrics = compare(api, base, candidate)["comparison"]["metrics"]
        return {name: figures(each, "verdict", "higher_is_better", "direction") for name, each in metrics.items()}

    assert verdicts() == {
        "pass_rate": ("inconclusive", True, "built_in"),
        "error_rate": ("inconclusive", False, "built_in"),
        "latency_ms": ("regressed", False, "built_in"),
        "cost_usd": ("regressed", False, "built_in"),
        "toxicity": ("improved", True, "assumed"),
    }
    declare(api, toxicity=False)
    assert verdicts()["toxicity"] == ("regressed", False, "declared")
    page = compare(api, base, candidate, grader="latency_ms")
    assert (page["comparison"]["delta"], {row["change"] for row in page["rows"]}) == (900, {"broken"})


def test_a_grader_cannot_take_the_place_of_the_error_rate(api):
    api = dataset(api, ["train"] * 2)
    base, candidate = (api.run(results(letters, scores={"error_rate": 0.25})) for letters in ("pp", "ee"))
    found = compare(api, base, candidate, grader="error_rate")["comparison"]
    assert (found["mean"], found["metrics"]["scores.error_rate"]["mean"]) == (0.25, 0.25)
    assert found["metrics"]["error_rate"]["mean"] == 1


def test_a_tag_that_collapsed_is_listed_however_many_others_slipped(api):
    # Five cases of each of 13 tags lose a little. In the last tag, four of five lose everything.
    api = dataset(api, ["train"] * 70, lambda n: [f"t{n // 5:02}"])
    base, candidate = api.run(scored("judge", [1] * 70)), api.run(scored("judge", [0.99] * 65 + [0, 0, 0, 0, 1]))
    assert "t13" in [each["tag"] for each in compare(api, base, candidate)["comparison"]["tags"]]


def test_a_tag_that_collapsed_is_listed_however_many_others_improved(api):
    api = dataset(api, ["train"] * 60, lambda n: ["safety"] if n < 8 else [f"t{each}" for each in range(30)])
    base, candidate = api.run(results("p" * 8 + "f" * 52)), api.run(results("f" * 8 + "p" * 52))
    found = compare(api, base, candidate)["comparison"]
    assert (found["verdict"], found["tags_tested"], len(found["tags"])) == ("improved", 31, 5)
    worst = found["tags"][0]
    assert figures(worst, "tag", "n", "mean", "p_value", "verdict") == ("safety", 8, 0, 0.0078125, "regressed")
    page = compare(api, base, candidate, tag="safety")
    assert (len(page["rows"]), page["comparison"].items() >= (worst.items() - {("tag", "safety")})) == (8, True)


@pytest.mark.parametrize("last", "p.")
def test_tags_leave_hidden_cases_out_until_a_reveal(api, last):
    api = dataset(api, ["train", "test", "test", "test", "train"], lambda n: ["safety"] * (n < 3))
    base, candidate = api.run(results("ppppp")), api.run(results("fffp" + last))
    for caller, n in ((lambda: api, 1), (api.revealing, 3)):
        assert [each["n"] for each in compare(caller(), base, candidate)["comparison"]["tags"]] == [n]
        page = compare(caller(), base, candidate, tag="safety")
        assert (page["comparison"]["n"], len(page["rows"]), page["held_out"]) == (n, n, 3 - n)


def test_what_one_caller_was_shown_is_not_shown_to_another(org):
    revealer = dataset(org.user(), ["test"] * 2, lambda n: ["t"]).revealing()
    base, candidate = revealer.run(results("pp")), revealer.run(results("ff"), name="candidate")
    other = org.user().at(**revealer.ids)
    for name, arguments in (
        ("eval_compare", {"base_run_id": base["id"], "run_id": candidate["id"]}),
        ("eval_failures", {}),
        ("eval_leaderboard", {"tag": "t"}),
    ):
        assert [bool(api.call(name, **arguments)["rows"]) for api in (revealer, other, revealer)] == [True, False, True]


def test_a_run_that_is_still_recording_is_compared_as_it_stands(api):
    api = dataset(api, ["train", "train", "test"])
    base, candidate = api.run(results("ppp")), api.run(results("f.f"), finish=None)
    assert figures(compare(api, base, candidate)["comparison"], "n", "excluded") == (1, 2)
    api.call("eval_results_record", run_id=candidate["id"], results=results(".f"))
    found = compare(api, base, candidate)["comparison"]
    assert (found["n"], found["excluded_because"]["held_out"]) == (2, 1)


def test_graders_whose_fingerprints_differ_are_named(api):
    api = dataset(api, ["train"])
    base, candidate, unknown = (
        api.run(results("p"), metadata={"note": "\u0000", "grader_fingerprints": each})
        for each in ({"a": "01", "b": "02", "c": "03"}, {"a": "01", "b": "ff"}, "none")
    )
    assert [compare(api, base, run)["comparison"]["graders_changed"] for run in (candidate, unknown)] == [["b"], []]


def test_one_call_shows_twenty_broken_cases_with_the_trials_that_show_it(api):
    api = dataset(api, ["train"] * 25)
    api.run(results("f" * 20, output="was wrong too") + results("p" * 25, 2, output="was right"))
    api.run(results("p" * 25, output="right") + results("f" * 20, 2, output="x") + results("f" * 20, 3, output="x"))
    page = api.over_mcp().call("eval_compare", fields=["input", "expected", "base_output", "output"])
    assert {row["case_key"]: figures(row, "input", "expected", "base_output", "output") for row in page["rows"]} == {
        f"k{n:02}": (f"question k{n:02}", f"answer k{n:02}", "was right", "x") for n in range(20)
    }


def test_pages_with_large_fields_stay_small_and_lose_nothing(api):
    api = api.with_dataset([case(f"k{n:02}", input="i" * 9000) for n in range(12)], publish=True)
    api.run(results("pf" * 6, output="b" * 5000))
    api.run(results("fp" * 6, output="c" * 3000))
    fields = ["input", "base_output", "output"]
    assert len(api.post("eval_compare", fields=fields).content) < 45_000
    assert [[len(row[name]) for name in fields] for row in api.rows("eval_compare", fields=fields)] == [
        [9000, 5000, 3000]
    ] * 12
    assert [len(api.rows("eval_compare", change=change, page_size=4)) for change in ("fixed", "broken")] == [6, 6]


def test_an_unchanged_flaky_case_changes_no_verdict(api):
    api = dataset(api, ["train"] * 100)
    runs = results("p" * 100), results("f" * 4 + "p" * 96)
    for extra in ([], results("." * 99 + "f", trial=2)):
        found = compare(api, *(api.run(run + extra) for run in runs))["comparison"]
        assert figures(found, "test", "p_value", "verdict") == ("mcnemar", 0.125, "inconclusive")
        assert found["ci_low"] < 0 < found["ci_high"]


def test_scores_too_small_or_large_to_square_are_compared(api):
    api = dataset(api, ["train"] * 3)
    base = api.run(scored("g", [1e-320, 1e-170, 1e100]) + results("c", 2, scores={"g": 3e-320}))
    assert compare(api, base, api.run(scored("g", [5e-324, 3e-170, -1e100])))["comparison"]["broken"] == 1
