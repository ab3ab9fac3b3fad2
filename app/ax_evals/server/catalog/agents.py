"""Agents: the systems being evaluated."""

from ax_evals.records.catalog import Agent
from ax_evals.records.envelopes import Page, Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OMITTED, InOrg, LastSeen, OnAgent, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Name, Note
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import OLDEST_FIRST, page_by_age
from ax_evals.server.core.updates import update_record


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


@operation(Scope.READ)
async def agent_list(call: Call, args: AgentList) -> Page[Agent]:
    """Lists the organization's agents, the systems being evaluated. Start here: the other tools take an agent's id
    or name as agent_id."""
    return await page_by_age(call, args, Agent, "agent_page", OLDEST_FIRST)


@operation(Scope.READ, tool=False)
async def agent_get(call: Call, args: OnAgent) -> Record[Agent]:
    """Gets one agent."""
    return {"record": await call.record(Agent, "agent_get")}


@operation(Scope.DATASETS, effect="adds")
async def agent_create(call: Call, args: AgentCreate) -> Record[Agent]:
    """Registers an agent to be evaluated. Its name must be new in the organization."""
    return {"record": await call.record(Agent, "agent_create", **args.values.model_dump())}


@operation(Scope.DATASETS, effect="changes", tool=False)
async def agent_update(call: Call, args: AgentUpdate) -> Record[Agent]:
    """Changes the given fields of an agent."""
    await update_record(call, args.expected_updated_at, args.values, lock="agent_lock", update="agent_update")
    return await agent_get(call, args)
