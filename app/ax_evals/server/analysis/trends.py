"""How scores move from run to run."""

from typing import Annotated

from pydantic import Field

from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label, Reference, Split
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import Pager, only
from ax_evals.server.core.shapes import Page, Shape
from ax_evals.server.runs.summary import Summary

PASS_RATE = "pass_rate"


class TrendPoint(Shape):
    run_id: str
    run_name: str
    finished_at: str
    dataset_id: str
    version: int
    grader: str
    n: int
    mean: float | None
    ci_low: float | None
    ci_high: float | None
    cases_hash: Annotated[str, Field(description="Equal between points scored on the same cases")]


class Trend(Paged, OnEval):
    grader: Annotated[Label | None, Field(description="A grader's name, or pass_rate. Default: every grader")] = None
    dataset_id: Reference | None = None
    split: Split | None = None


async def record_trend(call: Call, summary: Summary) -> None:
    points = []
    for split, entry in summary.splits.items():
        series = dict(entry["graders"])
        if entry["pass_rate"]["n"] and PASS_RATE not in series:
            series[None] = entry["pass_rate"]
        # The pass rate is listed only on request, unless the run has no grader to show instead.
        points += [
            statistic
            | {
                "split": split,
                "rank": -index,
                "grader": grader or PASS_RATE,
                "listed": bool(grader) or len(series) == 1,
            }
            | {"is_pass_rate": grader is None, "cases_hash": summary.cases_hashes[split, grader]}
            for index, (grader, statistic) in enumerate(series.items())
        ]
    await call.execute("trend_record", points=points)


@operation(Scope.READ, Page[TrendPoint])
async def eval_trend(call: Call, args: Trend) -> Payload:
    """Shows scores over time: a row for each completed run and grader, newest first, with 95% intervals. Points are
    comparable only if their cases_hash is equal. A rise on train that test does not share is overfitting."""
    pager = Pager.of(call, args)
    after_time, after_id, after_rank = pager.after or (None, None, 0)
    rows = await call.rows(
        "trend_page",
        split=args.split or "all",
        grader=args.grader,
        after_time=after_time,
        after_id=after_id,
        after_rank=after_rank,
        limit=pager.limit,
    )
    return pager.page(
        rows,
        lambda row: (row["finished_at"], row["run_id"], row["rank"]),
        only(TrendPoint.model_fields),
    )
