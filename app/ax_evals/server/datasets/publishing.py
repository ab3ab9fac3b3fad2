"""Publishing the draft as a version."""

from typing import Annotated

from pydantic import Field

from ax_evals.errors import Aborted
from ax_evals.records.datasets import Version
from ax_evals.records.envelopes import Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import NoBoolean
from ax_evals.server.core.operation import operation
from ax_evals.server.datasets.checks import draft_test_exposure
from ax_evals.server.datasets.datasets import lock_draft
from ax_evals.server.datasets.versions import VersionCreate, read_version


class Publish(VersionCreate):
    expected_draft_revision: Annotated[
        Annotated[int, Field(ge=0, le=2**53), NoBoolean] | None,
        Field(description="The draft_revision you reviewed; Aborted if stale"),
    ] = None


@operation(Scope.DATASETS, effect="irreversible", bulk=True)
async def dataset_publish(call: Call, args: Publish) -> Record[Version]:
    """Snapshots the draft's active cases as a new version that runs can be scored against. This cannot be undone: a
    version is never edited or replaced. test_exposure counts leaked test cases; dataset_check names them.
    Changing a test split that has been scored needs the scope heldout:reveal."""
    number = args.values.version
    await lock_draft(call)
    reviewed = args.expected_draft_revision
    if reviewed is not None and reviewed != await call.value("draft_revision"):
        raise Aborted(
            "The draft has changed since you reviewed it, so nothing was published.",
            argument="expected_draft_revision",
            advice="Review it again with dataset_diff or dataset_get, which give its draft_revision.",
        )
    if reviewed is not None:
        await call.execute("accept_test_edits")
    exposure = await draft_test_exposure(call)
    await call.execute("publish", test_exposure=exposure, **dict(args.values))
    return {"record": await read_version(call, number)}
