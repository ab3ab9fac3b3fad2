"""Where a run's failures are concentrated."""

from ax_evals.records.analysis import FailureGroup, FailurePage, FailureTotals
from ax_evals.records.datasets import Split
from ax_evals.server.catalog.evals import lower_is_better
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.heldout.visibility import hidden_in_run
from ax_evals.server.runs.runs import LatestRun, latest_run_id, read_brief


class Failures(Paged, OnEval):
    run_id: LatestRun = None
    split: Split | None = None


@operation(Scope.READ)
async def eval_failures(call: Call, args: Failures) -> FailurePage:
    """Groups a run's failing cases by grader and by tag, largest first, each with a count, a rate and a few case keys
    for eval_result_detail. It shows what fails in one run; eval_compare shows what newly broke.
    Hidden test cases are left out."""
    pager = Pager.of(call, args)
    # The token keeps the run, so that one which completes meanwhile does not take over the listing.
    run_id, after_count, after_kind, after_name = pager.after or (
        call.run_id or await latest_run_id(call),
        None,
        "",
        "",
    )
    run = await read_brief(call, run_id)
    found = await call.one(
        "failure_groups",
        run_id=run_id,
        split=args.split,
        lower_is_better=await lower_is_better(call),
        after_count=after_count,
        after_kind=after_kind,
        after_name=after_name,
        limit=pager.limit,
    )
    totals: FailureTotals = decode(found["totals"])
    totals["rate"] = totals["count"] / totals["cases"] if totals["cases"] else None
    totals["case_keys"] = totals["case_keys"] or []
    groups: list[FailureGroup] = decode(found["page"])
    page = pager.page(groups, lambda row: (run_id, row["count"], row["kind"], row["name"]), beside=[run, totals])
    return {"run": run, "totals": totals, "held_out": await hidden_in_run(call, run_id, args.split), **page}
