"""Comparing two runs. PostgreSQL pairs their cases and does the sums."""

from collections import defaultdict
from operator import itemgetter
from typing import Annotated

from pydantic import Field

from ax_evals.errors import InvalidArgument
from ax_evals.records.analysis import Change, ChangedCase, ComparePage, Comparison, Exclusions, SplitComparison
from ax_evals.records.datasets import SPLITS, Split
from ax_evals.records.runs import PASS_RATE
from ax_evals.server.catalog.evals import lower_is_better
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row, as_shape
from ax_evals.server.core.fields import Label, Reference
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.heldout.visibility import hidden_in_run
from ax_evals.server.runs.runs import read_brief
from ax_evals.server.stats.intervals import load_distributions
from ax_evals.server.stats.paired import Differences, paired_test, verdict


class Compare(Paged, OnEval):
    base_run_id: Annotated[Reference, Field(description="The earlier run")]
    run_id: Annotated[Reference, Field(description="The candidate")]
    split: Split | None = None
    grader: Annotated[Label | None, Field(description="Default: the pass rate")] = None
    change: Annotated[Change | None, Field(description="List only these rows")] = None


@operation(Scope.READ)
async def eval_compare(call: Call, args: Compare) -> ComparePage:
    """Tells whether a run really improved or regressed on a base run: a paired test with a 95% interval and a verdict,
    overall and by split. The verdict follows the p-value, so a few changed cases are inconclusive. A gain on train but
    not on test suggests overfitting. Rows are the cases that changed, with their tags, broken first;
    eval_result_detail shows why one broke. Hidden test cases count only in the totals."""
    pager = Pager.of(call, args)
    base, run = await read_brief(call, call.base_run_id), await read_brief(call, call.run_id)
    grader = _known_grader(args.grader, {*base["graders"], *run["graders"]})
    higher_is_better = grader is None or grader not in await lower_is_better(call)
    after_change, after_key = pager.after or ("", "")
    changes = await call.records(
        ChangedCase,
        "changed_cases",
        grader=grader,
        split=args.split,
        change=args.change,
        higher_is_better=higher_is_better,
        after_change=after_change,
        after_key=after_key,
        limit=pager.limit,
    )
    held_out = max([await hidden_in_run(call, each["id"], args.split) for each in (base, run)])

    await load_distributions()
    # By split (None for all of them), then by the reason for exclusion (None for the paired cases).
    sums: defaultdict[str | None, dict[str | None, Row]] = defaultdict(dict)
    for row in await call.rows("compare_totals", grader=grader, split=args.split):
        sums[row["split"]][row["excluded"]] = row

    def compared(split: str | None) -> SplitComparison:
        return _comparison(grader or PASS_RATE, sums[split], higher_is_better=higher_is_better)

    comparison: Comparison = {**compared(None), "splits": {split: compared(split) for split in SPLITS if split in sums}}
    page = pager.page(changes, itemgetter("change", "case_key"), beside=[comparison, base, run])
    return {"comparison": comparison, "base_run": base, "run": run, "held_out": held_out, **page}


def _known_grader(name: str | None, known: set[str]) -> str | None:
    if name in known:
        return name
    if name in (None, PASS_RATE):
        return None
    others = f"They have: {', '.join(sorted(known))}." if known else "They have no grader."
    raise InvalidArgument(f"grader: neither run has scores of that name. {others} Leave it out for the pass rate.")


def _comparison(metric: str, sums: dict[str | None, Row], *, higher_is_better: bool) -> SplitComparison:
    reasons = {reason: sums[reason]["n"] if reason in sums else 0 for reason in Exclusions.__annotations__}
    nothing_paired: SplitComparison = {
        "metric": metric,
        "n": 0,
        "base_mean": None,
        "mean": None,
        "delta": None,
        "ci_low": None,
        "ci_high": None,
        "p_value": None,
        "test": None,
        "fixed": 0,
        "broken": 0,
        "excluded": sum(reasons.values()),
        "excluded_because": as_shape(Exclusions, reasons),
        "verdict": "inconclusive",
    }
    paired = sums.get(None)
    if paired is None:
        return nothing_paired

    rose, fell = paired["rose"], paired["fell"]
    differences = Differences(paired["n"], paired["delta"], paired["deviation"], rose, fell, paired["binary"])
    tested = paired_test(differences, is_rate=paired["rate"])
    return {
        **nothing_paired,
        "n": paired["n"],
        "base_mean": float(paired["base_mean"]),
        "mean": float(paired["mean"]),
        "delta": float(paired["delta"]),
        "ci_low": tested.ci_low,
        "ci_high": tested.ci_high,
        "p_value": tested.p_value,
        "test": tested.test,
        "fixed": rose if higher_is_better else fell,
        "broken": fell if higher_is_better else rose,
        "verdict": verdict(tested.p_value, paired["delta"], higher_is_better=higher_is_better),
    }
