"""The figures of a comparison, from the sums that PostgreSQL makes over two runs' paired cases."""

from collections import defaultdict
from typing import Any

from ax_evals.records.analysis import (
    FAR_FALL,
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
from ax_evals.server.core.db.session import as_shape
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.pacing import paced
from ax_evals.server.runs.metrics import BUILT_IN, GRADER_PREFIX, Metric, metric_of
from ax_evals.server.stats.paired import Differences, PairedTest, paired_test, verdict
from ax_evals.server.stats.rounding import rounded

_WORSE_TAGS, _COLLAPSED_TAGS, _BETTER_TAGS = 8, 4, 4
_NOTHING_TESTED = dict.fromkeys(PairedTest._fields)


class _Sums:
    def __init__(self) -> None:
        self.differences = Differences()
        self.excluded = dict.fromkeys(Exclusions.__annotations__, 0)

    def add(self, reason: str, cases: int, base_scored: int, scored: int, paired: Differences) -> None:
        if reason:
            self.excluded[reason] += cases
            return
        self.differences += paired
        self.excluded["missing"] += base_scored - paired.n
        self.excluded["base_missing"] += scored - paired.n
        self.excluded["other"] += cases - base_scored - scored + paired.n


async def compare_runs(
    call: Call, view: View, grader: str | None, split: Split | None, tag: str | None
) -> tuple[Metric, Comparison]:
    """The view holds the base and then the candidate."""
    ids = {"base_run_id": view.runs[0]["id"], "run_id": view.runs[1]["id"]}
    base, candidate = await call.rows("compared_runs", run_ids=list(ids.values()))
    keys = {run["id"]: run["keys"] for run in (base, candidate)}
    main = await view.metric(call, grader, keys)
    present = {main.key, ERROR_RATE}.union(*keys.values())
    ordered = [*filter(present.__contains__, BUILT_IN), *sorted(present.difference(BUILT_IN))]
    # The first is also summed by tag.
    wanted = sorted(ordered, key=lambda key: key != main.key)

    overall: defaultdict[str, _Sums] = defaultdict(_Sums)
    by_split: defaultdict[str, _Sums] = defaultdict(_Sums)
    by_tag: defaultdict[str, Differences] = defaultdict(Differences)
    totals = await call.tuples("compare_totals", **ids, metrics=wanted, split=split, tag=tag)
    async for key, label, cases, base_scored, scored, *sums in paced(totals):
        paired = Differences(*sums)
        if key is None:
            for name in decode(label):
                by_tag[name] += paired
            continue
        own_split, _, reason = label.partition(" ")
        overall[key].add(reason, cases, base_scored, scored, paired)
        if key == main.key:
            by_split[own_split].add(reason, cases, base_scored, scored, paired)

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
        "graders_changed": _graders_changed(base["metadata"], candidate["metadata"]),
    }
    return main, as_shape(Comparison, comparison)


def _compared(metric: Metric, sums: _Sums) -> SplitComparison:
    figures, reasons = _paired(metric, sums.differences), as_shape(Exclusions, sums.excluded)
    return {"metric": metric.name, **figures, "excluded": sum(sums.excluded.values()), "excluded_because": reasons}


def _paired(metric: Metric, sums: Differences) -> Paired:
    fixed, broken = (sums.rose, sums.fell) if metric.higher_is_better else (sums.fell, sums.rose)
    figures, outcome = _NOTHING_TESTED, "inconclusive"
    if sums.n:
        tested = paired_test(sums, may_be_rate=metric.may_be_rate)
        figures = rounded(tested._asdict())
        outcome = verdict(tested.p_value, tested.delta, higher_is_better=metric.higher_is_better)
    return as_shape(Paired, {"n": sums.n, **figures, "fixed": fixed, "broken": broken, "verdict": outcome})


def _moved_most(tags: list[TagComparison], metric: Metric) -> list[TagComparison]:
    """Gains never crowd out a fall, and a small tag that collapsed has a place of its own, for the gate."""

    def gain(each: TagComparison) -> float:
        return (each["delta"] or 0) * (1 if metric.higher_is_better else -1)

    tags.sort(key=lambda each: (each["p_value"], -abs(gain(each)), each["tag"]))
    worse, better = [each for each in tags if gain(each) < 0], [each for each in tags if gain(each) > 0]
    collapsed = [each for each in worse[_WORSE_TAGS:] if each["broken"] == each["n"] or gain(each) < -FAR_FALL]
    collapsed.sort(key=lambda each: (gain(each) >= -FAR_FALL, gain(each) * each["n"]))
    return worse[:_WORSE_TAGS] + collapsed[:_COLLAPSED_TAGS] + better[:_BETTER_TAGS]


def _graders_changed(base_metadata: Any, metadata: Any) -> list[str]:
    before, after = (decode(each).get("grader_fingerprints") for each in (base_metadata, metadata))
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return []
    return sorted(name for name in before.keys() & after.keys() if before[name] != after[name])
