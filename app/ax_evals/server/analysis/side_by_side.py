"""Several runs' results next to each other, case by case."""

from typing import Annotated, Any

from pydantic import Field

from ax_evals.records.analysis import SideBySidePage
from ax_evals.records.datasets import SPLITS, Split
from ax_evals.server.analysis.overviews import read_samples
from ax_evals.server.analysis.views import read_view
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager, only
from ax_evals.server.heldout.redaction import redact
from ax_evals.server.runs.metrics import MetricName
from ax_evals.server.runs.runs import resolve_runs
from ax_evals.server.stats.rounding import six_digits

_OF_THE_CASE, _OF_A_CELL = ("input", "expected", "erased"), ("trial", "status", "output", "error", "erased")


class SideBySide(Paged, OnEval):
    run_ids: Annotated[list[Label], Field(min_length=1, max_length=12, fail_fast=True)]
    split: Split | None = None
    tag: Label | None = None
    grader: MetricName = None
    differing: Annotated[bool, Field(description="Only cases on which the runs' values differ")] = False


@operation(Scope.READ, tool=False)
async def eval_side_by_side(call: Call, args: SideBySide) -> SideBySidePage:
    """Lists the first run's visible cases by key, each with every run's value and worst trial."""
    pager = Pager.of(call, args)
    view = await read_view(call, await resolve_runs(call, args.run_ids))
    metric, first = await view.metric(call, args.grader), view.runs[0]["id"]
    cases = await call.rows(
        "cases_across_runs",
        run_id=first,
        run_ids=list(view.hidden),
        metric=metric.key,
        splits=[
            split for split in SPLITS if args.split in (None, split) and not (view.hidden[first] and split == "test")
        ],
        tag=args.tag,
        differing=args.differing,
        after_key=pager.after or "",
        limit=pager.limit,
    )
    rows: dict[str, Any] = {
        case["case_key"]: only(("case_key", "split", "tags"), case) | {"cells": [None] * len(view.runs)}
        for case in cases
    }
    # Samples stop only past the page's bytes, so a case that they do not reach is not on the page.
    for index, run in enumerate(view.runs):
        means = {case["case_key"]: case["means"][index] for case in cases if case["ran"][index]}
        of_the_case = () if index else _OF_THE_CASE
        lowest = list(means) if metric.higher_is_better else []
        fields = (*of_the_case, *_OF_A_CELL)
        samples = await read_samples(call, run["id"], list(means), metric.key, lowest, fields, pager.max_bytes)
        for sample in map(redact, samples):
            row = rows[sample["case_key"]]
            row |= only(of_the_case, sample)
            row["cells"][index] = {"value": six_digits(means[sample["case_key"]]), **only(_OF_A_CELL, sample)}
    page = pager.page(list(rows.values()), lambda row: row["case_key"], beside=[view.runs, metric])
    held_out = await view.held_out(call, first, args.split, args.tag)
    return {"metric": metric.name, **metric.direction, "runs": view.runs, "held_out": held_out, **page}
