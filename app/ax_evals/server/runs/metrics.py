"""What a run is measured by: the built-in metrics, and each grader."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, NamedTuple

from pydantic import Field

from ax_evals.errors import InvalidArgument
from ax_evals.records.analysis import Direction
from ax_evals.records.runs import COST, ERROR_RATE, LATENCY, PASS_RATE
from ax_evals.server.core.fields import Label

# A metric's key, under which the database stores it, is a built-in name or this and a grader's name.
GRADER_PREFIX = "scores."
BUILT_IN = (PASS_RATE, ERROR_RATE, LATENCY, COST)

MetricName = Annotated[Label | None, Field(description="Or error_rate, latency_ms, cost_usd. Default: pass_rate")]


class Metric(NamedTuple):
    key: str
    name: str
    direction: Direction

    @property
    def higher_is_better(self) -> bool:
        return self.direction["higher_is_better"]

    @property
    def may_be_rate(self) -> bool:
        return self.key not in (LATENCY, COST)


def metric_of(key: str, declared: Mapping[str, bool]) -> Metric:
    """`declared` says for the eval's graders whether higher is better."""
    if key in BUILT_IN:
        return Metric(key, key, {"higher_is_better": key == PASS_RATE, "direction": "built_in"})
    name = key.removeprefix(GRADER_PREFIX)
    if name in declared:
        return Metric(key, name, {"higher_is_better": declared[name], "direction": "declared"})
    return Metric(key, name, {"higher_is_better": True, "direction": "assumed"})


def metric_key(name: str, graders: Collection[str]) -> str:
    """What a `grader` argument means. A grader that has a built-in name comes first."""
    return name if name in BUILT_IN and name not in graders else GRADER_PREFIX + name


def asked_for(name: str, graders: Collection[str]) -> str:
    if name not in graders and name not in BUILT_IN:
        others = f"They have: {', '.join(sorted(graders))[:2000]}." if graders else "They have no grader."
        raise InvalidArgument(
            f"grader: no run here has scores of that name. {others} It may also be {', '.join(BUILT_IN)}."
        )
    return metric_key(name, graders)


def headline(keys_by_run: Iterable[Collection[str]]) -> str:
    """The default metric: the one that most of the runs have, the pass rate first and then graders by name."""
    runs = list(keys_by_run)
    graders = sorted({key for keys in runs for key in keys if key not in BUILT_IN})
    return max((PASS_RATE, *graders), key=lambda key: sum(key in keys for keys in runs))
