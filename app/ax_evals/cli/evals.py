from cyclopts import App

from ax_evals.cli.options import Flag, InAgent, InEval
from ax_evals.cli.output import print_created, print_json, print_rows, say
from ax_evals.errors import NotFound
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


@app.command
def grader(
    name: str,
    /,
    *,
    lower_is_better: Flag = False,
    description: str | None = None,
    remove: Flag = False,
    where: InEval,
) -> None:
    """Declare a grader of the eval and which way is better. The gate judges every declared grader.

    Args:
        name: The grader, as results name it in their scores.
        lower_is_better: For a score such as toxicity. Otherwise higher is better.
        description: What it measures.
        remove: Take the declaration back. No score is deleted.
    """
    with where.connect() as client:
        current = client.record("eval_get", Eval, **where.address)
        graders = {each["name"]: each for each in current["graders"]}
        if remove and not graders.pop(name, None):
            raise NotFound(f"The eval declares no grader {name!r}. It declares: {', '.join(graders) or 'none'}.")
        if not remove:
            description = graders[name]["description"] if description is None and name in graders else description
            graders[name] = {"name": name, "description": description, "higher_is_better": not lower_is_better}
        change = {"expected_updated_at": current["updated_at"], "values": {"graders": list(graders.values())}}
        changed = client.record("eval_update", Eval, **where.address, **change)
    if where.json:
        print_json(changed)
    elif remove:
        say(f"{name} is no longer declared.")
    else:
        say(f"Declared {name}: {'lower' if lower_is_better else 'higher'} is better.")
