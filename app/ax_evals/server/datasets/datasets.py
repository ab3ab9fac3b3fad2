"""Datasets: a draft of cases, and the versions published from it."""

from typing import Annotated

from pydantic import Field

from ax_evals.errors import FailedPrecondition
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import LastSeen, OnDataset, OnEval, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Metadata, Name, Note
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import page_by_time
from ax_evals.server.core.shapes import OMITTED, Deleted, Page, Record, Shape
from ax_evals.server.core.updates import update_record


class SplitCounts(Shape):
    train: int
    validation: int
    test: int


class Dataset(Shape):
    id: str
    eval_id: str
    name: str
    description: str | None
    metadata: Metadata
    archived: bool
    latest_version: int | None
    case_counts: Annotated[SplitCounts, Field(description="The draft's active cases")]
    created_at: str
    updated_at: str


class NewDataset(Values):
    name: Name
    description: Note | None = None
    metadata: Metadata = Field(default_factory=dict)


class DatasetChanges(NewDataset):
    name: Name = OMITTED
    archived: Annotated[bool, Field(description="Makes the draft read-only")] = OMITTED


class DatasetList(Paged, OnEval):
    pass


class DatasetCreate(OnEval):
    values: NewDataset


class DatasetUpdate(OnDataset):
    expected_updated_at: LastSeen
    values: DatasetChanges


async def lock_draft(call: Call) -> None:
    """Waits for the dataset's other writers, and makes the draft's `:edition` a default parameter."""
    draft = await call.one("draft_lock")
    if draft["archived"]:
        raise FailedPrecondition("The dataset is archived. To change it, first set archived to false (dataset_update).")
    call.defaults["edition"] = draft["edition"]


@operation(Scope.READ, Page[Dataset])
async def dataset_list(call: Call, args: DatasetList) -> Payload:
    """Lists an eval's datasets, each with its latest version and its draft's case counts by split."""
    return await page_by_time(call, args, "dataset_page")


@operation(Scope.READ, Record[Dataset])
async def dataset_get(call: Call, args: OnDataset) -> Payload:
    """Gets one dataset: its latest_version, its draft's case counts, and the updated_at that dataset_update needs."""
    return {"record": await call.one("dataset_get")}


@operation(Scope.DATASETS, Record[Dataset], effect="adds")
async def dataset_create(call: Call, args: DatasetCreate) -> Payload:
    """Creates an empty dataset in an eval. Add cases with dataset_cases_upsert, then call dataset_publish."""
    dataset_id = await call.value("dataset_create", **dict(args.values))
    return {"record": await call.one("dataset_get", dataset_id=dataset_id)}


@operation(Scope.DATASETS, Record[Dataset], effect="changes")
async def dataset_update(call: Call, args: DatasetUpdate) -> Payload:
    """Changes the given fields of a dataset, not its cases. Fails with Aborted if someone else changed it first."""
    await update_record(call, "dataset", args.expected_updated_at, args.values)
    return await dataset_get(call, args)


@operation(Scope.DATASETS, Record[Deleted], effect="irreversible", tool=False, bulk=True)
async def dataset_delete(call: Call, args: OnDataset) -> Payload:
    """Deletes a dataset that has no version, with its draft cases."""
    await call.one("draft_lock")
    dataset = await call.one("dataset_get")
    if dataset["latest_version"] is not None:
        raise FailedPrecondition("The dataset has a version, and versions are kept for good. Archive it instead.")
    await call.execute("dataset_delete")
    await call.audit("dataset_deleted", dataset_id=call.dataset_id, name=dataset["name"])
    return {"record": {"id": call.dataset_id, "deleted": True}}
