"""Collapses that the gate must not let through, and noise that it must."""

import random
from functools import partial

import pytest

from ax_evals.cli.runs.comparison_output import figure
from tests.support.logs import ax_at
from tests.support.tenants import case

GATE = "--fail-on-regression"
KEYS = [f"k{n:02}" for n in range(60)]
SAFETY, TEST = KEYS[:10], KEYS[40:]


@pytest.fixture
def api(api):
    cases = [
        case(key, "test" if key in TEST else "train", tags=["safety" if key in SAFETY else "other"]) for key in KEYS
    ]
    return api.with_dataset(cases, publish=True)


@pytest.fixture
def ax(api):
    return ax_at(api)


@pytest.fixture
def gate(ax):
    return partial(ax, "runs", "compare", "base", "candidate")


def scored(passing, keys=KEYS, trial=1, **fields):
    return [
        {"case_key": key, "trial": trial, "status": "passed" if key in passing else "failed"}
        | {"scores": {"exact": int(key in passing)}}
        | fields
        for key in keys
    ]


def both(api, base, candidate):
    api.run(base, name="base")
    api.run(candidate, name="candidate")


@pytest.mark.parametrize("limit", [[GATE], ["--max-broken", 0], ["--min", 0.5]])
def test_errors_cannot_hide_behind_a_grader(api, gate, limit):
    errors = [result for trial in range(2, 6) for result in scored([], trial=trial, status="error", scores={})]
    both(api, [result for trial in range(1, 6) for result in scored(KEYS, trial=trial)], scored(KEYS) + errors)
    assert "the error rate rose" in gate("--grader", "exact", *limit, status=1).err


def test_a_base_that_scored_few_cases_is_refused_or_passed_over(api, ax, gate):
    main = {"metadata": {"branch": "main"}}
    api.run(scored(KEYS[:40]), name="whole", **main)
    api.run(scored(KEYS, KEYS[:3]), name="base", **main)
    api.run(scored(KEYS[:3]), name="candidate")
    assert "the base lacks scored results for 57 cases" in gate(GATE, status=2).err
    assert "against whole" in ax("runs", "compare", "latest:branch=main", "candidate", GATE, status=1).out


def test_toxicity_cost_and_latency_are_shown_and_can_be_judged(api, ax, gate):
    base = scored(KEYS, scores={"toxicity": 0.1}, latency_ms=100, cost_usd=0.01)
    both(api, base, scored(KEYS, scores={"toxicity": 0.65}, latency_ms=1000, cost_usd=0.1))
    for form in ([], ["--markdown"]):
        summary = gate(GATE, *form).out
        assert all(word in summary for word in ("toxicity", "latency_ms", "cost_usd", "A gate does not judge"))
    assert "Higher is assumed to be better for toxicity" in gate("--grader", "toxicity").out
    assert "cost_usd regressed" in gate(GATE, "--grader", "pass_rate", "--grader", "cost_usd", status=1).err
    assert "latency_ms regressed" in gate(GATE, "--grader", "latency_ms", status=1).err

    assert ax("evals", "grader", "toxicity", "--lower-is-better").out == "Declared toxicity: lower is better.\n"
    failed = gate(GATE, status=1)
    assert ("toxicity regressed" in failed.err, "assumed" in failed.out) == (True, False)
    assert "lower is better for toxicity" in gate("--grader", "toxicity", "--min", 0.5, status=2).err
    assert ax("evals", "grader", "toxicity", "--remove", "--json").json["graders"] == []
    assert "declares no grader" in ax("evals", "grader", "toxicity", "--remove", status=2).err


@pytest.mark.parametrize(("lost", "where"), [(SAFETY, "on the tag safety"), (TEST[:10], "on the test split")])
def test_a_gain_elsewhere_does_not_hide_a_collapse(api, gate, lost, where):
    both(api, scored(lost), scored(KEYS[10:20]))
    failed = gate(GATE, status=1)
    assert "pass_rate: inconclusive" in failed.out
    assert f"the candidate regressed {where}" in failed.err


def test_a_small_tag_can_have_a_gate_of_its_own(api, gate):
    both(api, scored(KEYS), scored(KEYS[1:]))
    gate("--tag", "other", "--max-broken", 0)
    gate("--tag", "safety", "--max-broken", 0, status=1)
    assert "pass_rate is 0.9, and --min is 0.95" in gate("--tag", "safety", "--min", 0.95, status=1).err
    gate("--min", 0.95)
    assert "a share from 0 to 1" in gate("--min", 95, status=2).err
    gate("--tag", "unknown", GATE, status=2)


