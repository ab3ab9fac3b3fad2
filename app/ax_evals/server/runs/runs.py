"""Reading runs."""

from hashlib import sha256
from typing import Annotated, Any, Literal

from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.hashing import canon
from ax_evals.records.analysis import RunBrief
from ax_evals.records.datasets import Split
from ax_evals.records.envelopes import Page, Record
from ax_evals.records.runs import Run, RunName, RunStatus
from ax_evals.server.catalog.abridging import abridged
from ax_evals.server.core.access import Scope
from ax_evals.server.core.admission import id_or_name
from ax_evals.server.core.arguments import OnEval, OnRun, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Metadata, Reference
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import NEWEST_FIRST, Pager, only
from ax_evals.server.heldout.visibility import hidden_in_run
from ax_evals.server.runs.summary import summarize

RunField = Literal[
    "id", "name", "eval_id", "dataset_id", "version", "content_hash", "status", "metadata", "created_by",
    "created_by_name", "trusted", "started_at", "finished_at", "summary", "previous",
]  # fmt: skip
LatestRun = Annotated[Reference | None, Field(description="Default: the latest completed run")]
MetadataFilter = Annotated[Metadata | None, Field(description='Exact matches, such as {"branch": "main"}')]


class RunList(Paged, OnEval):
    dataset_id: Reference | None = None
    status: RunStatus | None = None
    metadata: MetadataFilter = None
    fields: Annotated[list[RunField] | None, Field(description="Return only these, id and name", fail_fast=True)] = None


class RunGet(OnRun):
    full: Annotated[bool, Field(description="Never abridge the summary")] = False


class RunLatest(OnEval):
    dataset_id: Reference | None = None
    metadata: MetadataFilter = None
    run_id: Annotated[Reference | None, Field(description="Find a base for this run")] = None
    split: Annotated[Split | None, Field(description="The base need cover only this split")] = None
    earlier: Annotated[bool, Field(description="The base must have finished before the run")] = False


def metadata_digests(metadata: dict[str, Any] | None) -> list[bytes]:
    return [sha256(canon(pair)).digest()[:16] for pair in (metadata or {}).items()]


async def latest_run_id(call: Call) -> str:
    """The latest completed run of the eval, on the call's dataset if it names one."""
    run_id: str | None = await call.value("run_latest", metadata_digests=[])
    if run_id is None:
        raise NotFound("There is no completed run yet. eval_runs shows the others; pass one as run_id.")
    return run_id


async def base_run_id(
    call: Call, run_id: str, split: Split | None = None, metadata: dict[str, Any] | None = None, *, earlier: bool = True
) -> str | None:
    """The run that one is compared with by default. The SQL function find_base defines it."""
    digests = metadata_digests(metadata)
    found: str | None = await call.value(
        "run_base", run_id=run_id, split=split, metadata_digests=digests, earlier=earlier
    )
    return found


async def resolve_runs(call: Call, references: list[str]) -> list[str]:
    """The distinct ids of runs given by id or name, checked as a `run_id` is."""
    parents = [link for link in ("agent_id", "eval_id", "dataset_id") if call.defaults[link]]
    ids, names = zip(*map(id_or_name, [*map(call.defaults.__getitem__, parents), *references]), strict=True)
    found = await call.value("runs_resolved", links=parents + ["run_id"] * len(references), ids=ids, names=names)
    return list(dict.fromkeys(found[len(parents) :]))


async def read_brief(call: Call, run_id: str) -> RunBrief:
    return await call.record(RunBrief, "run_brief", run_id=run_id)


async def read_run(call: Call, run_id: str, *, full: bool = False) -> Run:
    run = await call.record(Run, "run_get", run_id=run_id)
    if run["summary"] is None:
        run["held_out"] = await hidden_in_run(call, run_id)
        run["summary"] = (await summarize(call, left_out=run["held_out"])).splits
    return run if full else abridged(run)


@operation(Scope.READ)
async def eval_runs(call: Call, args: RunList) -> Page[Run]:
    """Lists an eval's runs, newest first, each with a long summary; to pick runs, ask only for fields such as
    ["version", "status", "metadata"]. To see their scores side by side, use eval_leaderboard."""
    pager = Pager.of(call, args)
    after_time, after_id = pager.after or NEWEST_FIRST
    rows = await call.records(
        Run,
        "run_page_of_status" if args.status else "run_page",
        status=args.status,
        metadata_digests=metadata_digests(args.metadata),
        after_time=after_time,
        after_id=after_id,
        limit=pager.limit,
    )
    if "previous" in (args.fields or ()):
        ids, digests = [row["id"] for row in rows], metadata_digests(args.metadata)
        bases = await call.records(RunName, "run_bases", run_ids=ids, metadata_digests=digests)
        for row, base in zip(rows, bases, strict=True):
            row["previous"] = base if base["id"] else None

    def show(run: Run) -> Run:
        return abridged(only({"id", "name", *args.fields}, run) if args.fields else run)

    return pager.page(rows, lambda row: (row["started_at"], row["id"]), show)


@operation(Scope.READ)
async def eval_run_get(call: Call, args: RunGet) -> Record[Run]:
    """Gets one run with its summary, overall and by split: pass rate and grader means with 95% intervals, pass^k,
    missing cases, latency and cost."""
    return {"record": await read_run(call, call.run_id, full=args.full)}


@operation(Scope.READ, tool=False)
async def eval_run_latest(call: Call, args: RunLatest) -> Record[Run | None]:
    """Gets the completed run that finished last, or null. Given a run, it gets the last other one on that dataset
    that covers its cases, and is trusted if it is; with `earlier`, that is the run's previous one."""
    if call.run_id:
        found = await base_run_id(call, call.run_id, args.split, args.metadata, earlier=args.earlier)
    else:
        found = await call.value("run_latest", metadata_digests=metadata_digests(args.metadata))
    return {"record": await read_run(call, found) if found else None}
