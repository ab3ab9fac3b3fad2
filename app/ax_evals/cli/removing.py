"""`rename` and `delete`, for agents, evals, datasets and runs, and `ax datasets erase`."""

import sys
from collections import Counter

from ax_evals.cli.confirming import Yes, confirm
from ax_evals.cli.options import ANY_ORG, InAgent, InDataset, InEval, InOrg
from ax_evals.cli.output import plural, print_json, progress, say, warn
from ax_evals.client import Record
from ax_evals.errors import AxError, InvalidArgument
from ax_evals.records.datasets import Deletion, Erasure
from ax_evals.records.runs import Run

_KEYS_A_CALL = 1000


def rename_agent(name: str, new_name: str, /, *, where: InOrg = ANY_ORG) -> None:
    """Rename an agent."""
    _rename("agent", {"agent_id": name}, new_name, where)


def rename_eval(name: str, new_name: str, /, *, where: InAgent) -> None:
    """Rename an eval."""
    _rename("eval", {**where.address, "eval_id": name}, new_name, where)


def rename_dataset(name: str, new_name: str, /, *, where: InEval) -> None:
    """Rename a dataset. An ax.lock that pins it keeps working."""
    _rename("dataset", {**where.address, "dataset_id": name}, new_name, where)


def rename_run(name: str, new_name: str, /, *, where: InEval) -> None:
    """Rename a run."""
    with where.connect() as client:
        _print_renamed("run", client.record("eval_run_rename", **where.address, run_id=name, name=new_name), where)


def _rename(kind: str, address: Record, new_name: str, where: InOrg) -> None:
    with where.connect() as client:
        seen = client.record(f"{kind}_get", **address)["updated_at"]
        _print_renamed(
            kind, client.record(f"{kind}_update", **address, expected_updated_at=seen, values={"name": new_name}), where
        )


def _print_renamed(kind: str, record: Record, where: InOrg) -> None:
    print_json(record) if where.json else say(f"The {kind} is now named {record['name']}.")


def delete_agent(name: str, /, *, yes: Yes = False, where: InOrg = ANY_ORG) -> None:
    """Delete an agent, with its evals, datasets and runs."""
    _delete("agent", {"agent_id": name}, yes, where)


def delete_eval(name: str, /, *, yes: Yes = False, where: InAgent) -> None:
    """Delete an eval, with its datasets and runs."""
    _delete("eval", {**where.address, "eval_id": name}, yes, where)


def delete_dataset(name: str, /, *, yes: Yes = False, where: InEval) -> None:
    """Delete a dataset, with its versions, runs and labels."""
    _delete("dataset", {**where.address, "dataset_id": name}, yes, where)


def _delete(kind: str, address: Record, yes: bool, where: InOrg) -> None:
    with where.connect() as client:
        going = client.record(f"{kind}_delete", Deletion, **address, dry_run=True)
        counts = {"eval": going["evals"], "dataset": going["datasets"], "case": going["cases"]}
        counts |= {"version": going["versions"], "run": going["runs"]}
        held = ", ".join(plural(count, noun) for noun, count in counts.items() if count and noun != kind)
        confirm(f"This deletes the {kind} {going['name']}{f', with {held}' if held else ''}.", going["name"], yes=yes)
        with progress("Deleting"):
            # By id, so that it is the very one that was described.
            gone = client.record(f"{kind}_delete", Deletion, **address | {f"{kind}_id": going["id"]})
    print_json(gone) if where.json else say(f"Deleted the {kind} {gone['name']}.")


def delete_run(name: str, /, *, yes: Yes = False, where: InEval) -> None:
    """Delete a run with its results. It still counts towards its test split's wear."""
    with where.connect() as client:
        run = client.record("eval_run_get", Run, **where.address, run_id=name)
        totals = (run["summary"] or {}).get("all")
        results = plural(sum(totals["results"].values()) if totals else 0, "result")
        confirm(f"This deletes the run {run['name']}, with {results}.", run["name"], yes=yes)
        gone = client.record("eval_run_delete", **where.address, run_id=run["id"])
    print_json(gone) if where.json else say(f"Deleted the run {run['name']}.")


def erase(*key: str, reason: str, yes: Yes = False, where: InDataset) -> None:
    """Destroy cases' content in the draft, in every version, and in their results and labels.

    Args:
        key: The cases' keys.
        reason: Why, for the audit log. Do not quote what is being erased.
    """
    if not (keys := list(dict.fromkeys(key))):
        raise InvalidArgument("Name at least one case key to erase.")
    erased: Counter[str] = Counter()
    with where.connect() as client:
        if sys.stdin.isatty():
            name = where.open(client).get()["name"]
            confirm(f"This destroys the content of {plural(len(keys), 'case')} everywhere in {name}.", name, yes=yes)
        try:
            for start in range(0, len(keys), _KEYS_A_CALL):
                batch = keys[start : start + _KEYS_A_CALL]
                counts = client.record("dataset_cases_erase", Erasure, **where.address, case_keys=batch, reason=reason)
                erased.update(cases=counts["cases"], results=counts["results"], labels=counts["labels"])
        except AxError:
            if erased:
                warn(f"The first {erased['cases']:,} keys were erased. The error is about the rest.")
            raise
    if where.json:
        print_json(erased)
    else:
        results, labels = plural(erased["results"], "result"), plural(erased["labels"], "label")
        say(
            f"Erased {plural(erased['cases'], 'case')}, with {results} and {labels}. "
            "Pulled files and backups still hold them."
        )
