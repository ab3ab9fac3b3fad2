"""Publishing the draft as a version."""

from ax_evals.records.datasets import Version
from ax_evals.records.envelopes import Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.call import Call
from ax_evals.server.core.operation import operation
from ax_evals.server.datasets.checks import draft_test_exposure
from ax_evals.server.datasets.draft.revision import ExpectedRevision, lock_reviewed_draft
from ax_evals.server.datasets.versions import VersionCreate, read_version


class Publish(VersionCreate):
    expected_draft_revision: ExpectedRevision = None


@operation(Scope.DATASETS, effect="irreversible", bulk=True)
async def dataset_publish(call: Call, args: Publish) -> Record[Version]:
    """Snapshots the draft's active cases as a new version that runs can be scored against. This cannot be undone: a
    version is never edited or replaced. test_exposure counts leaked test cases; dataset_check names them.
    Changing a test split that has been scored needs the scope heldout:reveal."""
    number = args.values.version
    await lock_reviewed_draft(call, args.expected_draft_revision, "published")
    if args.expected_draft_revision is not None:
        await call.execute("accept_test_edits")
    exposure = await draft_test_exposure(call)
    await call.execute("publish", test_exposure=exposure, **dict(args.values))
    return {"record": await read_version(call, number)}
