"""Comparing two runs. PostgreSQL pairs their cases and does the sums."""

from collections import defaultdict
from operator import itemgetter
from typing import Annotated, Literal

from pydantic import Field

from ax_evals.errors import InvalidArgument
from ax_evals.hashing import SPLITS
from ax_evals.server.analysis.trends import PASS_RATE
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.fields import Label, Reference, Split
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.core.shapes import Page, Shape
from ax_evals.server.runs.runs import RunStatus
from ax_evals.server.stats.intervals import load_distributions
from ax_evals.server.stats.paired import Differences, Test, Verdict, paired_test, verdict

Change = Literal["fixed", "broken"]


class RunBrief(Shape):
    id: str
    name: str
    dataset_id: str
    version: int
    status: RunStatus
    graders: list[str]


class Exclusions(Shape):
    changed: Annotated[int, Field(description="The case's content differs between the runs' versions")]
    missing: Annotated[int, Field(description="The base scored it, and the candidate could have but did not")]
    other: Annotated[int, Field(description="In only one of the versions, or not scored by the base")]


class SplitComparison(Shape):
    metric: str
    n: Annotated[int, Field(description="Cases that both runs scored, with the same key and content")]
    base_mean: float | None
    mean: float | None
    delta: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    test: Test | None
    fixed: int
    broken: int
    excluded: int
    excluded_because: Exclusions
    verdict: Verdict


class Comparison(SplitComparison):
    splits: dict[str, SplitComparison]


class ChangedCase(Shape):
    case_key: str
    split: Split
    change: Change
    base: Annotated[float, Field(description="The metric, averaged over the case's trials")]
    candidate: float
    tags: list[str]


class ComparePage(Page[ChangedCase]):
    comparison: Comparison
    base_run: RunBrief
    run: RunBrief


class Compare(Paged, OnEval):
    base_run_id: Annotated[Reference, Field(description="The earlier run")]
    run_id: Annotated[Reference, Field(description="The candidate")]
    split: Split | None = None
    grader: Annotated[Label | None, Field(description="Default: the pass rate")] = None
    change: Annotated[Change | None, Field(description="List only these rows")] = None


async def lower_is_better(call: Call) -> list[str]:
    """The graders that the eval declares to be so."""
    return [grader["name"] for grader in decode(await call.value("declared_graders")) if not grader["higher_is_better"]]


@operation(Scope.READ, ComparePage)
async def eval_compare(call: Call, args: Compare) -> Payload:
    """Tells whether a run really improved or regressed on a base run: a paired test with a 95% interval and a verdict,
    overall and by split. The verdict follows the p-value, so a few changed cases are inconclusive. A gain on train but
    not on test suggests overfitting. Rows are the cases that changed, with their tags, broken first;
    eval_result_detail shows why a train or validation one broke. Needs no reveal."""
    pager = Pager.of(call, args)
    base, run = await call.one("run_brief", run_id=call.base_run_id), await call.one("run_brief")
    grader = _known_grader(args.grader, {*base["graders"], *run["graders"]})
    higher_is_better = grader is None or grader not in await lower_is_better(call)
    after_change, after_key = pager.after or ("", "")
    found = await call.one(
        "compare",
        grader=grader,
        split=args.split,
        change=args.change,
        higher_is_better=higher_is_better,
        dataset_id=run["dataset_id"],
        version=run["version"],
        same_version=(base["dataset_id"], base["version"]) == (run["dataset_id"], run["version"]),
        after_change=after_change,
        after_key=after_key,
        limit=pager.limit,
    )

    await load_distributions()
    # By split (None for all of them), then by the reason for exclusion (None for the paired cases).
    sums: defaultdict[str | None, dict[str | None, Row]] = defaultdict(dict)
    for row in decode(found["sums"]):
        sums[row["split"]][row["excluded"]] = row

    def compared(split: str | None) -> Row:
        return {"metric": grader or PASS_RATE, **_comparison(sums[split], higher_is_better=higher_is_better)}

    comparison = compared(None) | {"splits": {split: compared(split) for split in SPLITS if split in sums}}
    rows = decode(found["page"])
    return pager.page(rows, itemgetter("change", "case_key"), comparison=comparison, base_run=base, run=run)


def _known_grader(name: str | None, known: set[str]) -> str | None:
    if name in known:
        return name
    if name in (None, PASS_RATE):
        return None
    others = f"They have: {', '.join(sorted(known))}." if known else "They have no grader."
    raise InvalidArgument(f"grader: neither run has scores of that name. {others} Leave it out for the pass rate.")


def _comparison(sums: dict[str | None, Row], *, higher_is_better: bool) -> Row:
    reasons = {reason: sums[reason]["n"] if reason in sums else 0 for reason in Exclusions.model_fields}
    excluded = {"excluded": sum(reasons.values()), "excluded_because": reasons}
    paired = sums.get(None)
    if paired is None:
        unknown = dict.fromkeys(("base_mean", "mean", "delta", "ci_low", "ci_high", "p_value", "test"))
        return {"n": 0, **unknown, "fixed": 0, "broken": 0, **excluded, "verdict": "inconclusive"}

    rose, fell = paired["rose"], paired["fell"]
    differences = Differences(paired["n"], paired["delta"], paired["deviation"], rose, fell, paired["binary"])
    tested = paired_test(differences, is_rate=paired["rate"])
    return {
        "n": paired["n"],
        **{name: float(paired[name]) for name in ("base_mean", "mean", "delta")},
        **tested._asdict(),
        "fixed": rose if higher_is_better else fell,
        "broken": fell if higher_is_better else rose,
        **excluded,
        "verdict": verdict(tested.p_value, paired["delta"], higher_is_better=higher_is_better),
    }
