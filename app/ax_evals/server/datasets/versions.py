"""Published versions, which never change."""

from typing import Annotated

from pydantic import Field

from ax_evals.errors import FailedPrecondition, NotFound
from ax_evals.records.datasets import Version
from ax_evals.records.envelopes import Page, Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Id, Note, VersionNumber
from ax_evals.server.core.memory import remembered
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.datasets.datasets import lock_draft
from ax_evals.server.heldout.reveals import NO_SUCH_VERSION

_ABOVE_EVERY_VERSION = 2**31 - 1


class NewVersion(Values):
    version: Annotated[VersionNumber, Field(description="Above the dataset's latest_version; 1 at first")]
    notes: Annotated[Note | None, Field(description="What changed. Visible to all")] = None


class VersionCreate(OnDataset):
    values: NewVersion


class VersionList(Paged, OnDataset):
    pass


class VersionGet(OnDataset):
    id: Annotated[Id, Field(description="The version's UUID, not its number")]


class VersionFind(OnDataset):
    version: Annotated[VersionNumber | None, Field(description="Default: the latest")] = None


async def read_version(call: Call, number: int | None) -> Version:
    """The version of that number, or the latest."""
    missing = NotFound(
        NO_SUCH_VERSION if number else "The dataset has no version yet. Publish one with dataset_publish."
    )
    return await call.record(Version, "version_find", missing, low=number or 1, high=number or _ABOVE_EVERY_VERSION)


async def require_snapshot(call: Call, number: int) -> str:
    """Returns the version's content hash, which never changes."""

    async def read() -> tuple[str, int]:
        if content_hash := (await read_version(call, number))["content_hash"]:
            return content_hash, 0
        raise FailedPrecondition(
            f"Version {number} was registered without a snapshot, so its cases cannot be read. "
            "dataset_versions shows which versions have one."
        )

    return await remembered(call, ("content_hash", call.dataset_id, number), read)


@operation(Scope.READ)
async def dataset_versions(call: Call, args: VersionList) -> Page[Version]:
    """Lists a dataset's published versions, newest first, with hashes, case counts and whether you have revealed
    each. test_run_count counts the runs that scored its test cases, across versions: many runs wear it out."""
    pager = Pager.of(call, args)
    rows = await call.records(Version, "version_page", before=pager.after or _ABOVE_EVERY_VERSION, limit=pager.limit)
    return pager.page(rows, lambda row: row["version"])


@operation(Scope.READ)
async def dataset_version_get(call: Call, args: VersionGet) -> Record[Version]:
    """Gets one version's record by its UUID. For its cases, use dataset_version_cases."""
    missing = NotFound("id matches no version of this dataset. dataset_versions shows them.")
    return {"record": await call.record(Version, "version_get", missing, id=args.id)}


@operation(Scope.READ, tool=False)
async def dataset_version_find(call: Call, args: VersionFind) -> Record[Version]:
    """Gets a version by its number, or the latest."""
    return {"record": await read_version(call, args.version)}


@operation(Scope.DATASETS, effect="irreversible", tool=False)
async def dataset_version_register(call: Call, args: VersionCreate) -> Record[Version]:
    """Records a version without a snapshot, for history whose cases are gone. It may be numbered below the latest.
    Results recorded against it state their own split. Above a scored test split, it needs heldout:reveal."""
    await lock_draft(call)
    await call.execute("version_register", **dict(args.values))
    return {"record": await read_version(call, args.values.version)}
