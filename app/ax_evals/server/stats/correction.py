"""Correcting a grader's pass rate with people's labels on a random sample."""

from collections.abc import Sequence
from functools import lru_cache
from math import hypot, sqrt
from typing import NamedTuple

from ax_evals.records.runs import Statistic
from ax_evals.server.stats.distributions import Z_95, beta_cdf

FEWEST_SAMPLED = 20


class Part(NamedTuple):
    """The cases to which the grader gave one verdict, and how people labelled those of them in the sample."""

    cases: int
    passed: int
    failed: int


def kappa(both_passed: int, grader_only: int, person_only: int, both_failed: int) -> float | None:
    """Cohen's. There is none if both gave every result the same verdict."""
    by_chance = (both_passed + grader_only) * (grader_only + both_failed)
    by_chance += (both_passed + person_only) * (person_only + both_failed)
    return round(2 * (both_passed * both_failed - grader_only * person_only) / by_chance, 6) if by_chance else None


def corrected_rate(parts: Sequence[Part]) -> Statistic:
    """Each part's rate among its labels, weighted by its share of the cases, with their Jeffreys intervals combined."""
    cases, sampled = sum(part.cases for part in parts), sum(part.passed + part.failed for part in parts)
    overall = sum(part.passed for part in parts) / sampled
    shares = [part.cases / cases for part in parts]
    rates = [part.passed / (part.passed + part.failed) if part.passed + part.failed else overall for part in parts]
    mean = sum(share * rate for share, rate in zip(shares, rates, strict=True))
    # The shares are themselves from a sample of cases, as any run's pass rate is.
    between = Z_95 * sqrt(sum(share * (rate - mean) ** 2 for share, rate in zip(shares, rates, strict=True)) / cases)
    below = above = between
    for share, rate, part in zip(shares, rates, parts, strict=True):
        low, high = _jeffreys(part.passed, part.failed)
        below, above = hypot(below, share * (rate - low)), hypot(above, share * (high - rate))
    return {
        "n": cases,
        "mean": round(mean, 6),
        "stderr": round((below + above) / 2 / Z_95, 6),
        "ci_low": round(max(0.0, mean - below), 6),
        "ci_high": round(min(1.0, mean + above), 6),
    }


@lru_cache(maxsize=4096)
def _jeffreys(passed: int, failed: int) -> tuple[float, float]:
    def quantile(share: float) -> float:
        low, high = 0.0, 1.0
        while high - low > 1e-7:
            middle = (low + high) / 2
            low, high = (middle, high) if beta_cdf(middle, passed + 0.5, failed + 0.5) < share else (low, middle)
        return high

    return quantile(0.025) if passed else 0.0, quantile(0.975) if failed else 1.0
