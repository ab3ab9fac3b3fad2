"""Ranking runs that scored the same cases."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from ax_evals.records.analysis import LeaderboardPage, RunBrief, Standing
from ax_evals.records.datasets import Split
from ax_evals.server.analysis.views import View, read_view
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import as_shape
from ax_evals.server.core.fields import Label, Reference
from ax_evals.server.core.memory import remembered
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.runs.metrics import Metric, MetricName
from ax_evals.server.runs.runs import MetadataFilter, metadata_digests, resolve_runs
from ax_evals.server.runs.summary import as_values
from ax_evals.server.stats.intervals import Values, estimate
from ax_evals.server.stats.paired import Differences
from ax_evals.server.stats.ranking import ranks, tied_with_best
from ax_evals.server.stats.rounding import rounded, twelve_digits

_NAMES_SHOWN = 10
_RUN_BYTES = 1000  # In memory.


class Leaderboard(Paged, OnEval):
    dataset_id: Annotated[Reference | None, Field(description="Default: the latest run's")] = None
    run_ids: Annotated[list[Label] | None, Field(description="Default: all", max_length=200, fail_fast=True)] = None
    metadata: MetadataFilter = None
    split: Split | None = None
    tag: Label | None = None
    grader: MetricName = None


@dataclass
class _Scored:
    values: Values = field(default_factory=Values)
    # The fingerprints of its open cases and of its test cases.
    cases: list[int] = field(default_factory=lambda: [0, 0])


class _Entry(NamedTuple):
    place: tuple[float, str]  # Sorts best first, and then by name.
    run_id: str
    rank: int
    values: Values


@operation(Scope.READ, bulk=True)
async def eval_leaderboard(call: Call, args: Leaderboard) -> LeaderboardPage:
    """Ranks completed runs that scored the same cases, best first, with 95% intervals, cost and latency. Use it to
    choose a model or prompt. tied_with_best means only that a paired test, corrected for the number of runs, lacks the
    evidence to call a run worse: with few cases even a poor run ties, so weigh its mean and interval against cost."""
    pager = Pager.of(call, args)
    named = await resolve_runs(call, args.run_ids) if args.run_ids else None
    matching = await call.rows("runs_to_rank", run_ids=named, metadata_digests=metadata_digests(args.metadata))
    completed = [run for run in matching if run["status"] == "completed"]
    view = await read_view(
        call, [run["id"] for run in completed if named or run["dataset_id"] == completed[0]["dataset_id"]]
    )
    key = (view.key, tuple(run["name"] for run in view.runs), args.grader, args.split, args.tag)
    metric, entries = await remembered(call, key, lambda: _rank(call, view, args))

    start = bisect_right(entries, tuple(pager.after or ()), key=lambda entry: entry.place)
    shown = entries[start : start + pager.limit]
    figures = await remembered(
        call, (key, start, pager.limit), lambda: _figures(call, metric, entries, shown, args), settled=bool(shown)
    )
    runs: dict[str, RunBrief] = {run["id"]: run for run in view.runs}
    rows = [
        as_shape(Standing, {"run_id": run["id"], "run_name": run["name"], **own, "version": run["version"]})
        for run, own in zip((runs[entry.run_id] for entry in shown), figures, strict=True)
    ]
    places = {entry.run_id: entry.place for entry in entries}
    left_out = [run["name"] for run in matching if run["id"] not in places]
    best = runs[entries[0].run_id] if entries else next(iter(view.runs), None)
    page = pager.page(rows, lambda row: places[row["run_id"]], beside=[left_out[:_NAMES_SHOWN], metric, best])
    return {
        "metric": metric.name,
        **metric.direction,
        "dataset_id": best["dataset_id"] if best else None,
        "ranked": len(entries),
        "left_out": len(left_out),
        "left_out_runs": left_out[:_NAMES_SHOWN],
        "held_out": await view.held_out(call, best["id"], args.split, args.tag) if best and args.tag else 0,
        **page,
    }


async def _rank(call: Call, view: View, args: Leaderboard) -> tuple[tuple[Metric, list[_Entry]], int]:
    """Of the sets of cases that were scored, it takes the one with the most results, and of equals the newest."""
    metric = await view.metric(call, args.grader if view.runs else None)
    scored: defaultdict[str, _Scored] = defaultdict(_Scored)
    query = "ranked_totals_of_tag" if args.tag else "ranked_totals"
    for row in await call.rows(query, run_ids=list(view.hidden), metric=metric.key, split=args.split, tag=args.tag):
        scored[row["id"]].values += as_values(row)
        scored[row["id"]].cases[row["is_test"]] ^= row["fingerprint"]
    by_cases: defaultdict[tuple[int, ...], list[str]] = defaultdict(list)
    for run_id in filter(scored.__contains__, view.hidden):
        by_cases[scored[run_id].values.n, *scored[run_id].cases].append(run_id)
    chosen = max(by_cases.values(), key=lambda ids: len(ids) * scored[ids[0]].values.n, default=[])

    sign = -1 if metric.higher_is_better else 1
    means = {run_id: twelve_digits(scored[run_id].values.total / scored[run_id].values.n) for run_id in chosen}
    ordered = sorted(((sign * means[run["id"]], run["name"]), run["id"]) for run in view.runs if run["id"] in means)
    numbered = zip(ordered, ranks([place[0] for place, _ in ordered]), strict=True)
    entries = [_Entry(place, run_id, rank, scored[run_id].values) for (place, run_id), rank in numbered]
    return (metric, entries), _RUN_BYTES * len(view.runs)


async def _figures(
    call: Call, metric: Metric, entries: list[_Entry], shown: list[_Entry], args: Leaderboard
) -> tuple[list[dict[str, Any]], int]:
    if not shown:
        return [], 0
    scope = {"metric": metric.key, "split": args.split, "tag": args.tag}
    behind = [entry.run_id for entry in shown if entry.rank > 1]
    against_best: defaultdict[str, Differences] = defaultdict(Differences)
    totals = await call.tuples("against_best", best=entries[0].run_id, run_ids=behind, **scope)
    for run_id, _label, _cases, _base_scored, _scored, *sums in totals:
        against_best[run_id] += Differences(*sums)
    query = "ranked_costs_of_tag" if args.tag else "ranked_costs"
    costs = await call.rows(query, run_ids=[entry.run_id for entry in shown], **scope)

    figures = []
    for entry, cost in zip(shown, costs, strict=True):
        own = rounded(estimate(entry.values, may_be_rate=metric.may_be_rate))
        del own["stderr"]
        tied = tied_with_best(against_best[entry.run_id], len(entries))
        figures.append({"rank": entry.rank, **own, "tied_with_best": tied, **rounded(cost)})
    return figures, _RUN_BYTES * len(entries)
