from cyclopts import App

from ax_evals.cli.options import ANY_ORG, InOrg
from ax_evals.cli.output import print_created, print_rows
from ax_evals.records.catalog import Agent

app = App(name="agents", help="List, create, rename and delete agents.")
app.command("ax_evals.cli.removing:rename_agent", name="rename", help="Rename an agent.")
app.command("ax_evals.cli.removing:delete_agent", name="delete", help="Delete an agent, with all that it holds.")


@app.command(name="list")
def list_agents(*, where: InOrg = ANY_ORG) -> None:
    """List the organization's agents."""
    with where.connect() as client:
        empty = "No agents yet. Create one with `ax agents create NAME`."
        print_rows(client.rows("agent_list", Agent), ("name", "description", "id"), as_json=where.json, empty=empty)


@app.command
def create(name: str, /, *, description: str = "", where: InOrg = ANY_ORG) -> None:
    """Create an agent."""
    with where.connect() as client:
        agent = client.record("agent_create", Agent, values={"name": name, "description": description})
    print_created("agent", agent, as_json=where.json)
