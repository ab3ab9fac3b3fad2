"""Publishing the draft as a version."""

from ax_evals.errors import FailedPrecondition
from ax_evals.records.datasets import Version
from ax_evals.records.envelopes import Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.call import Call
from ax_evals.server.core.operation import operation
from ax_evals.server.datasets.checks import draft_test_exposure
from ax_evals.server.datasets.datasets import lock_draft
from ax_evals.server.datasets.versions import VersionCreate, read_version, version_taken


@operation(Scope.DATASETS, effect="irreversible", bulk=True)
async def dataset_publish(call: Call, args: VersionCreate) -> Record[Version]:
    """Snapshots the draft's active cases as a new version that runs can be scored against. This cannot be undone: a
    version is never edited, deleted or reused. test_exposure counts leaked test cases; dataset_check names them."""
    number = args.values.version
    await lock_draft(call)
    exposure = await draft_test_exposure(call)
    match await call.value("publish", test_exposure=exposure, **dict(args.values)):
        case "taken":
            raise await version_taken(call, number)
        case "below_latest":
            latest = (await read_version(call, None))["version"]
            raise FailedPrecondition(f"Version {number} is below the latest, {latest}. Publish as {latest + 1}.")
        case "empty":
            raise FailedPrecondition("The draft has no active case. Add some with dataset_cases_upsert first.")
    return {"record": await read_version(call, number)}
