import json
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ax_evals.server.stats.intervals import Values, estimate
from ax_evals.server.stats.pass_rates import AllPassed, pass_hat_k
from bench.verdicts.totals import values


def totals(means):
    return values(np.array(means, float).reshape(1, -1, 1))[0]


def ends(means):
    found = estimate(totals(means))
    return found["ci_low"], found["ci_high"]


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        ([1] * 8 + [0] * 2, (0.4902, 0.9433)),
        ([1] * 19 + [0.8], (0.8289, 0.9982)),
        ([2 / 3] * 4, (0.3401, 0.8300)),
        ([1] * 20, (0.8389, 1)),
    ],
)
def test_known_intervals(means, expected):
    assert ends(means) == pytest.approx(expected, abs=5e-5)


def test_tau_bench(real_data):
    rewards = defaultdict(list)
    for row in json.loads((real_data / "runs/tau_bench_gpt4o_airline.json").read_bytes()):
        rewards[row["task_id"]].append(row["reward"])
    assert ends([np.mean(trials) for trials in rewards.values()]) == pytest.approx((0.3187, 0.5309), abs=5e-5)


@pytest.mark.parametrize(("passed", "n"), [(0, 1), (1, 1), (0, 7), (3, 7), (742, 1319)])
def test_on_passes_and_failures_it_is_wilsons(passed, n):
    expected = stats.binomtest(passed, n).proportion_ci(method="wilson")
    assert ends([1] * passed + [0] * (n - passed)) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e99)])
def test_other_scores_take_students_t_even_when_large_and_in_parts(offset, scale):
    scores = np.array([1, 5, 2, -4, 4, 3])
    found = estimate(Values() + totals(offset + scale * scores[:2]) + totals(offset + scale * scores[2:]))
    expected = stats.t.interval(0.95, 5, scores.mean(), stats.sem(scores))
    assert [(found[end] - offset) / scale for end in ("ci_low", "ci_high")] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("means", [[7], [1e100], [1.1] * 7, [3.3, 1.1 + 2.2]])
def test_scores_with_no_spread_have_no_interval(means):
    assert ends(means) == (None, None)


@given(st.lists(st.floats(0, 1), min_size=1) | st.lists(st.floats(-1e100, 1e100), min_size=1))
def test_an_interval_holds_its_mean_and_has_a_width(means):
    found = estimate(totals(means))
    if 0 <= min(means) <= max(means) <= 1:
        assert 0 <= found["ci_low"] < found["ci_high"] <= 1
    if found["ci_low"] is not None:
        assert found["ci_low"] <= found["mean"] <= found["ci_high"] != found["ci_low"]


@given(st.data(), st.integers(1, 10))
def test_failing_a_trial_lowers_the_lower_end(data, trials):
    # Below two thirds it can rise a little: lowering a lone high value also lowers the variance.
    passes = data.draw(st.lists(st.integers(0, trials), max_size=30))
    passes += [trials] * max(1, 2 * len(passes) - 3 * sum(passes) // trials + 3)
    failing = data.draw(st.sampled_from([index for index, passed in enumerate(passes) if passed]))
    before = np.array(passes) / trials
    after = before - np.eye(len(passes))[failing] / trials
    assert ends(after.clip(0))[0] < ends(before)[0]


@given(st.integers(2, 500), st.integers(1, 10))
def test_the_first_failed_trial_widens_the_interval(cases, trials):
    assert np.ptp(ends([1] * (cases - 1) + [1 - 1 / trials])) > np.ptp(ends([1] * cases))


def test_pass_hat_k_of_two_splits_stops_at_the_fewest_trials():
    two_of_three, both_of_two = AllPassed(1, (2 / 3, 1 / 3, 0)), AllPassed(1, (1, 1))
    assert pass_hat_k(AllPassed() + two_of_three + both_of_two) == pytest.approx({"1": 5 / 6, "2": 2 / 3})
    assert (pass_hat_k(AllPassed()), estimate(Values())["mean"]) == ({}, None)
