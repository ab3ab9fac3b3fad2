"""Places on a leaderboard, and which runs cannot be told from the best."""

from collections.abc import Sequence
from math import comb, isclose

from ax_evals.server.stats.intervals import ROUNDING
from ax_evals.server.stats.paired import Differences, p_value

# Less than 5%, because approximate p-values are least exact as far out as many runs take them.
_FALSE_LEADS = 0.035


def ranks(means: Sequence[float]) -> list[int]:
    """For means sorted best first. Equal means share a place, as in 1, 1, 3."""
    places: list[int] = []
    for index, mean in enumerate(means):
        places.append(places[-1] if index and isclose(mean, means[index - 1], rel_tol=ROUNDING) else index + 1)
    return places


def tied_with_best(against_best: Differences, runs: int) -> bool:
    """`runs` counts all that are ranked. Any of them might have come first, so the correction is for every pair."""
    return p_value(against_best) * comb(runs, 2) >= _FALSE_LEADS or runs < 2
