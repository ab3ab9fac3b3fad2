"""Whether a few cases, such as a small tag's, fell too far for noise.

The paired test counts only the cases that changed, so four that all broke tell it no more than four tosses of a coin.
But it is rare for all of four to change at all: even the flakiest case passes and then fails only one time in four.
"""

from collections.abc import Iterable
from math import comb, floor

from ax_evals.records.analysis import FAR_FALL, Paired

# The paired test is sure enough of a collapse of more cases than this.
SMALL = 12
# The least that finds three broken cases of three, or one case of three trials.
_FALSE_ALARMS = 1 / 64
# A group of coin tosses looks flaky about one time in three, so each one that does stands for three.
_FLAKY_PER_SEEN = 3
# More would change no outcome that matters, and make the sum slow.
_MOST_TRIALS = 20
# A figure has six significant digits.
_ROUNDING = 1e-3


def fell_far(group: Paired, higher_is_better: bool) -> bool:
    """Whether a small group's mean got worse by more than half of the way from 1 to 0."""
    if group["n"] > SMALL or group["base_mean"] is None or group["mean"] is None:
        return False
    fall = (group["base_mean"] - group["mean"]) * (1 if higher_is_better else -1)
    return fall > FAR_FALL and all(0 <= mean <= 1 for mean in (group["base_mean"], group["mean"]))


def looks_flaky(group: Paired) -> bool:
    """Most of its cases changed, and some for the better. So one collapse never excuses another."""
    return group["fixed"] > 0 and group["n"] <= SMALL and 2 * (group["fixed"] + group["broken"]) > group["n"]


def chance_of_fall(group: Paired, trials: int) -> float:
    """How often it would fall so far if every trial of both runs were a toss of a coin, the flakiest agent there is."""
    each_run = group["n"] * min(trials, _MOST_TRIALS)
    # The base's passes and the candidate's failures.
    against = floor(each_run * (1 + abs(group["delta"] or 0)) + _ROUNDING)
    ways = sum(comb(2 * each_run, count) for count in range(against, 2 * each_run + 1))
    return ways / (1 << 2 * each_run)


def collapsed(group: Paired, trials: int, others: Iterable[Paired]) -> bool:
    """For a group that fell far. Any flaky group that is large enough might have done so instead.

    `others` is read only as far as the answer needs.
    """
    chance = total = chance_of_fall(group, trials)
    rivals = (other for other in others if looks_flaky(other) and other["n"] >= group["broken"])
    while total <= _FALSE_ALARMS:
        if next(rivals, None) is None:
            return True
        total += _FLAKY_PER_SEEN * chance
    return False
