"""Agents and evals."""

from typing import Annotated

from typing_extensions import TypedDict

from ax_evals.records.meaning import Meaning
from ax_evals.records.runs import Run


class Grader(TypedDict):
    name: str
    description: str | None
    higher_is_better: bool


class Agent(TypedDict):
    id: str
    name: str
    description: str | None
    created_at: str
    updated_at: str


class Eval(TypedDict):
    id: str
    agent_id: str
    name: str
    description: str | None
    graders: list[Grader]
    latest_run: Annotated[Run | None, Meaning("The latest completed run")]
    created_at: str
    updated_at: str
