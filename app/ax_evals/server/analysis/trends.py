"""How scores move from run to run."""

from typing import Annotated

from pydantic import Field

from ax_evals.records.analysis import TrendPoint
from ax_evals.records.datasets import Split
from ax_evals.records.envelopes import Page
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import as_shape
from ax_evals.server.core.fields import Label, Reference
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import NEWEST_FIRST, Pager
from ax_evals.server.runs.runs import MetadataFilter, metadata_digests


class Trend(Paged, OnEval):
    grader: Annotated[Label | None, Field(description="A grader's name, or pass_rate. Default: every grader")] = None
    dataset_id: Reference | None = None
    split: Split | None = None
    metadata: MetadataFilter = None


@operation(Scope.READ)
async def eval_trend(call: Call, args: Trend) -> Page[TrendPoint]:
    """Shows scores over time: a row for each completed run and grader, newest first, with 95% intervals. Points are
    comparable only if their cases_hash is equal. A rise on train that test does not share is overfitting."""
    pager = Pager.of(call, args)
    after_time, after_id, after_rank = pager.after or (*NEWEST_FIRST, 0)
    rows = await call.rows(
        "trend_page",
        split=args.split or "all",
        grader=args.grader,
        metadata_digests=metadata_digests(args.metadata),
        after_time=after_time,
        after_id=after_id,
        after_rank=after_rank,
        limit=pager.limit,
    )
    ranks = {(row["run_id"], row["grader"]): row.pop("rank") for row in rows}
    points = [as_shape(TrendPoint, row) for row in rows]
    return pager.page(points, lambda row: (row["finished_at"], row["run_id"], ranks[row["run_id"], row["grader"]]))
