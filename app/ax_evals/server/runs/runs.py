"""Reading runs."""

from functools import partial
from hashlib import sha256
from typing import Annotated, Any, Literal

from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.hashing import canon
from ax_evals.records.analysis import RunBrief
from ax_evals.records.envelopes import Page, Record
from ax_evals.records.runs import Run, RunStatus
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, OnRun, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Metadata, Reference
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import NEWEST_FIRST, Pager, only
from ax_evals.server.heldout.visibility import hidden_in_run
from ax_evals.server.runs.summary import summarize

RunField = Literal[
    "id", "name", "eval_id", "dataset_id", "version", "content_hash", "status", "metadata", "created_by",
    "created_by_name", "trusted", "started_at", "finished_at", "summary",
]  # fmt: skip
LatestRun = Annotated[Reference | None, Field(description="Default: the latest completed run")]


class RunList(Paged, OnEval):
    dataset_id: Reference | None = None
    status: RunStatus | None = None
    metadata: Annotated[Metadata | None, Field(description='Exact matches, such as {"branch": "main"}')] = None
    fields: Annotated[list[RunField] | None, Field(description="Return only these, id and name", fail_fast=True)] = None


def metadata_digests(metadata: dict[str, Any]) -> list[bytes]:
    return [sha256(canon(pair)).digest()[:16] for pair in metadata.items()]


async def latest_run_id(call: Call) -> str:
    """The latest completed run of the eval, on the call's dataset if it names one."""
    run_id: str | None = await call.value("run_latest")
    if run_id is None:
        raise NotFound("There is no completed run yet. eval_runs shows the others; pass one as run_id.")
    return run_id


async def read_brief(call: Call, run_id: str) -> RunBrief:
    return await call.record(RunBrief, "run_brief", run_id=run_id)


@operation(Scope.READ)
async def eval_runs(call: Call, args: RunList) -> Page[Run]:
    """Lists an eval's runs, newest first, each with a long summary; to pick runs for eval_compare, ask only for
    fields such as ["version", "status", "metadata"]."""
    pager = Pager.of(call, args)
    after_time, after_id = pager.after or NEWEST_FIRST
    rows = await call.records(
        Run,
        "run_page_of_status" if args.status else "run_page",
        status=args.status,
        metadata_digests=metadata_digests(args.metadata or {}),
        after_time=after_time,
        after_id=after_id,
        limit=pager.limit,
    )
    show = partial(only, {"id", "name", *args.fields}) if args.fields else None
    return pager.page(rows, lambda row: (row["started_at"], row["id"]), show)


@operation(Scope.READ)
async def eval_run_get(call: Call, args: OnRun) -> Record[Run]:
    """Gets one run with its summary, overall and by split: pass rate and grader means with 95% intervals, pass^k,
    missing cases, latency and cost."""
    run = await call.record(Run, "run_get")
    if run["summary"] is None:
        run["held_out"] = await hidden_in_run(call, call.run_id)
        run["summary"] = (await summarize(call, left_out=run["held_out"])).splits
    return {"record": run}
