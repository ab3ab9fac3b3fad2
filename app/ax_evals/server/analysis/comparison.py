"""The figures of a comparison, from the sums that PostgreSQL makes over two runs' paired cases."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from ax_evals.records.analysis import (
    FEWEST_FOR_A_VERDICT,
    Comparison,
    Exclusions,
    MetricComparison,
    Paired,
    SplitComparison,
    TagComparison,
)
from ax_evals.records.datasets import SPLITS, Split
from ax_evals.records.runs import ERROR_RATE
from ax_evals.server.analysis.views import View
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row, as_shape
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.pacing import paced
from ax_evals.server.runs.metrics import BUILT_IN, GRADER_PREFIX, Metric, metric_of
from ax_evals.server.stats.paired import Differences, paired_test, verdict
from ax_evals.server.stats.rounding import rounded

_WORSE_TAGS, _COLLAPSED_TAGS, _BETTER_TAGS = 8, 4, 4


@dataclass
class _Sums:
    differences: Differences = field(default_factory=Differences)
    excluded: Counter[str] = field(default_factory=Counter)

    def add(self, row: Row, reason: str) -> None:
        if reason:
            self.excluded[reason] += row["cases"]
            return
        self.differences += as_differences(row)
        missing, base_missing = row["base_scored"] - row["n"], row["scored"] - row["n"]
        other = row["cases"] - row["n"] - missing - base_missing
        self.excluded.update(missing=missing, base_missing=base_missing, other=other)


def as_differences(row: Row) -> Differences:
    return Differences(*[row[name] for name in Differences.__slots__])


async def compare_runs(
    call: Call, view: View, grader: str | None, split: Split | None, tag: str | None
) -> tuple[Metric, Comparison]:
    """The view holds the base and then the candidate."""
    ids = {"base_run_id": view.runs[0]["id"], "run_id": view.runs[1]["id"]}
    keys = await view.metric_keys(call)
    main = await view.metric(call, grader, keys)
    present = {main.key, ERROR_RATE}.union(*keys.values())
    ordered = [*filter(present.__contains__, BUILT_IN), *sorted(present.difference(BUILT_IN))]
    # The first is also summed by tag.
    wanted = sorted(ordered, key=lambda key: key != main.key)

    overall: defaultdict[str, _Sums] = defaultdict(_Sums)
    by_split: defaultdict[str, _Sums] = defaultdict(_Sums)
    by_tag: defaultdict[str, Differences] = defaultdict(Differences)
    async for row in paced(await call.rows("compare_totals", **ids, metrics=wanted, split=split, tag=tag)):
        if row["metric"] is None:
            for name in decode(row["label"]):
                by_tag[name] += as_differences(row)
            continue
        own_split, _, reason = row["label"].partition(" ")
        overall[row["metric"]].add(row, reason)
        if row["metric"] == main.key:
            by_split[own_split].add(row, reason)

    metrics: dict[str, MetricComparison] = {}
    for metric in (metric_of(key, view.declared) for key in ordered):
        name = metric.name
        while metric.key not in BUILT_IN and (name in BUILT_IN or name in metrics):
            name = GRADER_PREFIX + name
        metrics[name] = {**_compared(metric, overall[metric.key]), **metric.direction}
        if metric.key == main.key:
            headline = metrics[name]

    moved = [(name, sums) for name, sums in by_tag.items() if sums.rose or sums.fell]
    tags: list[TagComparison] = [{"tag": name, **_paired(main, sums)} async for name, sums in paced(moved)]
    comparison = {
        **headline,
        "splits": {name: _compared(main, by_split[name]) for name in SPLITS if name in by_split},
        "metrics": metrics,
        "tags": _moved_most(tags, main),
        "tags_tested": sum(each["fixed"] + each["broken"] >= FEWEST_FOR_A_VERDICT for each in tags),
        "graders_changed": _graders_changed(*(await call.one("compared_metadata", **ids)).values()),
    }
    return main, as_shape(Comparison, comparison)


def _compared(metric: Metric, sums: _Sums) -> SplitComparison:
    reasons = as_shape(Exclusions, {reason: sums.excluded[reason] for reason in Exclusions.__annotations__})
    figures = _paired(metric, sums.differences)
    return {"metric": metric.name, **figures, "excluded": sums.excluded.total(), "excluded_because": reasons}


def _paired(metric: Metric, sums: Differences) -> Paired:
    figures: dict[str, Any] = dict.fromkeys(Paired.__annotations__)
    fixed, broken = (sums.rose, sums.fell) if metric.higher_is_better else (sums.fell, sums.rose)
    figures.update(n=sums.n, fixed=fixed, broken=broken, verdict="inconclusive")
    if sums.n:
        tested = paired_test(sums, may_be_rate=metric.may_be_rate)
        figures |= rounded(tested._asdict())
        figures["verdict"] = verdict(tested.p_value, tested.delta, higher_is_better=metric.higher_is_better)
    return as_shape(Paired, figures)


def _moved_most(tags: list[TagComparison], metric: Metric) -> list[TagComparison]:
    """Gains never crowd out a fall, and a small tag in which every case broke has a place of its own."""

    def gain(each: TagComparison) -> float:
        return (each["delta"] or 0) * (1 if metric.higher_is_better else -1)

    tags.sort(key=lambda each: (each["p_value"], -abs(gain(each)), each["tag"]))
    worse, better = [each for each in tags if gain(each) < 0], [each for each in tags if gain(each) > 0]
    collapsed = [each for each in worse[_WORSE_TAGS:] if each["broken"] == each["n"]]
    return worse[:_WORSE_TAGS] + collapsed[:_COLLAPSED_TAGS] + better[:_BETTER_TAGS]


def _graders_changed(base_metadata: Any, metadata: Any) -> list[str]:
    before, after = (decode(each).get("grader_fingerprints") for each in (base_metadata, metadata))
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return []
    return sorted(name for name in before.keys() & after.keys() if before[name] != after[name])
