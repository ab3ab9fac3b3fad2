"""Whether one run differs from another, from totals over their paired cases."""

from math import inf, sqrt
from typing import NamedTuple

from msgspec import Struct

from ax_evals.records.analysis import Test, Verdict
from ax_evals.server.stats.distributions import NORMAL, Z_95, beta_cdf, t_95
from ax_evals.server.stats.intervals import ROUNDING, wilson_margin

SIGNIFICANCE = 0.05

# 0.3 - 0.2 and 0.8 - 0.7 differ in their last bits, and differences of larger scores in more. They are one size.
_SAME_SIZE = 1e-6


class Differences(Struct, frozen=True):
    """Totals over the cases that both runs scored. Beside each is its SQL. Add them to join splits.

    `b`, `vb` and `nb` are the avg, var_pop and count of a case's trials in the base, and `c`, `vc` and `nc` in the
    candidate. The difference `d` ignores rounding, and sizes whose square PostgreSQL would refuse as an underflow:

        case when abs(c - b) * 1e12 <= greatest(abs(b), sqrt(vb), 1e-128) then 0 else c - b end

    With unequal trials, `e` is the variance of `d` if the case's trials were dealt to the runs at random, less `d * d`:

        case when d = 0 or nb = nc then 0
        else ((nb * vb + nc * vc) * (nb + nc) + d * d * nb * nc) / (nb * nc * (nb + nc - 1)) - d * d end
    """

    n: int = 0  # count(*)
    base_total: float = 0.0  # sum(b)
    total: float = 0.0  # sum(c)
    outside: bool = False  # bool_or(least(b, c) < 0 or greatest(b, c) > 1)
    rose: int = 0  # count(*) filter (where d > 0)
    fell: int = 0  # count(*) filter (where d < 0)
    net: float = 0.0  # sum(d)
    size: float = 0.0  # sum(abs(d))
    squares: float = 0.0  # sum(d * d)
    smallest: float = inf  # coalesce(min(abs(d)) filter (where d <> 0), 'infinity')
    largest: float = 0.0  # max(abs(d))
    uneven: float = 0.0  # sum(e)
    uneven_above: float = 0.0  # sum(greatest(e, 0))

    def __add__(self, other: "Differences") -> "Differences":
        if not (self.n and other.n):
            return self if self.n else other
        return Differences(
            self.n + other.n,
            self.base_total + other.base_total,
            self.total + other.total,
            self.outside or other.outside,
            self.rose + other.rose,
            self.fell + other.fell,
            self.net + other.net,
            self.size + other.size,
            self.squares + other.squares,
            min(self.smallest, other.smallest),
            max(self.largest, other.largest),
            self.uneven + other.uneven,
            self.uneven_above + other.uneven_above,
        )

    @property
    def delta(self) -> float:
        return self.net / self.n if abs(self.net) > ROUNDING * self.size else 0.0

    @property
    def null_variance(self) -> float:
        """The variance of `net` between equal agents.

        One trial against ten gives many small differences one way and a few large ones the other. When the large ones
        happen to be absent the squares are too small, and only the spread among a case's trials shows it. One large
        difference may offset most of what the other cases show, but not all: the quarter was set by simulation.
        """
        return self.squares + max(self.uneven, self.uneven_above / 4)

    @property
    def symmetric(self) -> bool:
        """Whether a rise and a fall can be taken as equally likely, as the exact tests need."""
        return self.uneven_above <= ROUNDING * self.squares


class PairedTest(NamedTuple):
    base_mean: float
    mean: float
    delta: float
    ci_low: float | None
    ci_high: float | None
    p_value: float
    test: Test


def paired_test(differences: Differences, *, may_be_rate: bool = True) -> PairedTest:
    """Needs at least one pair. `may_be_rate` is false for latency and cost, which 1 does not bound."""
    n, p = differences.n, p_value(differences)
    test: Test = "sign_flip"
    if _all_one_size(differences):
        test = "mcnemar" if may_be_rate and differences.smallest in (1, inf) else "sign"
    low, high = _interval(differences, p, is_rate=may_be_rate and not differences.outside)
    return PairedTest(differences.base_total / n, differences.total / n, differences.delta, low, high, p, test)


def verdict(p_value: float, delta: float, *, higher_is_better: bool) -> Verdict:
    if p_value >= SIGNIFICANCE:
        return "inconclusive"
    return "improved" if (delta > 0) == higher_is_better else "regressed"


def p_value(differences: Differences) -> float:
    """Two-sided: the chance of so large a net change if each changed case were as likely to have gone the other way."""
    if not differences.delta:
        return 1.0
    along, against = differences.rose, differences.fell
    if differences.net < 0:
        along, against = against, along
    # The chance of the signs that were seen, or of these with cases turned to agree with the rest.
    seen = 0.5**along
    if not against and differences.symmetric:
        tail = seen
    elif _all_one_size(differences):
        tail = beta_cdf(0.5, along, against + 1) if along > against + 1 else 0.5  # The binomial's tail.
    else:
        tail = seen + _flipped_tail(differences)  # A smooth curve alone is too low when few cases changed.
    return min(1.0, 2 * tail)


def _all_one_size(differences: Differences) -> bool:
    return differences.symmetric and differences.largest <= differences.smallest * (1 + _SAME_SIZE)


def _flipped_tail(differences: Differences) -> float:
    """The largest difference takes each sign in turn, so that one outlier neither hides a change nor makes one.

    Of the rest, the share of their size that points one way is close to a beta with the same variance.
    """
    largest, others = differences.largest, differences.rose + differences.fell - 1
    size, squares = differences.size - largest, differences.squares - largest * largest
    if not others or size <= 0:
        return 0.5
    # As many equal differences would vary as much. The bounds hold it against rounding.
    effective = min(size * size / squares, others) if squares > 0 else others
    # The beta fits worse the more the sizes differ, so it is widened for them, by an amount set by simulation.
    shape = max(effective - 1, _SAME_SIZE) / 2 * effective / (effective + 5 * (1 - effective / others) ** 2)
    # Averages of a few trials move in steps, which the smallest difference stands for: a continuity correction.
    net = abs(differences.net) * sqrt(differences.squares / differences.null_variance) - differences.smallest
    return sum(beta_cdf((1 - (net + first) / size) / 2, shape, shape) for first in (-largest, largest)) / 2


def _interval(differences: Differences, p: float, *, is_rate: bool) -> tuple[float, float] | tuple[None, None]:
    """Wilson's interval on the differences, with the end nearer zero set by the test so that the two agree."""
    n, distance = differences.n, abs(differences.delta)
    variance = max(0.0, differences.squares / n - distance**2)
    if is_rate:
        inward, outward = (wilson_margin(n, variance, room) for room in (1 + distance, 1 - distance))
    elif n > 1 and differences.size:
        # Nothing bounds these values, so unseen cases are taken to lie twice a typical change from the mean.
        room = 2 * differences.null_variance / differences.size
        inward = outward = wilson_margin(n, variance * n / (n - 1), room, t_95(n - 1))
    else:
        return None, None

    z = -NORMAL.inv_cdf(max(p / 2, 1e-300))
    if p >= SIGNIFICANCE:
        near = min(0.0, inward * (z / Z_95 - 1))
    else:
        # An exact test can be far surer of the sign than the standard error is of the size.
        z = min(z, 1 + max(1.0, abs(differences.net) / sqrt(differences.null_variance)))
        near = max(distance - inward, distance * max(1 - Z_95 / z, ROUNDING))
    near, far = max(near, -1.0) if is_rate else near, distance + outward
    return (near, far) if differences.delta >= 0 else (-far, -near)
