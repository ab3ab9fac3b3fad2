"""The gate's look at groups that are too small for the paired test: a tag, the test split, or all that is compared."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple, Protocol

from ax_evals.cli.output import plural
from ax_evals.cli.runs.collapses import SMALL, chance_of_fall, collapsed, fell_far
from ax_evals.cli.runs.comparison_output import figure
from ax_evals.cli.runs.gate import parts_of, subject_of
from ax_evals.records.analysis import ChangedCase, ComparePage, Comparison, Paired
from ax_evals.records.runs import COST, LATENCY, PASS_RATE, Run

_DOUBTS_SHOWN = 3


class Compared(Protocol):
    def __call__(self, metric: str | None, rows: int, **narrower: str) -> ComparePage: ...


class _Fall(NamedTuple):
    metric: str
    where: str  # Empty for all of the cases.
    figures: Paired


def fewest_trials(runs: Sequence[Run]) -> int:
    """Of any case with a verdict, in any of the runs."""
    summaries = [(run["summary"] or {}).get("all") for run in runs]
    return min(max(map(int, summary["pass_hat_k"]), default=1) if summary else 1 for summary in summaries)


def find_collapses(judged: Sequence[Comparison], trials: int, compared: Compared) -> list[str]:
    """The gate's failures. It asks the server for more only if some group fell far."""

    @cache
    def changes(metric: str) -> list[ChangedCase]:
        return compared(metric, sys.maxsize)["rows"]

    @cache
    def on_tag(metric: str, tag: str) -> Paired:
        return compared(metric, 1, tag=tag)["comparison"]

    def others(fewest_cases: int) -> Iterator[Paired]:
        """A comparison lists only the tags that moved most, and a flaky one may not have moved on balance."""
        seen: set[tuple[str, int, int, int]] = set()
        for each in filter(_may_be_rate, judged):
            metric = each["metric"]
            groups = {"": each} | parts_of(each)
            tags = ((f"the tag {tag}", on_tag(metric, tag)) for tag in _may_be_flaky(changes(metric), fewest_cases))
            for name, group in chain(groups.items(), tags):
                # A grader that decides passing repeats the pass rate's figures.
                if (key := (name, group["n"], group["fixed"], group["broken"])) not in seen:
                    seen.add(key)
                    yield group

    def is_bounded(fall: _Fall) -> bool:
        if fall.metric == PASS_RATE or fall.figures["test"] == "mcnemar":
            return True
        values = [value for row in changes(fall.metric) for value in (row["base"], row["candidate"])]
        return bool(values) and 0 <= min(values) <= max(values) <= 1

    failures = []
    for fall in _falls(judged, fell_far):
        # A grader may have scored only one of a case's trials.
        counted = trials if fall.metric == PASS_RATE else 1
        if collapsed(fall.figures, counted, others(fall.figures["broken"])) and is_bounded(fall):
            where, chance = fall.where and f" on {fall.where}", chance_of_fall(fall.figures, counted)
            failures.append(f"{subject_of(fall.metric)} collapsed{where} (p = {chance:.2g})")
    return failures


def doubt_about_falls(judged: Sequence[Comparison]) -> str | None:
    """For a gate that passed, the falls that it could neither confirm nor rule out."""
    falls = sorted(_falls(judged, _looks_collapsed), key=lambda fall: -fall.figures["broken"])
    if not falls:
        return None
    named = [_describe(fall) for fall in falls[:_DOUBTS_SHOWN]] + ["others"] * (len(falls) > _DOUBTS_SHOWN)
    return (
        f"the change in {' and '.join(named)} cannot be told from noise with so few cases. "
        "To tell, add cases, or judge the pass rate of runs with more `--trials`. "
        "To fail on any broken case of a tag, add a gate with `--tag TAG --max-broken 0`"
    )


def _may_be_rate(comparison: Comparison) -> bool:
    return comparison["direction"] != "built_in" or comparison["metric"] not in (LATENCY, COST)


def _looks_collapsed(group: Paired, higher_is_better: bool) -> bool:
    """It fell far, or lost all that it had, however little that was."""
    lost_all = higher_is_better and group["mean"] == 0 < (group["base_mean"] or 0) <= 1
    return lost_all or fell_far(group, higher_is_better)


def _falls(judged: Sequence[Comparison], counts: Callable[[Paired, bool], bool]) -> list[_Fall]:
    falls: dict[object, _Fall] = {}
    for each in filter(_may_be_rate, judged):
        for where, group in ({"": each} | parts_of(each)).items():
            repeats_whole = where and group["n"] == each["n"]
            if counts(group, each["higher_is_better"]) and not repeats_whole:
                falls.setdefault((where, group["n"], group["delta"]), _Fall(each["metric"], where, group))
    return list(falls.values())


def _may_be_flaky(changes: Sequence[ChangedCase], fewest_cases: int) -> list[str]:
    changed = Counter(tag for row in changes for tag in row["tags"])
    with_a_fix = {tag for row in changes if row["change"] == "fixed" for tag in row["tags"]}
    return sorted(tag for tag in with_a_fix if fewest_cases / 2 < changed[tag] <= SMALL)


def _describe(fall: _Fall) -> str:
    metric, group = fall.metric, fall.figures
    what = fall.where if fall.where and metric == PASS_RATE else " on ".join(filter(None, (metric, fall.where)))
    means = f"{figure(metric, group['base_mean'])} to {figure(metric, group['mean'])}"
    return f"{what} ({means} over {plural(group['n'], 'case')})"
