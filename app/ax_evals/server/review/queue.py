"""Which result a person should label next."""

from datetime import timedelta

from ax_evals.records.review import Claim, NextToReview, Queued, QueuePage
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnRun, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.heldout.visibility import hidden_in_run
from ax_evals.server.runs.runs import read_brief

# The queue is in the order of the cases' fingerprints, which are 64-bit numbers.
QUEUE_START = -(2**63)
_CLAIM_LASTS = timedelta(minutes=15)


class Queue(Paged, OnRun):
    pass


@operation(Scope.READ, tool=False)
async def eval_review_queue(call: Call, args: Queue) -> QueuePage:
    """Lists the visible cases of a run that have no label, with the first trial of each. The order is random, and the
    same for every run of the dataset. Label from the start, so that the labels are a random sample."""
    pager = Pager.of(call, args)
    dataset_id = (await read_brief(call, call.run_id))["dataset_id"]
    start = QUEUE_START if pager.after is None else pager.after + 1
    rows = await call.rows("review_page", dataset_id=dataset_id, start=start, limit=pager.limit)
    places = {row["case_key"]: row["case_fingerprint"] for row in rows}
    queued: list[Queued] = [{"case_key": row["case_key"], "trial": row["trial"]} for row in rows]
    page = pager.page(queued, lambda row: places[row["case_key"]])
    return {**page, "held_out": await hidden_in_run(call, call.run_id)}


@operation(Scope.RUNS, effect="changes", idempotent=True, tool=False)
async def eval_review_next(call: Call, args: OnRun) -> NextToReview:
    """Gives the first case of the queue that no other reviewer has been given in the last 15 minutes, or null."""
    await call.execute("review_take_turns")
    position = await call.one("review_position")
    start, taken = QUEUE_START if position["resume_at"] is None else position["resume_at"], position["taken"]
    rows = await call.rows("review_page", dataset_id=position["dataset_id"], start=start, limit=len(taken) + 1)
    free = next((row for row in rows if row["case_key"] not in taken), None)
    return {
        "record": await _claim(call, position, start, rows[0]["case_fingerprint"], free) if free else None,
        "with_others": rows.index(free) if free else len(rows),
        "held_out": await hidden_in_run(call, call.run_id),
    }


async def _claim(call: Call, position: Row, start: int, first_open: int, free: Row) -> Claim:
    """It also notes where the labelled start ends, so that the next search does not grow with the labels."""
    cases = await call.one("review_cases_between", start=start, first_open=first_open, claimed=free["case_fingerprint"])
    await call.execute(
        "review_claim",
        case_key=free["case_key"],
        hold=_CLAIM_LASTS,
        resume_at=first_open,
        cases_before=position["cases_before"] + cases["before_first_open"],
        queue_state=position["queue_state"],
    )
    place = position["cases_before"] + cases["before_claimed"] + 1
    return {"case_key": free["case_key"], "trial": free["trial"], "place": place}
