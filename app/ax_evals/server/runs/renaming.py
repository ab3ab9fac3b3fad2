"""Giving a run another name, which is all of it that can change once it has finished."""

from ax_evals.records.envelopes import Record
from ax_evals.records.runs import Run, means_latest
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnRun
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Name
from ax_evals.server.core.operation import operation
from ax_evals.server.runs.lifecycle import reserved_name


class RunRename(OnRun):
    name: Name


@operation(Scope.RUNS, effect="changes", tool=False)
async def eval_run_rename(call: Call, args: RunRename) -> Record[Run]:
    """Renames a run. One that a trusted credential recorded needs the scope heldout:reveal."""
    if means_latest(args.name):
        raise reserved_name()
    before = await call.record(Run, "run_get")
    await call.execute("run_rename", name=args.name)
    await call.audit("run_renamed", run_id=call.run_id, name=args.name, previous=before["name"])
    return {"record": {**before, "name": args.name}}
