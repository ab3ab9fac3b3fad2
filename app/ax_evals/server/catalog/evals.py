"""Evals: one question asked about an agent, with its datasets and runs."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import LastSeen, OnAgent, OnEval, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label, Name, Note, NoteSized, at_most
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import page_by_time
from ax_evals.server.core.shapes import OMITTED, Page, Record, Shape
from ax_evals.server.core.updates import update_record
from ax_evals.server.runs.runs import Run


class Grader(Values):
    name: Label
    description: Note | None = None
    higher_is_better: bool = True


def _distinct_names(graders: list[Grader]) -> list[Grader]:
    if len({grader.name for grader in graders}) < len(graders):
        raise ValueError("names a grader twice")
    return graders


class Eval(Shape):
    id: str
    agent_id: str
    name: str
    description: str | None
    graders: list[Grader]
    latest_run: Annotated[Run | None, Field(description="The latest completed run")]
    created_at: str
    updated_at: str


class NewEval(Values):
    name: Name
    description: Note | None = None
    graders: Annotated[
        list[Grader],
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


@operation(Scope.READ, Page[Eval])
async def eval_list(call: Call, args: EvalList) -> Payload:
    """Lists an agent's evals, each with its latest completed run and that run's scores."""
    return await page_by_time(call, args, "eval_page")


@operation(Scope.READ, Record[Eval])
async def eval_get(call: Call, args: OnEval) -> Payload:
    """Gets one eval: its graders, and its latest completed run with scores."""
    return {"record": await call.one("eval_get")}


@operation(Scope.DATASETS, Record[Eval], effect="adds")
async def eval_create(call: Call, args: EvalCreate) -> Payload:
    """Creates an eval for an agent, to hold datasets and runs. Its name must be new for that agent."""
    eval_id = await call.value("eval_create", **args.values.model_dump())
    return {"record": await call.one("eval_get", eval_id=eval_id)}


@operation(Scope.DATASETS, Record[Eval], effect="changes", tool=False)
async def eval_update(call: Call, args: EvalUpdate) -> Payload:
    """Changes the given fields of an eval."""
    await update_record(call, "eval", args.expected_updated_at, args.values)
    return await eval_get(call, args)
