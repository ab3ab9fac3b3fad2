"""Putting the draft back as a version has it."""

from typing import Annotated

from pydantic import Field

from ax_evals.records.datasets import Restoration
from ax_evals.records.envelopes import Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import VersionNumber
from ax_evals.server.core.operation import operation
from ax_evals.server.datasets.draft.revision import ExpectedRevision, lock_reviewed_draft
from ax_evals.server.datasets.versions import require_snapshot


class Restore(OnDataset):
    version: VersionNumber
    test_only: Annotated[bool, Field(description="Only the cases that are test cases in the version or now")] = False
    expected_draft_revision: ExpectedRevision = None


@operation(Scope.DATASETS, effect="changes", tool=False, bulk=True)
async def dataset_draft_restore(call: Call, args: Restore) -> Record[Restoration]:
    """Gives the draft's cases the values that a version holds, and deactivates those that it lacks. Unpublished edits
    to the version's cases are lost. It needs the scope heldout:reveal but no reveal, and is audited."""
    await require_snapshot(call, args.version)
    await lock_reviewed_draft(call, args.expected_draft_revision, "restored")
    return {"record": await call.record(Restoration, "restore_draft", version=args.version, test_only=args.test_only)}
