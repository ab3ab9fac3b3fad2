"""Pass rates, from how many cases passed how many of their trials."""

from collections.abc import Sequence
from math import fsum, sqrt
from typing import NamedTuple

from ax_evals.records.runs import Statistic
from ax_evals.server.stats.intervals import estimate


class Tally(NamedTuple):
    passed: int
    trials: int
    cases: int


def pass_rate(tallies: Sequence[Tally]) -> Statistic:
    n = sum(tally.cases for tally in tallies)
    if n == 0:
        return estimate(0, None, None, binary=False, rate=True)
    mean = fsum(cases * passed / trials for passed, trials, cases in tallies) / n
    squares = fsum(cases * (passed / trials - mean) ** 2 for passed, trials, cases in tallies)
    binary = all(passed in (0, trials) for passed, trials, _ in tallies)
    return estimate(n, mean, sqrt(squares / (n - 1)) if n > 1 else None, binary=binary, rate=True)


def pass_hat_k(tallies: Sequence[Tally]) -> dict[str, float]:
    """The chance that k trials of a case all pass: C(passed, k) / C(trials, k), one factor for each further k."""
    n = sum(tally.cases for tally in tallies)
    chances = [1.0] * len(tallies)
    by_k = {}
    for drawn in range(min((tally.trials for tally in tallies), default=0)):
        chances = [
            chance * max(0, tally.passed - drawn) / (tally.trials - drawn)
            for chance, tally in zip(chances, tallies, strict=True)
        ]
        by_k[str(drawn + 1)] = fsum(chance * tally.cases for chance, tally in zip(chances, tallies, strict=True)) / n
    return by_k
