"""Which of a gate's many comparisons count as regressions, and when broken cases are only noise."""

from collections.abc import Mapping
from typing import TypeVar

from ax_evals.records.analysis import FEWEST_FOR_A_VERDICT, Paired

Name = TypeVar("Name")

# The gate promises 5%. Collapses of small groups take up to 2%.
_FALSE_ALARMS = 0.03


def could_differ(comparison: Paired) -> bool:
    return comparison["fixed"] + comparison["broken"] >= FEWEST_FOR_A_VERDICT


def regressions(comparisons: Mapping[Name, Paired], others: int = 0) -> list[Name]:
    """The names of those that regressed, surest first, by Holm's method on one-sided p-values.

    `others` counts those that were tested as well, but are not given. One in which too few cases changed cannot raise
    a false alarm, so it does not make the rest harder to fail.
    """
    tested = others + sum(map(could_differ, comparisons.values()))
    suspects = {
        name: (each["p_value"] or 0) / 2 for name, each in comparisons.items() if each["verdict"] == "regressed"
    }
    found: list[Name] = []
    for name in sorted(suspects, key=suspects.__getitem__):
        if suspects[name] * (tested - len(found)) > _FALSE_ALARMS:
            break
        found.append(name)
    return found


def broken_is_noise(comparison: Paired) -> bool:
    """Whether cases moved both ways and about cancel out, as they do when a flaky agent is run twice.

    The test decides, not the two counts: with one trial against ten, far more cases move one way than the other.
    """
    return bool(comparison["fixed"] and comparison["broken"] and comparison["verdict"] == "inconclusive")