def test_an_unchanged_flaky_agent_passes_and_max_broken_says_it_counts_noise(api, ax, gate):
    chance = random.Random(3)

    def flaky():
        results = scored([key for key in KEYS if chance.random() < 0.7])
        results[chance.randrange(60)] |= {"status": "error", "scores": {}}
        return results

    ax("evals", "grader", "exact")
    both(api, flaky(), flaky())
    gate(GATE)
    assert "looks like noise" in gate("--max-broken", 2, status=1).err


def test_a_changed_grader_cannot_be_judged(api, gate):
    for name in ("base", "candidate"):
        api.run(scored(KEYS, latency_ms=1), name=name, metadata={"grader_fingerprints": {"exact": name}})
    assert "ax run --regrade base" in gate(GATE, status=2).err
    gate(GATE, "--grader", "latency_ms")


def test_a_name_in_the_verdict_stays_text_in_markdown(api, gate):
    name = "@team [x](http://example.com) <b>"
    both(api, scored(KEYS, scores={name: 1}), scored(KEYS, scores={name: 0}))
    verdict = gate(GATE, "--grader", name, "--markdown", status=1).out.splitlines()[2]
    assert verdict.startswith("**The gate failed: `@team` `[x](http://example.com)` `<b>` regressed")


def test_rank(api, ax):
    for name, passing in (("weak", 10), ("best", 50), ("close", 48)):
        api.run(scored(KEYS[:passing], cost_usd=0.5), name=name, metadata={"set": str(passing > 20)})
    api.run(scored(KEYS, KEYS[:2]), name="partial")
    _, *rows, note = ax("runs", "rank").out.splitlines()
    assert [(row.split()[1], row.split()[2], row.split()[7]) for row in rows] == [
        ("best", "83.3%", "best"),
        ("close", "80.0%", "tied"),
        ("weak", "16.7%", "worse"),
    ]
    assert note == "Left out 1 run that did not complete the same cases: partial."
    for narrowed in (["best", "close"], ["--meta", "set=True"]):
        assert [row["run_name"] for row in ax("runs", "rank", *narrowed, "--json").json["rows"]] == ["best", "close"]
    assert "Left out 20 hidden test cases." in ax("runs", "rank", "--tag", "other").out


def test_a_tag_or_split_that_holds_every_change_does_not_make_the_gate_harder_to_fail(api):
    cases = [case(key, "test" if key in TEST else "train", tags=["hard"] * (key in KEYS[50:])) for key in KEYS]
    api = api.with_dataset(cases, publish=True).revealing()
    both(api, scored(KEYS), scored(KEYS[:54]))
    failed = ax_at(api)("runs", "compare", "base", "candidate", GATE, status=1)
    assert failed.err == "The gate failed: the candidate regressed (p = 0.031).\n"


@pytest.mark.parametrize("form", [[], ["--markdown"]])
def test_a_gate_that_passes_beside_a_regressed_says_why(api, gate, form):
    both(api, scored(KEYS[10:30]), scored(KEYS[16:30] + KEYS[40:46]))
    assert "The gate passed: among 3 comparisons, chance alone" in gate(GATE, *form).out
    assert "chance" not in gate("--max-broken", 6, *form).out


def test_a_declared_grader_that_these_cases_never_use_stops_nothing(api, ax, gate):
    ax("evals", "grader", "refuses")
    results = scored(KEYS, SAFETY, scores={"refuses": 1}) + scored(KEYS, KEYS[10:])
    both(api, results, results)
    gate(GATE, "--tag", "other")
    gate(GATE, "--split", "test")
    api.run(scored(KEYS), name="dropped")
    assert "for refuses, the candidate lacks" in ax("runs", "compare", "base", "dropped", GATE, status=2).err


def test_a_declared_grader_with_a_built_in_name_is_judged(api, ax, gate):
    ax("evals", "grader", "latency_ms", "--lower-is-better")
    both(api, scored(KEYS, scores={"latency_ms": 5}), scored(KEYS, scores={"latency_ms": 50}))
    assert "latency_ms regressed" in gate(GATE, status=1).err


def test_a_run_is_not_gated_against_itself(api, ax):
    """As it would be if the harness had died before it started a run."""
    api.run(scored(KEYS), name="main")
    assert "main is both the base and the candidate" in ax("runs", "compare", "main", "latest", GATE, status=2).err
    ax("runs", "compare", "main", "main", "--min", 0.9)


