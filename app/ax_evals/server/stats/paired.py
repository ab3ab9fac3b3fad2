"""Whether one run differs from another, from sums over their paired cases."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ax_evals.records.analysis import Test, Verdict
from ax_evals.server.stats.intervals import Z_95, t_95

SIGNIFICANCE = 0.05


# 0.3 - 0.2 and 0.8 - 0.7 differ in their last bits. A spread this small beside the mean is only that.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Differences:
    """The candidate's value less the base's, over `n` cases."""

    n: int
    mean: float
    deviation: float
    rose: int
    fell: int
    binary: bool  # Every value of both runs is 0 or 1.


class PairedTest(NamedTuple):
    ci_low: float | None
    ci_high: float | None
    p_value: float
    test: Test


def paired_test(differences: Differences, *, is_rate: bool) -> PairedTest:
    """Needs at least one pair."""
    if differences.binary:
        return PairedTest(*_bonett_price(differences), _sign_p_value(differences), "mcnemar")
    if differences.deviation <= _ROUNDING * abs(differences.mean):
        # With no spread to measure, t would claim certainty.
        return PairedTest(None, None, _sign_p_value(differences), "sign")

    from scipy.special import stdtr

    freedom, stderr = differences.n - 1, differences.deviation / math.sqrt(differences.n)
    margin = t_95(freedom) * stderr
    bound = 1.0 if is_rate else math.inf
    p_value = 2 * float(stdtr(freedom, -abs(differences.mean) / stderr))
    low, high = max(differences.mean - margin, -bound), min(differences.mean + margin, bound)
    return PairedTest(low, high, p_value, "paired_t")


def verdict(p_value: float, delta: float, *, higher_is_better: bool) -> Verdict:
    if p_value >= SIGNIFICANCE:
        return "inconclusive"
    return "improved" if (delta > 0) == higher_is_better else "regressed"


def _sign_p_value(differences: Differences) -> float:
    """The two-sided exact test of rises against falls, which on 0/1 values is McNemar's."""
    from scipy.special import betainc

    fewer, more = sorted((differences.rose, differences.fell))
    # The binomial distribution's lower tail, in the form that stays exact for large counts.
    return 1.0 if more - fewer <= 1 else 2 * float(betainc(more, fewer + 1, 0.5))


def _bonett_price(differences: Differences) -> tuple[float, float]:
    n = differences.n + 2
    rose, fell = (differences.rose + 1) / n, (differences.fell + 1) / n
    margin = Z_95 * math.sqrt((rose + fell - (rose - fell) ** 2) / n)
    return max(rose - fell - margin, -1.0), min(rose - fell + margin, 1.0)
