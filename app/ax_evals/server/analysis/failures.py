"""Where a run's failures are concentrated."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from ax_evals.records.analysis import FailureGroup, FailurePage, FailureTotals, TagScore
from ax_evals.records.datasets import Split
from ax_evals.records.runs import PASS_RATE
from ax_evals.server.analysis.views import View, read_view
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import as_shape
from ax_evals.server.core.fields import Label
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.memory import remembered
from ax_evals.server.core.operation import operation
from ax_evals.server.core.pacing import paced
from ax_evals.server.core.paging import Pager
from ax_evals.server.runs.metrics import Metric, MetricName
from ax_evals.server.runs.runs import LatestRun, latest_run_id
from ax_evals.server.runs.summary import as_values
from ax_evals.server.stats.intervals import Values, estimate
from ax_evals.server.stats.rounding import rounded, six_digits

_WEAKEST_TAGS, _MOST_TAGS = 10, 200
_GROUP_BYTES = 800  # In memory, besides its name and keys.


class Failures(Paged, OnEval):
    run_id: LatestRun = None
    split: Split | None = None
    tag: Label | None = None
    grader: MetricName = None


class _Grouped(NamedTuple):
    totals: FailureTotals
    groups: list[FailureGroup]
    metric: Metric
    tags: list[TagScore]  # The surest to be weak first.


@operation(Scope.READ)
async def eval_failures(call: Call, args: Failures) -> FailurePage:
    """Groups a run's failing cases by error, grader and tag, largest first, and ranks its weakest tags on `grader`.
    eval_results lists a group's cases. It shows what fails in one run; eval_compare shows what newly broke.
    Hidden test cases are left out."""
    pager = Pager.of(call, args)
    # The token keeps the run, so that one which completes meanwhile does not take over the listing.
    run_id, *after = pager.after or [call.run_id or await latest_run_id(call)]
    view = await read_view(call, [run_id])
    key = (view.key, args.split, args.tag, args.grader)
    found = await remembered(call, key, lambda: _work_out(call, view, args), settled=view.settled)

    weakest = found.tags[: max(_WEAKEST_TAGS, args.page_size or 0)]
    weakest.sort(key=lambda each: each["mean"], reverse=not found.metric.higher_is_better)
    start = bisect_right(found.groups, tuple(after), key=_place)
    page = pager.page(
        found.groups[start : start + pager.limit],
        lambda group: (run_id, *_place(group)),
        beside=[view.runs, found.totals, weakest, found.metric],
    )
    return {
        "run": view.runs[0],
        "totals": found.totals,
        "metric": found.metric.name,
        **found.metric.direction,
        "weakest_tags": weakest,
        "held_out": await view.held_out(call, run_id, args.split, args.tag),
        **page,
    }


def _place(group: FailureGroup) -> tuple[int, str, str]:
    return -group["count"], group["kind"], group["name"]


async def _work_out(call: Call, view: View, args: Failures) -> tuple[_Grouped, int]:
    run_id, keys = view.runs[0]["id"], await view.metric_keys(call)
    metric = await view.metric(call, args.grader, keys)
    rows = await call.rows(
        "failure_groups",
        run_id=run_id,
        split=args.split,
        tag=args.tag,
        only_scores=PASS_RATE not in keys[run_id],
        lower_is_better=[name for name, higher in view.declared.items() if not higher],
    )
    groups, size = [], 0
    async for row in paced(rows):
        row["rate"] = six_digits(row["count"] / row["cases"]) if row["cases"] else None
        size += _GROUP_BYTES + len(row["name"]) + sum(map(len, row["case_keys"]))
        if row["kind"] == "all":
            totals = {name: row[name] for name in ("count", "cases", "rate", "case_keys")}
        else:
            groups.append(as_shape(FailureGroup, row))
    totals["errors"] = sum(group["count"] for group in groups if group["kind"] == "error")
    tags = await _weakest_tags(call, run_id, metric, args)
    found = _Grouped(as_shape(FailureTotals, totals), sorted(groups, key=_place), metric, tags)
    return found, size + _GROUP_BYTES * len(tags)


async def _weakest_tags(call: Call, run_id: str, metric: Metric, args: Failures) -> list[TagScore]:
    """By the better end of their intervals, so that tags of one unlucky case do not fill the list."""
    by_tag: defaultdict[str, Values] = defaultdict(Values)
    async for row in paced(await call.rows("tag_totals", run_id=run_id, metric=metric.key, split=args.split, tag=None)):
        tags = decode(row["tags"])
        for tag in tags if args.tag in (None, *tags) else ():
            by_tag[tag] += as_values(row)
    scores: list[TagScore] = []
    async for tag, values in paced(by_tag.items()):
        figures = rounded(estimate(values, may_be_rate=metric.may_be_rate))
        del figures["stderr"]
        scores.append(as_shape(TagScore, {"tag": tag, **figures}))

    def at_best(score: TagScore) -> tuple[float, str]:
        end = score["ci_high"] if metric.higher_is_better else score["ci_low"]
        return (score["mean"] if end is None else end) * (1 if metric.higher_is_better else -1), score["tag"]

    return sorted(scores, key=at_best)[:_MOST_TAGS]
