"""Deleting a dataset, or an eval or an agent with its datasets. The database decides who may."""

from typing import Annotated

from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.records.datasets import Deletion
from ax_evals.records.envelopes import Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import Arguments, OnAgent, OnDataset, OnEval
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import as_shape
from ax_evals.server.core.operation import operation


class Delete(Arguments):
    dry_run: Annotated[bool, Field(description="Count what would go, and delete nothing")] = False


class AgentDelete(Delete, OnAgent):
    pass


class EvalDelete(Delete, OnEval):
    pass


class DatasetDelete(Delete, OnDataset):
    pass


@operation(Scope.DATASETS, effect="irreversible", tool=False, bulk=True)
async def agent_delete(call: Call, args: AgentDelete) -> Record[Deletion]:
    """Deletes an agent with its evals, datasets and runs. If any has a version, it takes an admin with org:admin."""
    return await _delete(call, "agent", call.agent_id, args)


@operation(Scope.DATASETS, effect="irreversible", tool=False, bulk=True)
async def eval_delete(call: Call, args: EvalDelete) -> Record[Deletion]:
    """Deletes an eval with its datasets and runs. If any has a version, it takes an admin with org:admin."""
    return await _delete(call, "eval", call.eval_id, args)


@operation(Scope.DATASETS, effect="irreversible", tool=False, bulk=True)
async def dataset_delete(call: Call, args: DatasetDelete) -> Record[Deletion]:
    """Deletes a dataset with its cases, runs and labels. If it has a version, it takes an admin with org:admin."""
    return await _delete(call, "dataset", call.dataset_id, args)


async def _delete(call: Call, kind: str, id: str, args: Delete) -> Record[Deletion]:
    named = await call.one("name_to_delete")
    counts = await call.one("deletion", dry_run=args.dry_run)
    if not (named["name"] and (counts["datasets"] or kind != "dataset")):
        raise NotFound("It was deleted a moment ago. List again to see what there is.")
    if not args.dry_run:
        await call.audit(
            f"{kind}_deleted", **{f"{kind}_id": id}, **named, versions=counts["versions"], runs=counts["runs"]
        )
    return {"record": as_shape(Deletion, {"id": id, **named, "deleted": not args.dry_run, **counts})}