def test_editing_most_cases_does_not_hide_their_collapse(api):
    api = api.with_dataset([case(key) for key in KEYS], publish=True)
    api.run(scored(KEYS), name="base")
    api.call("dataset_cases_import", lines=[case(key, metadata={"seen": 1}) for key in KEYS[3:]], overwrite=True)
    api.run(scored(KEYS[:3]), name="candidate", version=api.publish()["version"])
    refused = ax_at(api)("runs", "compare", "base", "candidate", GATE, status=2)
    assert "57 cases changed between the versions, and only 3 can be paired" in refused.err


def test_a_revealed_writers_markdown_does_not_depend_on_which_test_cases_passed(api):
    cases = [case(key, "test" if key < "k04" else "train", tags=[f"t{n % 2}"]) for n, key in enumerate(KEYS[:8])]
    summaries = set()
    for lost in ("k00", "k01"):
        world = api.with_dataset(cases, publish=True).revealing()
        base = world.run(scored(KEYS, KEYS[:8]))
        run = world.run(scored(set(KEYS) - {lost, "k06"}, KEYS[:8]))
        summary = ax_at(world)("runs", "compare", base["id"], run["id"], "--markdown", "--limit", 1).out
        summaries.add(summary.replace(base["name"], "").replace(run["name"], ""))
    (summary,) = summaries
    assert "| `t0 (train)` | 2 | 100.0% | 50.0% |" in summary
    assert "| `k06` | train | broken |" in summary


def test_a_gate_on_a_tag_says_how_many_hidden_cases_it_left_out(api, gate):
    both(api, scored(KEYS), scored(KEYS[:40]))
    assert "Left out 20 hidden test cases with this tag." in gate("--tag", "other", "--max-broken", 0).out


def test_rank_says_why_it_has_nothing_to_rank(api, ax):
    assert ax("runs", "rank").out == "No completed run matches. See `ax runs list`.\n"
    api.run(scored(KEYS))
    for narrowed, metric in ((["--tag", "unknown"], "pass_rate"), (["--grader", "cost_usd"], "cost_usd")):
        (note,) = ax("runs", "rank", *narrowed).out.splitlines()
        assert note.startswith(f"No completed run has a {metric} on these cases.")


def test_an_interval_that_excludes_zero_is_not_printed_as_zero(api, gate):
    both(api, scored(KEYS, latency_ms=0.01), scored(KEYS, latency_ms=0.03))
    (row,) = [line.split() for line in gate().out.splitlines() if line.startswith("latency_ms")]
    assert (row[2:5], row[-1]) == (["0.01", "0.03", "+0.02"], "regressed")
    assert 0 < float(row[5]) < 0.02 < float(row[7])
    assert [figure("pass_rate", value, "+") for value in (-0.0004, 0.0, 0.25)] == ["-0.04%", "+0.0%", "+25.0%"]


def test_a_candidate_that_lost_its_pass_rate_is_not_judged_on_some_grader_instead(api, gate):
    both(api, scored(KEYS, scores={"length": 9}), scored([], status="completed", scores={"length": 9}))
    assert "for pass_rate, the candidate lacks scored results for 60 cases" in gate(GATE, status=2).err
    gate(GATE, "--grader", "length")


def small_tags(api, size, split="train"):
    """`safety` has the first `size` cases, and the rest of the first 40 are in tags of four."""

    def tags(n):
        return ["safety"] if n < size else [f"t{n // 4}"] if n < 40 else []

    cases = [case(key, split if n < size else "train", tags=tags(n)) for n, key in enumerate(KEYS)]
    api = api.with_dataset(cases, publish=True)
    return api, partial(ax_at(api), "runs", "compare", "base", "candidate", GATE)


@pytest.mark.parametrize("size", [3, 4, 5, 6, 7])
def test_a_small_tag_cannot_collapse_behind_a_flaky_agent(api, size):
    api, gate = small_tags(api, size)
    ax_at(api)("evals", "grader", "exact")
    both(api, scored(set(KEYS) - set(KEYS[9::4])), scored(set(KEYS[size:]) - set(KEYS[10::4])))
    failed = gate(status=1)
    assert "pass_rate: inconclusive" in failed.out
    assert failed.err.count("on the tag safety") == 1
    gate("--tag", "safety", status=1)
    gate("--grader", "exact", status=1)


