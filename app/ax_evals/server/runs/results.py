"""Reading results, and the evidence behind one."""

from collections.abc import Collection
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.records.datasets import SPLITS, Split
from ax_evals.records.envelopes import Record
from ax_evals.records.runs import Detail, Result, ResultPage, ResultStatus
from ax_evals.records.runs import Label as LabelRecord
from ax_evals.server.catalog.evals import lower_is_better
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, OnEval, Paged, PageSize
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import as_shape
from ax_evals.server.core.fields import Label, Reference, Trial, UserText
from ax_evals.server.core.json_values import encode
from ax_evals.server.core.memory import remembered
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.heldout.redaction import MARKER, redact, showing, wanted_content
from ax_evals.server.heldout.visibility import hidden_in_run, hidden_with_tag, reveal_needed
from ax_evals.server.runs.runs import LatestRun, latest_run_id

ResultField = Literal[
    "run_id", "dataset_id", "case_key", "trial", "split", "status", "scores", "output", "error",
    "latency_ms", "cost_usd", "tokens", "redacted_held_out", "input", "expected", "tags",
]  # fmt: skip

_OF_THE_CASE = ("input", "expected", "tags")
# A list of assertions or events past this size is read once for all its pages.
_LONG_LIST_BYTES = 32_000

_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


class ResultList(Paged, OnEval):
    run_id: LatestRun = None
    dataset_id: Reference | None = None
    split: Split | None = None
    status: ResultStatus | None = None
    failing: Annotated[bool, Field(description="Only failed and error results")] = False
    tag: Label | None = None
    grader: Annotated[Label | None, Field(description="Only results that failed it")] = None
    fields: Annotated[
        list[ResultField] | None, Field(description="Return only these. The last three only if named", fail_fast=True)
    ] = None


class OnResult(OnDataset):
    run_id: Reference
    case_key: Label
    trial: Annotated[Trial | None, Field(description="Default: the first")] = None


class ResultDetail(OnResult):
    page_size: PageSize | None = None
    assertions_page_token: UserText | None = None
    events_page_token: UserText | None = None


async def _read_result(call: Call, args: OnResult) -> Result:
    missing = NotFound("The run has no result for that case_key and trial. eval_results shows the ones it has.")
    row = await call.record(Result, "result_get", missing, case_key=args.case_key, trial=args.trial)
    return redact(row)


@operation(Scope.READ)
async def eval_results(call: Call, args: ResultList) -> ResultPage:
    """Lists a run's results by case key and trial: status, scores and output. To read what went wrong, give failing
    true and fields ["input", "expected", "output", "error"]. A hidden test result has only its key, and a filter
    other than split leaves it out."""
    pager = Pager.of(call, args)
    scanned = bool(args.failing or args.tag or args.grader)
    filtered = scanned or bool(args.status)
    # The token keeps the run, so that one which completes meanwhile does not take over the listing.
    run_id, after_key, after_trial = pager.after or (call.run_id or await latest_run_id(call), "", 0)
    hidden = await hidden_in_run(call, run_id, args.split) if filtered else 0
    rows = await call.records(
        Result,
        "result_page_matching" if scanned else "result_page_of_status" if args.status else "result_page",
        run_id=run_id,
        split=args.split,
        splits=[split for split in SPLITS if args.split in (None, split) and not (hidden and split == "test")],
        status=args.status,
        failing=args.failing,
        tag=args.tag,
        grader=args.grader,
        lower_is_better=await lower_is_better(call) if args.grader else [],
        after_key=after_key,
        after_trial=after_trial,
        limit=pager.limit,
        max_bytes=pager.max_bytes,
        **wanted_content(args.fields),
    )
    if args.fields and any(name in args.fields for name in _OF_THE_CASE):
        await _add_cases(call, run_id, rows, args.fields, pager.max_bytes)
    page = pager.page(rows, lambda row: (run_id, row["case_key"], row["trial"]), showing(args.fields))
    if not filtered:
        return as_shape(ResultPage, dict(page))
    return {**page, "held_out": await hidden_with_tag(call, run_id, args.tag) if hidden and args.tag else hidden}


async def _add_cases(call: Call, run_id: str, rows: list[Any], fields: Collection[str], max_bytes: int) -> None:
    """The query stops only past `max_bytes`, so a row that it does not reach is not on the page."""
    keys = list(dict.fromkeys(row["case_key"] for row in rows if not row[MARKER]))
    found = await call.rows(
        "result_cases", run_id=run_id, case_keys=keys, max_bytes=max_bytes, **wanted_content(fields)
    )
    cases = {case["case_key"]: case for case in found}
    for row in rows:
        row.update(cases.get(row["case_key"], ()))


async def _evidence(call: Call, result: Result) -> dict[str, list[Any]]:
    """A result's assertions and events, each item as it was stored."""
    where = {"case_key": result["case_key"], "trial": result["trial"]}
    short = await call.one("result_evidence", **where, most=_LONG_LIST_BYTES)

    async def read_long(name: str) -> tuple[list[Any], int]:
        items = _split_array((await call.one("result_evidence", **where, most=short[f"{name}_bytes"]))[name])
        return items, short[f"{name}_bytes"] + 100 * len(items)

    # The database has just shown this caller the row, and a list's size is part of the key in case it is erased.
    return {
        name: _split_array(short[name])
        if short[name] is not None
        else await remembered(
            call, (call.run_id, *where.values(), name, short[f"{name}_bytes"]), partial(read_long, name)
        )
        for name in ("assertions", "events")
    }


@operation(Scope.READ)
async def eval_result_get(call: Call, args: OnResult) -> Record[Result]:
    """Gets one result with its case's input and expected; a hidden test result has only its key. For its assertions and
    trace as well, use eval_result_detail instead."""
    return {"record": await _read_result(call, args)}


@operation(Scope.READ)
async def eval_result_detail(call: Call, args: ResultDetail) -> Detail:
    """Shows why one result passed or failed: input, expected, output, people's labels, each grader's assertions, and
    the events (messages and tool calls). The last two page independently. Use it on train and validation cases: on a
    test case it fails unless the version has been revealed."""
    result = await _read_result(call, args)
    if result[MARKER]:
        raise reveal_needed(
            call,
            "This is a test case, and its evidence is held out",
            "Otherwise read a train or validation failure; eval_run_get shows the test split's totals.",
        )
    evidence = await _evidence(call, result)
    labels = await call.records(LabelRecord, "result_labels", case_key=args.case_key, trial=result["trial"], limit=5)
    spent = len(encode([result, labels]))

    def listed(name: str, token: str | None, share: int) -> tuple[list[Any], str]:
        nonlocal spent
        pager = Pager(call, args.page_size, token, [name, args.case_key, result["trial"]], f"{name}_page_token")
        pager.max_bytes = (pager.max_bytes - spent) // share
        start, items = pager.after or 0, evidence[name]
        taken = pager.take(items[start : start + pager.size])
        spent += sum(map(len, taken))
        return taken, pager.token(start + len(taken)) if start + len(taken) < len(items) else ""

    # The result and both lists share one page's bytes. Assertions get at most half, so events always advance.
    assertions, assertions_token = listed("assertions", args.assertions_page_token, share=2)
    events, events_token = listed("events", args.events_page_token, share=1)
    return {
        "result": result,
        "labels": labels,
        "assertions": assertions,
        "assertionsNextPageToken": assertions_token,
        "events": events,
        "eventsNextPageToken": events_token,
    }
