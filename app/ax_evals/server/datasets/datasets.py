"""Datasets: a draft of cases, and the versions published from it."""

from typing import Annotated

from pydantic import Field

from ax_evals.records.datasets import Dataset
from ax_evals.records.envelopes import Page, Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OMITTED, LastSeen, OnDataset, OnEval, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Metadata, Name, NoBoolean, Note
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import OLDEST_FIRST, page_by_age
from ax_evals.server.core.updates import update_record


class NewDataset(Values):
    name: Name
    description: Note | None = None
    metadata: Metadata = Field(default_factory=dict)
    max_test_runs: Annotated[
        Annotated[int, Field(ge=0, le=2**31 - 1), NoBoolean] | None,
        Field(description="How many runs may score the test split. Needs heldout:reveal"),
    ] = None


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
    """Waits for the dataset's other writers, and keeps them waiting until the call ends."""
    await call.execute("draft_lock")


@operation(Scope.READ)
async def dataset_list(call: Call, args: DatasetList) -> Page[Dataset]:
    """Lists an eval's datasets, each with its latest version and its draft's case counts by split."""
    return await page_by_age(call, args, Dataset, "dataset_page", OLDEST_FIRST)


@operation(Scope.READ)
async def dataset_get(call: Call, args: OnDataset) -> Record[Dataset]:
    """Gets one dataset: its latest_version, its draft's case counts, and the updated_at that dataset_update needs."""
    return {"record": await call.record(Dataset, "dataset_get")}


@operation(Scope.DATASETS, effect="adds")
async def dataset_create(call: Call, args: DatasetCreate) -> Record[Dataset]:
    """Creates an empty dataset in an eval. Add cases with dataset_cases_upsert, then call dataset_publish."""
    dataset_id = await call.value("dataset_create", **dict(args.values))
    return {"record": await call.record(Dataset, "dataset_get", dataset_id=dataset_id)}


@operation(Scope.DATASETS, effect="changes")
async def dataset_update(call: Call, args: DatasetUpdate) -> Record[Dataset]:
    """Changes the given fields of a dataset, not its cases. Fails with Aborted if someone else changed it first."""
    await update_record(call, args.expected_updated_at, args.values, lock="dataset_lock", update="dataset_update")
    return await dataset_get(call, args)
