"""How far a grader agrees with people, and the pass rate that they would give."""

from collections import Counter
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from ax_evals.errors import InvalidArgument
from ax_evals.records.review import Agreement, AgreementPage, Disagreement
from ax_evals.records.runs import PASS_RATE
from ax_evals.server.catalog.evals import lower_is_better
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.fields import Label
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.memory import remembered
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.heldout.visibility import hidden_in_run
from ax_evals.server.review.queue import QUEUE_START
from ax_evals.server.runs.runs import LatestRun, latest_run_id, read_brief
from ax_evals.server.stats.correction import FEWEST_SAMPLED, Part, corrected_rate, kappa

_CATEGORIES = 30


class AgreementOf(Paged, OnEval):
    run_id: LatestRun = None
    grader: Annotated[Label | None, Field(description="Default: whether a result passed")] = None


@operation(Scope.READ)
async def eval_agreement(call: Call, args: AgreementOf) -> AgreementPage:
    """Checks a run's grading against people's labels: agreement, the pass rate that people would give (corrected),
    and failures by category. Rows are the disagreements, with comments."""
    pager = Pager.of(call, args)
    # The token keeps the run, so that one which completes meanwhile does not take over the listing.
    run_id, after_key, after_trial = pager.after or (call.run_id or await latest_run_id(call), "", 0)
    run = await read_brief(call, run_id)
    grader = args.grader if args.grader in run["graders"] else None
    if args.grader not in (None, PASS_RATE, grader):
        raise InvalidArgument(
            f"grader: the run has no scores of that name. It has: {', '.join(run['graders']) or 'none'}."
        )
    verdicts = {"run_id": run_id, "grader": grader, "lower_is_better": grader in await lower_is_better(call)}
    held_out, settled = await hidden_in_run(call, run_id), run["status"] != "running"
    asked = {"dataset_id": run["dataset_id"], "after_key": after_key, "after_trial": after_trial, "limit": pager.limit}
    # Labels are only added or erased, so their counts tell whether the ones that this caller sees have changed.
    state = await call.one("labels_state", dataset_id=run["dataset_id"])
    key = (call.caller.user_id, held_out, *verdicts.values(), *asked.values(), *state.values())

    async def work_out() -> tuple[tuple[Agreement, Row], int]:
        found = await call.one("agreement", **verdicts, **asked, start=QUEUE_START, categories=_CATEGORIES)
        tallies = decode(found["tallies"])
        # Only the estimate needs every result, so a run with few labels is not read whole.
        if sum(tally["sampled"] for tally in tallies) >= FEWEST_SAMPLED:
            count = partial(_verdict_counts, call, verdicts)
            counts, needed = await remembered(call, (held_out, *verdicts.values()), count, settled=settled), 0
        else:
            counts = []
            needed = await call.value(
                "labels_needed", run_id=run_id, dataset_id=run["dataset_id"], limit=FEWEST_SAMPLED
            )
        return (_agreement(tallies, counts, needed), found), len(found["page"]) + len(found["categories"])

    agreement, found = await remembered(call, key, work_out, settled=settled)
    categories, rows = decode(found["categories"]), await _with_authors(call, decode(found["page"]))
    page = pager.page(rows, lambda row: (run_id, row["case_key"], row["trial"]), beside=[run_id, agreement, categories])
    return {"run_id": run_id, "agreement": agreement, "categories": categories, "held_out": held_out, **page}


async def _with_authors(call: Call, rows: list[Any]) -> list[Disagreement]:
    """Names are never remembered, so that a deleted person's is gone at once."""
    ids = list({row["author"] for row in rows})
    names = {user["id"]: user["name"] for user in await call.rows("label_authors", ids=ids)} if ids else {}
    return [row | {"author": names.get(row["author"])} for row in rows]


async def _verdict_counts(call: Call, verdicts: Row) -> tuple[list[Row], int]:
    return await call.rows("verdict_counts", **verdicts), 0


def _agreement(tallies: list[Row], verdict_counts: list[Row], labels_needed: int) -> Agreement:
    labelled = Counter({(tally["verdict"], tally["passed"]): tally["labelled"] for tally in tallies})
    sampled = Counter({(tally["verdict"], tally["passed"]): tally["sampled"] for tally in tallies})
    table = labelled[True, True], labelled[True, False], labelled[False, True], labelled[False, False]
    cases = Counter({row["verdict"]: row["cases"] for row in verdict_counts})
    parts = [Part(count, sampled[verdict, True], sampled[verdict, False]) for verdict, count in cases.items()]
    judged = cases[True] + cases[False]
    return {
        "labelled": sum(table),
        "both_passed": table[0],
        "grader_only": table[1],
        "person_only": table[2],
        "both_failed": table[3],
        "kappa": kappa(*table),
        "sampled": sampled.total(),
        "labels_needed": labels_needed,
        "corrected": corrected_rate(parts) if parts else None,
        "grader_rate": round(cases[True] / judged, 6) if judged else None,
    }
