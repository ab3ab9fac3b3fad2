"""Agents: the systems being evaluated."""

from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import InOrg, LastSeen, OnAgent, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Name, Note
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import page_by_time
from ax_evals.server.core.shapes import OMITTED, Page, Record, Shape
from ax_evals.server.core.updates import update_record


class Agent(Shape):
    id: str
    name: str
    description: str | None
    created_at: str
    updated_at: str


class NewAgent(Values):
    name: Name
    description: Note | None = None


class AgentChanges(NewAgent):
    name: Name = OMITTED


class AgentList(Paged, InOrg):
    pass


class AgentCreate(InOrg):
    values: NewAgent


class AgentUpdate(OnAgent):
    expected_updated_at: LastSeen
    values: AgentChanges


@operation(Scope.READ, Page[Agent])
async def agent_list(call: Call, args: AgentList) -> Payload:
    """Lists the organization's agents, the systems being evaluated. Start here: the other tools take an agent's id
    or name as agent_id."""
    return await page_by_time(call, args, "agent_page")


@operation(Scope.READ, Record[Agent], tool=False)
async def agent_get(call: Call, args: OnAgent) -> Payload:
    """Gets one agent."""
    return {"record": await call.one("agent_get")}


@operation(Scope.DATASETS, Record[Agent], effect="adds")
async def agent_create(call: Call, args: AgentCreate) -> Payload:
    """Registers an agent to be evaluated. Its name must be new in the organization."""
    return {"record": await call.one("agent_create", **args.values.model_dump())}


@operation(Scope.DATASETS, Record[Agent], effect="changes", tool=False)
async def agent_update(call: Call, args: AgentUpdate) -> Payload:
    """Changes the given fields of an agent."""
    await update_record(call, "agent", args.expected_updated_at, args.values)
    return await agent_get(call, args)
