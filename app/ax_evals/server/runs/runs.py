"""Reading runs."""

from hashlib import sha256
from typing import Annotated, Any, Literal

from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.hashing import canon
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnEval, OnRun, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Metadata, Reference
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import only, page_by_time
from ax_evals.server.core.shapes import OMITTED, Page, Record, Shape
from ax_evals.server.runs.summary import SplitSummary, summarize

RunStatus = Literal["running", "completed", "failed", "cancelled"]
RunField = Literal[
    "id", "name", "eval_id", "dataset_id", "version", "content_hash", "status", "metadata", "created_by",
    "started_at", "finished_at", "summary",
]  # fmt: skip
LatestRun = Annotated[Reference | None, Field(description="Default: the latest completed run")]


class Run(Shape):
    id: str
    name: str
    eval_id: str = OMITTED
    dataset_id: str = OMITTED
    version: int = OMITTED
    content_hash: str | None = OMITTED
    status: RunStatus = OMITTED
    metadata: dict[str, Any] = OMITTED
    created_by: str = OMITTED
    started_at: str = OMITTED
    finished_at: str | None = OMITTED
    summary: Annotated[
        dict[str, SplitSummary] | None, Field(description="For `all` and each split. In lists, null while running")
    ] = OMITTED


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


@operation(Scope.READ, Page[Run])
async def eval_runs(call: Call, args: RunList) -> Payload:
    """Lists an eval's runs, newest first, each with a long summary; to pick runs for eval_compare, ask only for
    fields such as ["version", "status", "metadata"]."""
    digests = metadata_digests(args.metadata or {})
    query = "run_page_by_status" if args.status else "run_page"
    show = only({"id", "name", *args.fields}) if args.fields else None
    return await page_by_time(call, args, query, "started_at", show, status=args.status, metadata_digests=digests)


@operation(Scope.READ, Record[Run])
async def eval_run_get(call: Call, args: OnRun) -> Payload:
    """Gets one run with its summary, overall and by split: pass rate and grader means with 95% intervals, pass^k,
    missing cases, latency and cost."""
    run = await call.one("run_get")
    if run["summary"] is None:
        run["summary"] = (await summarize(call)).splits
    return {"record": run}
