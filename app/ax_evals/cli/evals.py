from cyclopts import App

from ax_evals.cli.options import InAgent
from ax_evals.cli.output import print_created, print_rows
from ax_evals.records.catalog import Eval

app = App(name="evals", help="List, create, rename and delete evals.")
app.command("ax_evals.cli.removing:rename_eval", name="rename", help="Rename an eval.")
app.command("ax_evals.cli.removing:delete_eval", name="delete", help="Delete an eval, with all that it holds.")


@app.command(name="list")
def list_evals(*, where: InAgent) -> None:
    """List an agent's evals."""
    with where.connect() as client:
        evals = client.rows("eval_list", Eval, **where.address)
        empty = "No evals yet. Create one with `ax evals create NAME`."
        print_rows(evals, ("name", "description", "id"), as_json=where.json, empty=empty)


@app.command
def create(name: str, /, *, description: str = "", where: InAgent) -> None:
    """Create an eval."""
    with where.connect() as client:
        created = client.record("eval_create", Eval, **where.address, values={"name": name, "description": description})
    print_created("eval", created, as_json=where.json)
