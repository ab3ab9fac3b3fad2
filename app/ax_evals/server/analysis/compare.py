"""Comparing two runs: the figures, and pages of the cases that changed."""

from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Raw
from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.records.analysis import Change, ComparePage, Comparison
from ax_evals.records.datasets import Split
from ax_evals.server.analysis.comparison import compare_runs
from ax_evals.server.analysis.overviews import read_samples
from ax_evals.server.analysis.views import View, read_view
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label, Reference
from ax_evals.server.core.json_values import encode
from ax_evals.server.core.memory import remembered
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.runs.metrics import BUILT_IN, Metric, MetricName
from ax_evals.server.runs.runs import LatestRun, base_run_id, latest_run_id
from ax_evals.server.stats.rounding import six_digits

CompareField = Literal["input", "expected", "base_output", "output", "error"]

_METRICS_BYTES = 15_000  # Of a default reply.
_ROW_BYTES = 400  # In memory, besides its key and tags.


class Compare(Paged, OnEval):
    run_id: LatestRun = None
    base_run_id: Annotated[Reference | None, Field(description="Default: the previous run on these cases")] = None
    split: Split | None = None
    tag: Label | None = None
    grader: MetricName = None
    change: Annotated[Change | None, Field(description="List only these rows")] = None
    fields: Annotated[list[CompareField] | None, Field(description="Add these to each row", fail_fast=True)] = None


class _Compared(NamedTuple):
    metric: Metric
    whole: Any  # The comparison, encoded.
    short: Any  # The same, with only as many metrics as a default reply has room for.
    changes: list[tuple[Change, str, Split, float, float, str]]  # In the order of the pages.


@operation(Scope.READ)
async def eval_compare(call: Call, args: Compare) -> ComparePage:
    """Tells whether a run really improved or regressed on a base run, by a paired test: overall, by split, for every
    grader, errors, latency and cost, and for the tags that moved most. A gain on train but not on test suggests
    overfitting. Rows are the cases that changed, broken first; give fields to see why in the same call.
    Hidden test cases count only in the totals."""
    pager = Pager.of(call, args)
    # The token keeps the runs, so that one which completes meanwhile does not take over the listing.
    base_id, run_id, *after = pager.after or await _choose_runs(call, args)
    view = await read_view(call, [base_id, run_id])
    key = (view.key, args.grader, args.split, args.tag)
    found = await remembered(call, key, lambda: _work_out(call, view, args), settled=view.settled)

    position = itemgetter(0, 1)
    start = bisect_right(found.changes, tuple(after or (args.change or "", "")), key=position)
    end = bisect_left(found.changes, ("fixed", ""), key=position) if args.change == "broken" else len(found.changes)
    rows: list[Any] = [_row(*each) for each in found.changes[start : min(end, start + pager.limit)]]
    if args.fields and rows:
        await _add_fields(call, view, found.metric, rows, args.fields, pager.max_bytes)

    comparison = found.whole if args.page_size else found.short
    page = pager.page(
        rows, lambda row: (base_id, run_id, row["change"], row["case_key"]), beside=[comparison, view.runs]
    )
    held_out = max([await view.held_out(call, each, args.split, args.tag) for each in view.hidden])
    return {"comparison": comparison, "base_run": view.runs[0], "run": view.runs[1], "held_out": held_out, **page}


async def _choose_runs(call: Call, args: Compare) -> tuple[str, str]:
    run_id = call.run_id or await latest_run_id(call)
    base_id = call.base_run_id or await base_run_id(call, run_id, args.split)
    if base_id is None:
        raise NotFound(
            "No earlier completed run covers this run's cases, or none that is trusted as it is. "
            "Give a split, or one from eval_runs as base_run_id."
        )
    return base_id, run_id


async def _work_out(call: Call, view: View, args: Compare) -> tuple[_Compared, int]:
    metric, comparison = await compare_runs(call, view, args.grader, args.split, args.tag)
    whole = Raw(encode(comparison))
    short = Raw(encode(_with_fewer_metrics(comparison))) if len(whole) > _METRICS_BYTES else whole
    ids = {"base_run_id": view.runs[0]["id"], "run_id": view.runs[1]["id"]}
    scope = {"metric": metric.key, "split": args.split, "tag": args.tag, "higher_is_better": metric.higher_is_better}
    changes = await call.tuples("changed_cases", **ids, **scope)
    size = len(whole) + len(short) + sum(_ROW_BYTES + len(key) + len(tags) for _, key, *_, tags in changes)
    return _Compared(metric, whole, short, changes), size


def _row(change: Change, case_key: str, split: Split, base: float, own: float, tags: str) -> dict[str, Any]:
    if (shown := (six_digits(base), six_digits(own)))[0] != shown[1]:
        base, own = shown
    return {"case_key": case_key, "split": split, "change": change, "base": base, "candidate": own, "tags": Raw(tags)}


def _with_fewer_metrics(comparison: Comparison) -> Comparison:
    metrics, kept, room = comparison["metrics"], set(), _METRICS_BYTES

    def priority(name: str) -> tuple[bool, bool, float]:
        p_value = metrics[name]["p_value"]
        return name not in BUILT_IN, metrics[name]["verdict"] != "regressed", 1 if p_value is None else p_value

    for name in sorted(metrics, key=priority):
        if (room := room - len(encode({name: metrics[name]}))) >= 0:
            kept.add(name)
    if len(kept) == len(metrics):
        return comparison
    fewer = {name: figures for name, figures in metrics.items() if name in kept}
    return {**comparison, "metrics": fewer, "metrics_left_out": len(metrics) - len(kept)}


async def _add_fields(
    call: Call, view: View, metric: Metric, rows: list[Any], fields: list[CompareField], max_bytes: int
) -> None:
    """Of each run, the trial that shows the change best. A row past `max_bytes` is on the next page."""
    by_key: dict[str, Any] = {row["case_key"]: row for row in rows}
    fell = [key for key, row in by_key.items() if row["candidate"] < row["base"]]
    rose = [key for key, row in by_key.items() if row["candidate"] > row["base"]]
    of_base = {"base_output": "output"} if "base_output" in fields else {}
    of_candidate: dict[str, str] = {name: name for name in fields if name != "base_output"}
    for run, lowest, names in zip(view.runs, (rose, fell), (of_base, of_candidate), strict=True):
        if names:
            samples: list[Any] = await read_samples(
                call, run["id"], list(by_key), metric.key, lowest, names.values(), max_bytes
            )
            for sample in samples:
                shown = {name: sample[source] for name, source in names.items()}
                by_key[sample["case_key"]] |= {"erased": True} if sample["erased"] else shown
