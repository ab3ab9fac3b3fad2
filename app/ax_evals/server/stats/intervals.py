"""A mean over cases, with its 95% interval."""

from dataclasses import dataclass
from math import hypot, inf, sqrt

from ax_evals.records.runs import Statistic
from ax_evals.server.stats.distributions import Z_95, t_95

# Numbers this close, relative to their size, differ only by rounding.
ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class Values:
    """Totals of `x`, a case's value averaged over its trials. Beside each is its SQL. Add them to join splits."""

    n: int = 0  # count(x)
    total: float = 0.0  # sum(x)
    # Squares are taken around the mean, since sum(x * x) loses the spread of large scores.
    spread: float = 0.0  # var_pop(x) * count(x)
    least: float = inf  # min(x)
    most: float = -inf  # max(x)

    def __add__(self, other: "Values") -> "Values":
        if not (self.n and other.n):
            return self if self.n else other
        n, gap = self.n + other.n, self.total / self.n - other.total / other.n
        spread = self.spread + other.spread + gap * gap * self.n * other.n / n
        return Values(n, self.total + other.total, spread, min(self.least, other.least), max(self.most, other.most))


def estimate(values: Values, *, may_be_rate: bool = True) -> Statistic:
    """Wilson's interval if every value is within 0 to 1. Otherwise Student's, or none if the values are all equal."""
    n = values.n
    if not n:
        return {"n": 0, "mean": None, "stderr": None, "ci_low": None, "ci_high": None}
    mean = min(max(values.total / n, values.least), values.most)
    constant = values.most - values.least <= ROUNDING * abs(mean)
    spread = 0.0 if constant else values.spread
    stderr = sqrt(spread / (n - 1) / n) if n > 1 else None
    low = high = None
    if may_be_rate and values.least >= 0 and values.most <= 1:
        low, high = mean - wilson_margin(n, spread / n, mean), mean + wilson_margin(n, spread / n, 1 - mean)
    elif stderr and mean - (margin := t_95(n - 1) * stderr) < mean + margin:
        low, high = mean - margin, mean + margin
    return {"n": n, "mean": mean, "stderr": stderr, "ci_low": low, "ci_high": high}


def wilson_margin(n: int, variance: float, room: float, z: float = Z_95) -> float:
    """How far a mean may be from the truth on one side, if cases not yet seen may lie `room` from it on that side.

    Such cases would move the mean by e and make the variance (1 - e / room)(variance + e * room). The margin is the e
    that is z standard errors long. On 0/1 values that is Wilson's interval.
    """
    if room <= 0:
        return 0.0
    weight = z * z / n
    half_slope = weight * (room - variance / room) / 2
    root = hypot(half_slope, sqrt((1 + weight) * weight * variance))
    # Two forms of one root of the quadratic. Each avoids subtracting nearly equal numbers.
    return min(room, (half_slope + root) / (1 + weight) if half_slope >= 0 else weight * variance / (root - half_slope))
