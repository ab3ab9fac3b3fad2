import numpy as np
import pytest
from scipy import stats

from ax_evals.server.stats.paired import Differences, paired_test, verdict


def counted(n, rose, fell):
    return paired_test(Differences(n, (rose - fell) / n, 0, rose, fell, binary=True), is_rate=True)


def test_mcnemar_with_the_bonett_price_interval():
    assert counted(1319, 209, 152)[:3] == pytest.approx((0.01498, 0.07132, 0.0031507), abs=5e-6)
    assert counted(3, 3, 0).ci_high == 1


@pytest.mark.parametrize(("rose", "fell"), [(8, 2), (0, 1), (0, 2), (5, 5), (6, 5), (0, 60), (500_900, 499_100)])
def test_the_exact_test_agrees_with_scipy(rose, fell):
    assert counted(10**6, rose, fell).p_value == pytest.approx(
        stats.binomtest(rose, rose + fell).pvalue, abs=0, rel=1e-6
    )


@pytest.mark.parametrize("n", [20, 500])
@pytest.mark.parametrize("kind", ["one trial", "four trials", "continuous"])
@pytest.mark.parametrize("gain", [0, 0.1])
def test_false_verdicts_and_coverage_in_simulation(n, kind, gain):
    random, repeats = np.random.default_rng(7), 2000
    false_verdicts = covered = 0
    for _ in range(repeats):
        ease = random.uniform(0.1, 0.8, n)
        chances = np.stack([ease, ease + gain])
        trials = 4 if kind == "four trials" else 1
        values = random.normal(chances, 0.2) if kind == "continuous" else random.binomial(trials, chances) / trials
        changes = values[1] - values[0]
        rose, fell, binary = int((changes > 0).sum()), int((changes < 0).sum()), kind == "one trial"
        differences = Differences(n, changes.mean(), changes.std(ddof=1), rose, fell, binary)
        tested = paired_test(differences, is_rate=kind != "continuous")
        wrong = ("regressed",) if gain else ("improved", "regressed")
        false_verdicts += verdict(tested.p_value, differences.mean, higher_is_better=True) in wrong
        covered += tested.ci_low <= gain <= tested.ci_high
    # 2,000 repeats measure 5% to within about one point.
    assert false_verdicts / repeats <= 0.062
    assert 0.935 <= covered / repeats <= 0.98