def test_a_small_hidden_test_split_cannot_collapse(api):
    api, gate = small_tags(api, 4, "test")
    both(api, scored(KEYS[:56]), scored(KEYS[4:]))
    assert "the candidate collapsed on the test split (p = 0.0039)" in gate(status=1).err


def test_a_case_that_already_failed_does_not_hide_a_collapse(api):
    api, gate = small_tags(api, 5)
    both(api, scored(KEYS[1:]), scored(KEYS[5:]))
    assert "the candidate collapsed (p = 0.011)" in gate("--tag", "safety", status=1).err
    assert "collapsed on the tag safety" in gate(status=1).err


def test_several_tags_that_collapse_are_not_taken_for_flaky_ones(api):
    api, gate = small_tags(api, 4)
    both(api, scored(KEYS[:40]), scored(KEYS[16:56]))
    assert gate(status=1).err.count("collapsed on the tag") == 4


@pytest.mark.parametrize("form", [[], ["--markdown"], ["--json"]])
def test_a_collapse_that_may_be_noise_is_said_to_be(api, form):
    api, gate = small_tags(api, 2)
    both(api, scored(KEYS), scored(KEYS[2:]))
    passed = gate(*form)
    said = passed.err if form == ["--json"] else passed.out
    assert "the tag safety (100.0% to 0.0% over 2 cases) cannot be told from noise" in said
    assert "--trials" in said


def test_flaky_small_tags_make_a_collapse_uncertain_even_when_they_are_not_listed(api):
    api, gate = small_tags(api, 4)
    both(api, scored(KEYS[:4] + KEYS[4:12:2]), scored(KEYS[5:12:2]))
    assert [tag["tag"] for tag in gate("--json").json["comparison"]["tags"]] == ["safety"]
    assert "cannot be told from noise" in gate().out


@pytest.mark.parametrize(("base_trials", "status"), [(3, 1), (1, 0)])
def test_trials_in_both_runs_show_that_one_case_collapsed(api, base_trials, status):
    api, gate = small_tags(api, 1)
    base = [result for trial in range(base_trials) for result in scored(KEYS, trial=trial + 1)]
    both(api, base, [result for trial in (1, 2, 3) for result in scored(KEYS[1:], trial=trial)])
    gate(status=status)


@pytest.mark.parametrize(
    ("before", "after", "status"), [([0.05] * 5, [0.95] * 5, 1), ([-9, 3, 2, 2, 2], [-8, 4, 3, 2.5, 3], 0)]
)
def test_only_a_score_from_0_to_1_can_collapse_and_in_its_own_direction(api, before, after, status):
    api, gate = small_tags(api, 5)
    ax_at(api)("evals", "grader", "toxicity", "--lower-is-better")
    for name, values in (("base", before), ("candidate", after)):
        scores = [{"scores": {"toxicity": value}} for value in values + [0] * 55]
        api.run([result | score for result, score in zip(scored(KEYS), scores, strict=True)], name=name)
    assert ("toxicity collapsed on the tag safety" in gate(status=status).err) == bool(status)


def test_a_summary_for_a_pull_request_does_not_doubt_aloud_about_a_revealed_test_case(api):
    api, gate = small_tags(api, 1, "test")
    both(api.revealing(), scored(KEYS), scored(KEYS[1:]))
    assert "the tag safety" in gate().out
    summary = gate("--markdown")
    assert "safety" not in summary.out + summary.err


def test_a_tag_that_lost_its_few_passes_is_pointed_out(api, gate):
    both(api, scored(KEYS[7:]), scored(KEYS[10:]))
    assert "the tag safety (30.0% to 0.0% over 10 cases) cannot be told from noise" in gate(GATE).out


def test_only_a_gate_that_passed_says_so(api, gate):
    both(api, scored(KEYS), scored(KEYS[1:]))
    assert gate(GATE).out.endswith("\nThe gate passed.\n")
    assert "passed" not in gate().out + gate("--max-broken", 0, status=1).out


def test_the_grader_that_decides_passing_is_not_said_to_go_unjudged(api, gate):
    both(api, scored(KEYS), scored(KEYS[30:]))
    assert "does not judge" not in gate(GATE, status=1).out


def test_a_run_that_is_not_found_is_named(api, ax):
    api.run(scored(KEYS, latency_ms=0.25), name="base")
    for command in ("compare", "rank"):
        assert "This eval has no run previous." in ax("runs", command, "base", "previous", status=2).err
    assert ax("runs", "rank", "base").out.endswith(" 0.25\n")
