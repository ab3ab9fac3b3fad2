"""Which of a gate's many comparisons count as regressions, and when broken cases are only noise."""

from collections.abc import Mapping
from typing import Any, TypeVar

from ax_evals.records.analysis import FEWEST_FOR_A_VERDICT

Name = TypeVar("Name")

# The gate promises 5%. The rest is kept back because some p-values are approximate.
_FALSE_ALARMS = 0.04


def regressions(comparisons: Mapping[Name, Mapping[str, Any]]) -> list[Name]:
    """The names of those that regressed, surest first, by Holm's method on one-sided p-values.

    Each comparison has `verdict`, `p_value`, `fixed` and `broken`, as `eval_compare` gives them. One in which too few
    cases changed cannot raise a false alarm, so it does not make the others harder to fail.
    """
    tested = sum(each["fixed"] + each["broken"] >= FEWEST_FOR_A_VERDICT for each in comparisons.values())
    suspects = {name: each["p_value"] / 2 for name, each in comparisons.items() if each["verdict"] == "regressed"}
    found: list[Name] = []
    for name in sorted(suspects, key=suspects.__getitem__):
        if suspects[name] * (tested - len(found)) > _FALSE_ALARMS:
            break
        found.append(name)
    return found


def broken_is_noise(comparison: Mapping[str, Any]) -> bool:
    """Whether cases moved both ways and about cancel out, as they do when a flaky agent is run twice.

    The test decides, not the two counts: with one trial against ten, far more cases move one way than the other.
    """
    return bool(comparison["fixed"] and comparison["broken"] and comparison["verdict"] == "inconclusive")
