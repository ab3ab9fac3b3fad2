"""Evals: one question asked about an agent, with its datasets and runs."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from ax_evals.records.catalog import Eval
from ax_evals.records.envelopes import Page, Record
from ax_evals.server.catalog.abridging import with_abridged_run
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OMITTED, LastSeen, OnAgent, OnEval, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label, Name, Note, NoteSized, at_most
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import OLDEST_FIRST, page_by_age
from ax_evals.server.core.updates import update_record


class DeclaredGrader(Values):
    name: Label
    description: Note | None = None
    higher_is_better: bool = True


def _distinct_names(graders: list[DeclaredGrader]) -> list[DeclaredGrader]:
    if len({grader.name for grader in graders}) < len(graders):
        raise ValueError("names a grader twice")
    return graders


class NewEval(Values):
    name: Name
    description: Note | None = None
    graders: Annotated[
        list[DeclaredGrader],
        Field(fail_fast=True, description="Needed only for a score where lower is better"),
        at_most("max_graders", "graders"),
        AfterValidator(_distinct_names),
        NoteSized,
    ] = Field(default_factory=list)


class EvalChanges(NewEval):
    name: Name = OMITTED


class EvalList(Paged, OnAgent):
    pass


class EvalCreate(OnAgent):
    values: NewEval


class EvalUpdate(OnEval):
    expected_updated_at: LastSeen
    values: EvalChanges


@operation(Scope.READ)
async def eval_list(call: Call, args: EvalList) -> Page[Eval]:
    """Lists an agent's evals, each with its latest completed run and that run's scores."""
    return await page_by_age(call, args, Eval, "eval_page", OLDEST_FIRST, with_abridged_run)


@operation(Scope.READ)
async def eval_get(call: Call, args: OnEval) -> Record[Eval]:
    """Gets one eval: its graders, and its latest completed run with scores."""
    return {"record": with_abridged_run(await call.record(Eval, "eval_get"))}


@operation(Scope.DATASETS, effect="adds")
async def eval_create(call: Call, args: EvalCreate) -> Record[Eval]:
    """Creates an eval for an agent, to hold datasets and runs. Its name must be new for that agent."""
    eval_id = await call.value("eval_create", **args.values.model_dump())
    return {"record": await call.record(Eval, "eval_get", eval_id=eval_id)}


@operation(Scope.DATASETS, effect="changes", tool=False)
async def eval_update(call: Call, args: EvalUpdate) -> Record[Eval]:
    """Changes the given fields of an eval. Once a test split has been scored, renaming the eval, or reversing or
    undeclaring a grader that scored it, needs the scope heldout:reveal."""
    await update_record(call, args.expected_updated_at, args.values, lock="eval_lock", update="eval_update")
    return await eval_get(call, args)


def directions(declared_graders: Any) -> dict[str, bool]:
    """Whether higher is better, for each grader in an eval's stored list."""
    return {grader["name"]: grader["higher_is_better"] for grader in decode(declared_graders)}


async def lower_is_better(call: Call) -> list[str]:
    """The graders that the eval declares to be so."""
    return [name for name, higher in directions(await call.value("declared_graders")).items() if not higher]
