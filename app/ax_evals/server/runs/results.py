"""Reading results, and the evidence behind one."""

from typing import Annotated, Any, Literal

import msgspec
from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.hashing import SPLITS
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, OnEval, Paged, PageSize
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.fields import Label, Reference, Split, Trial, UserText
from ax_evals.server.core.json_values import encode
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.core.shapes import OMITTED, Page, Record, Shape
from ax_evals.server.heldout.redaction import MARKER, redact, reveal_needed, showing, wanted_content
from ax_evals.server.runs.reported import STATUSES, Assertion, Event, ResultStatus
from ax_evals.server.runs.runs import LatestRun, latest_run_id

ResultField = Literal[
    "run_id", "dataset_id", "case_key", "trial", "split", "status", "scores", "output", "error",
    "latency_ms", "cost_usd", "tokens", "redacted_held_out",
]  # fmt: skip

_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Result(Shape):
    run_id: str = OMITTED
    dataset_id: str = OMITTED
    case_key: str
    trial: int
    split: Split = OMITTED
    status: ResultStatus = OMITTED
    scores: dict[str, float] = OMITTED
    output: Any = OMITTED
    error: str | None = OMITTED
    latency_ms: float | None = OMITTED
    cost_usd: float | None = OMITTED
    tokens: Any = OMITTED
    redacted_held_out: Annotated[bool, Field(description="If true, output, error, input and expected are left out")]


class ResultWithCase(Result):
    input: Any = OMITTED
    expected: Any = OMITTED


class Detail(Shape):
    result: ResultWithCase
    assertions: list[Assertion]
    events: list[Event]
    assertionsNextPageToken: str
    eventsNextPageToken: str


class ResultList(Paged, OnEval):
    run_id: LatestRun = None
    dataset_id: Reference | None = None
    split: Split | None = None
    status: ResultStatus | None = None
    fields: Annotated[list[ResultField] | None, Field(description="Return only these", fail_fast=True)] = None


class OnResult(OnDataset):
    run_id: Reference
    case_key: Label
    trial: Annotated[Trial | None, Field(description="Default: the first")] = None


class ResultDetail(OnResult):
    page_size: PageSize | None = None
    assertions_page_token: UserText | None = None
    events_page_token: UserText | None = None


async def _read_result(call: Call, args: OnResult) -> Row:
    missing = NotFound("The run has no result for that case_key and trial. eval_results shows the ones it has.")
    row = await call.one("result_get", missing, case_key=args.case_key, trial=args.trial, **wanted_content(None))
    return redact(row)


@operation(Scope.READ, Page[Result])
async def eval_results(call: Call, args: ResultList) -> Payload:
    """Lists a run's results by case key and trial: status, scores and output. Filter with status "failed" to see what
    went wrong. Test rows show status and scores only."""
    pager = Pager.of(call, args)
    # The token keeps the run, so that one which completes meanwhile does not take over the listing.
    run_id, after_key, after_trial = pager.after or (call.run_id or await latest_run_id(call), "", 0)
    rows = await call.rows(
        f"result_page/{'results_filtered' if args.split or args.status else 'results_by_key'}",
        run_id=run_id,
        splits=[args.split] if args.split else SPLITS,
        statuses=[args.status] if args.status else STATUSES,
        after_key=after_key,
        after_trial=after_trial,
        limit=pager.limit,
        max_bytes=pager.max_bytes,
        **wanted_content(args.fields),
    )
    return pager.page(rows, lambda row: (run_id, row["case_key"], row["trial"]), showing(args.fields))


@operation(Scope.READ, Record[ResultWithCase])
async def eval_result_get(call: Call, args: OnResult) -> Payload:
    """Gets one result with its case's input and expected; a test result comes redacted. For its assertions and
    trace as well, use eval_result_detail instead."""
    return {"record": await _read_result(call, args)}


@operation(Scope.READ, Detail)
async def eval_result_detail(call: Call, args: ResultDetail) -> Payload:
    """Shows why one result passed or failed: input, expected, output, each grader's assertions, and the events
    (messages and tool calls). The two lists page independently. Use it on train and validation cases: on a test case
    it fails unless the version has been revealed."""
    result = await _read_result(call, args)
    if result[MARKER]:
        raise reveal_needed(
            call,
            "This is a test case, and its evidence is held out",
            "Otherwise read a train or validation failure; eval_result_get shows this one's status and scores.",
        )
    evidence = await call.one("result_evidence", case_key=args.case_key, trial=result["trial"])
    detail: Payload = {"result": result}
    spent = len(encode(result))
    for name, token in (("assertions", args.assertions_page_token), ("events", args.events_page_token)):
        pager = Pager(call, args.page_size, token, [name, args.case_key, result["trial"]], f"{name}_page_token")
        # The result and both lists share one page's bytes. Assertions get at most half, so events always advance.
        pager.max_bytes = (pager.max_bytes - spent) // (2 if name == "assertions" else 1)
        start, items = pager.after or 0, _split_array(evidence[name])
        taken = pager.take(items[start : start + pager.size])
        spent += sum(map(len, taken))
        detail[name] = taken
        detail[f"{name}NextPageToken"] = pager.token(start + len(taken)) if start + len(taken) < len(items) else ""
    return detail
