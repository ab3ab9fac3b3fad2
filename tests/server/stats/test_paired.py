from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple
from scipy import stats

from ax_evals.server.stats.paired import Differences, paired_test, verdict
from bench.verdicts.totals import differences


def totals(base, candidate):
    """Each run lists its cases: a value, or the values of its trials."""
    return differences(*(np.array(run, float).reshape(1, len(run), -1) for run in (base, candidate)))[0]


def counted(n, rose, fell):
    return Differences(n, fell, rose, 0, rose, fell, rose - fell, rose + fell, rose + fell, 1, 1)


def judged(found):
    tested = paired_test(found)
    return verdict(tested.p_value, tested.delta, higher_is_better=True)


def test_gsm8k():
    tested = paired_test(counted(1319, 209, 152))
    assert (tested.test, round(tested.p_value, 7)) == ("mcnemar", 0.0031507)
    assert (tested.delta, tested.ci_low, tested.ci_high) == pytest.approx((0.04321, 0.01453, 0.07230), abs=5e-6)


@pytest.mark.parametrize(("rose", "fell"), [(8, 2), (0, 1), (0, 2), (5, 5), (6, 5), (0, 60), (500_900, 499_100)])
def test_on_passes_and_failures_it_is_exact(rose, fell):
    expected = stats.binomtest(rose, rose + fell).pvalue
    assert paired_test(counted(10**6, rose, fell)).p_value == pytest.approx(expected, abs=0, rel=1e-6)


@pytest.mark.parametrize("other", [1, 0.5])
def test_four_of_100_broken_is_inconclusive_with_or_without_a_flaky_case(other):
    tested = paired_test(totals([other] + [1] * 99, [other] + [0] * 4 + [1] * 95))
    assert (tested.test, tested.p_value) == ("mcnemar", 0.125)
    assert tested.ci_low < -0.04 < 0 < tested.ci_high


def test_a_few_failed_trials_of_ten_against_one_passed_trial_are_no_regression():
    assert judged(totals([1] * 20, [[1] * 9 + [0]] * 10 + [[1] * 10] * 10)) == "inconclusive"
    assert judged(totals([[1] * 10] * 20, [[1] * 9 + [0]] * 10 + [[1] * 10] * 10)) == "regressed"
    assert judged(totals([1] * 20, [[1] * 3 + [0] * 7] * 20)) == "regressed"


def test_equal_differences_take_the_sign_test_despite_rounding():
    tested = paired_test(totals([0.2, 0.7, 0.1], [0.3, 0.8, 0.2]))
    assert (tested.test, tested.p_value) == ("sign", 0.25)


def test_one_outlier_neither_hides_a_change_nor_makes_one():
    base = np.linspace(100, 300, 40)
    slower = np.r_[base[0] - 20, base[1:-1] * 10, 1e7]
    assert paired_test(totals(base, slower)).p_value < 1e-6
    assert paired_test(totals(base, np.r_[base[:-1] + np.resize([5, -6, 2], 39), 1e7])).p_value > 0.3


def test_it_is_close_to_trying_every_sign():
    random, signs = np.random.default_rng(1), np.array(list(product((-1, 1), repeat=14)))
    for changes in random.normal(0.5, 1, (50, 14)):
        exact = np.mean(abs(signs @ changes) >= abs(changes.sum()) - 1e-9)
        assert 0.9 * exact - 0.002 <= paired_test(totals([0] * 14, changes)).p_value <= 1.3 * exact + 0.005


def test_unchanged_runs_have_an_interval_only_for_a_rate():
    same = totals([1, 0.5, 0], [1, 0.5, 0])
    assert paired_test(same)[2:6] == pytest.approx((0, -0.5615, 0.5615, 1), abs=5e-5)
    assert paired_test(same, may_be_rate=False)[2:6] == (0, None, None, 1)


@st.composite
def pairs_of_runs(draw):
    """Often with a real change, so that all three verdicts come up."""
    random, cases = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(1, 40))
    sample = draw(
        st.sampled_from(
            [
                lambda mean, shape: random.binomial(1, mean, shape),
                lambda mean, shape: random.beta(mean, 1 - mean, shape),
                lambda mean, shape: random.lognormal(3 * mean, 2, shape).round(),
            ]
        )
    )
    means, trials = st.sampled_from([0.05, 0.5, 0.7, 0.95]), st.sampled_from([1, 1, 2, 10])
    return [sample(draw(means), (cases, draw(trials))) for _ in range(2)]


@settings(max_examples=400)
@given(pairs_of_runs())
def test_the_interval_excludes_zero_exactly_when_there_is_a_verdict(runs):
    tested = paired_test(totals(*runs))
    if tested.ci_low is None:
        assert judged(totals(*runs)) == "inconclusive"
    else:
        assert tested.ci_low <= tested.delta <= tested.ci_high != tested.ci_low
        side = "improved" if tested.ci_low > 0 else "regressed" if tested.ci_high < 0 else "inconclusive"
        assert judged(totals(*runs)) == side


@given(pairs_of_runs(), st.sampled_from([0, 0.5, 1, 70]), st.integers(1, 1000))
def test_equal_cases_change_neither_the_test_nor_the_p_value(runs, value, cases):
    equal = totals([value] * cases, [[value - 0.25, value + 0.25]] * cases)
    assert paired_test(totals(*runs) + equal)[-2:] == paired_test(totals(*runs))[-2:]


@given(pairs_of_runs())
def test_swapping_the_runs_mirrors_the_result(runs):
    there, back = paired_test(totals(*runs)), paired_test(totals(*runs[::-1]))
    assert (back.delta, back.p_value, back.test) == (-there.delta, pytest.approx(there.p_value), there.test)
    if there.ci_low is not None:
        assert (back.ci_low, back.ci_high) == pytest.approx((-there.ci_high, -there.ci_low))


@given(pairs_of_runs(), st.sampled_from([1e-9, 0.1, 100, 1e90]))
def test_order_and_units_change_no_p_value(runs, scale):
    edited = paired_test(totals(*(run[::-1, ::-1] * scale for run in runs)))
    assert edited.p_value == pytest.approx(paired_test(totals(*runs)).p_value, rel=1e-4)


@given(pairs_of_runs())
def test_splits_add_up_to_the_whole(runs):
    parts = (totals(*(run[start::3] for run in runs)) for start in range(min(3, len(runs[0]))))
    assert astuple(sum(parts, Differences())) == pytest.approx(astuple(totals(*runs)), abs=1e-6)
