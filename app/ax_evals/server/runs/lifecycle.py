"""Starting, finishing and deleting runs."""

from datetime import UTC, datetime, timedelta
from hashlib import sha256
from secrets import token_hex
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ax_evals.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from ax_evals.hashing import canon
from ax_evals.records.envelopes import Deleted, Record
from ax_evals.records.runs import Run, means_latest
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, OnRun, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import as_shape
from ax_evals.server.core.fields import Metadata, Name, Time, VersionNumber, rfc3339
from ax_evals.server.core.operation import operation
from ax_evals.server.datasets.versions import read_version
from ax_evals.server.runs.runs import metadata_digests, read_run
from ax_evals.server.runs.summary import summarize
from ax_evals.server.runs.trend_points import record_trend

# How far a caller's clock may be from this server's.
_CLOCK_SKEW = timedelta(minutes=5)


def _has_come(moment: datetime) -> datetime:
    if moment > (now := datetime.now(UTC)) + _CLOCK_SKEW:
        raise ValueError(f"is in the future: it is now {rfc3339(now)}. Check its time zone, or leave it out")
    return moment


PastTime = Annotated[Time, AfterValidator(_has_come)]


class NewRun(Values):
    version: Annotated[VersionNumber, Field(description="The dataset version that is scored")]
    name: Annotated[Name | None, Field(description="Unique in the eval. Default: a generated one")] = None
    metadata: Metadata = Field(default_factory=dict, description="Such as branch, commit and model. Visible to all")
    started_at: PastTime | None = None
    scores_test: Annotated[bool, Field(description="Refuse at once if test results would be refused later")] = False
    blind: Annotated[bool, Field(description="Keep it untrusted, as when copying a blind credential's run")] = False


class RunCreate(OnDataset):
    values: NewRun


class RunFinish(OnRun):
    status: Literal["completed", "failed", "cancelled"] = "completed"
    finished_at: PastTime | None = None


def already_finished(status: str) -> FailedPrecondition:
    return FailedPrecondition(f"The run has already finished as {status}, and is frozen. Start another run.")


def reserved_name() -> InvalidArgument:
    return InvalidArgument("name: latest, alone or before a colon, means the latest run. Choose another name.")


@operation(Scope.RUNS, effect="adds", tool=False)
async def eval_run_create(call: Call, args: RunCreate) -> Record[Run]:
    """Starts a run against a version. Repeating it with the same name and values returns the same run."""
    run = args.values
    version = await read_version(call, run.version)
    name = run.name or f"run-{datetime.now(UTC):%Y%m%d-%H%M%S}-{token_hex(4)}"
    # Release 0.1.0 took any name, and a run that it started can still be resumed.
    if means_latest(name) and not await call.row("run_by_name", name=name):
        raise reserved_name()
    values = [call.dataset_id, run.version, run.metadata, run.started_at and rfc3339(run.started_at)]
    values_digest = sha256(canon(values)).digest()
    await call.execute(
        "run_create",
        **dict(run) | {"name": name},
        content_hash=version["content_hash"],
        metadata_digests=metadata_digests(run.metadata),
        values_digest=values_digest,
    )
    stored = await call.one("run_by_name", name=name)
    if stored.pop("values_digest") != values_digest:
        raise AlreadyExists("A run of this eval already has that name, with other values. Choose another name.")
    if stored.pop("caller_is_trusted") and not stored["trusted"] and not run.blind:
        # Otherwise a blind credential could start CI's next run for it, with results of its own choosing.
        raise AlreadyExists("A credential without heldout:reveal started a run of that name. Choose another name.")
    if run.scores_test and stored["status"] == "running":
        await call.execute("run_check_test", run_id=stored["id"])
    return {"record": as_shape(Run, stored)}


@operation(Scope.RUNS, effect="irreversible", idempotent=True, tool=False, bulk=True)
async def eval_run_finish(call: Call, args: RunFinish) -> Record[Run]:
    """Freezes a run and stores its summary. Repeating it with the same status returns the same run."""
    if running := await call.row("run_lock"):
        earliest = running["started_at"] - (timedelta() if running["start_stated"] else _CLOCK_SKEW)
        if args.finished_at and args.finished_at < earliest:
            raise InvalidArgument(
                f"finished_at: is before the run's start, {rfc3339(running['started_at'])}. "
                "Leave it out or, to record a past run, create it with started_at."
            )
        await call.execute("run_finish", status=args.status, finished_at=args.finished_at)
        summary = await summarize(call)
        await call.execute("run_store_summary", summary=summary.splits)
        if args.status == "completed":
            await record_trend(call, summary)
    finished = await read_run(call, call.run_id)
    if finished["status"] != args.status:
        raise already_finished(finished["status"])
    return {"record": finished}


@operation(Scope.RUNS, effect="irreversible", tool=False, bulk=True)
async def eval_run_delete(call: Call, args: OnRun) -> Record[Deleted]:
    """Deletes a run with its results. If it had test results, it still counts towards test_run_count. A trusted
    run needs the scope heldout:reveal."""
    deleted = await call.one("run_delete")
    await call.audit("run_deleted", run_id=call.run_id, **deleted)
    return {"record": {"id": call.run_id, "deleted": True}}
