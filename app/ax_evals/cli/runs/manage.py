"""`ax runs list` and `show`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter, validators

from ax_evals.cli.options import AmongRuns
from ax_evals.cli.output import print_fields, print_json, print_table, say
from ax_evals.cli.runs.lookup import find_run, key_values
from ax_evals.records.runs import Run, SplitSummary

OUTCOME = ("VERSION", "STATUS", "RESULTS", "PASS RATE")

app = App(name="runs", help="Import, show and compare runs.", version_flags=())
app.command(
    "ax_evals.cli.runs.importing:import_logs",
    name="import",
    help="Import runs from Inspect AI, promptfoo, JUnit XML, result JSONL or a sheet.",
)
app.command("ax_evals.cli.exporting:export_run", name="export", help="Write a run's results as JSON Lines.")
app.command("ax_evals.cli.runs.compare:compare", name="compare", help="Tell whether a run improved, or gate CI on it.")
app.command("ax_evals.cli.runs.agreement:agreement", name="agreement", help="Check a run's grading against labels.")
app.command("ax_evals.cli.removing:rename_run", name="rename", help="Rename a run.")
app.command("ax_evals.cli.removing:delete_run", name="delete", help="Delete a run with its results.")
app.command("ax_evals.cli.runs.rank:rank", name="rank", help="Rank runs on the same cases, best first.")


@app.command(name="list")
def list_runs(
    *,
    status: Literal["running", "completed", "failed", "cancelled"] | None = None,
    meta: Annotated[Sequence[str], Parameter(help="KEY=VALUE that the metadata must hold.", show_default=False)] = (),
    limit: Annotated[int | None, Parameter(help="Only the newest.", validator=validators.Number(gte=1))] = None,
    where: AmongRuns,
) -> None:
    """List an eval's runs, newest first."""
    filters = {"dataset_id": where.dataset, "status": status, "metadata": key_values(meta, "--meta") or None}
    with where.connect() as client:
        runs = list(islice(client.rows("eval_runs", Run, **where.address, **filters), limit))
    if where.json:
        print_json(runs)
    elif runs:
        rows = ([*run_row(run), run["started_at"][:19] + "Z", _recorder(run)] for run in runs)
        print_table(("NAME", *OUTCOME, "STARTED", "RECORDED BY"), rows)
    else:
        say("No runs. Record one with `ax runs import FILE`.")


@app.command
def show(run: str, /, *, where: AmongRuns) -> None:
    """Show a run's summary. RUN is a name, an id, latest, or latest:KEY=VALUE."""
    with where.connect() as client:
        record = find_run(client, where, run)
    if where.json:
        print_json(record)
        return
    fields = ("name", "id", "status", "version", "content_hash", "started_at", "finished_at", "metadata")
    shown = {field.replace("_", " ").capitalize(): record.get(field) for field in fields}
    print_fields(shown | {"Recorded by": _recorder(record)})
    splits = dict(record["summary"] or {})
    if len(splits) == 2 and len({entry["missing"] for entry in splits.values()}) == 1:
        del splits["all"]  # It would only repeat the one split.
    if splits:
        say()
        rows = ([split, entry["cases"], entry["missing"], _counts(entry)] for split, entry in splits.items())
        print_table(("SPLIT", "CASES", "MISSING", "RESULTS"), rows)
        say()
        print_table(("SPLIT", "METRIC", "N", "MEAN", "95% INTERVAL"), _metric_rows(splits))


def run_row(run: Run) -> list[Any]:
    """Its name, then the columns of `OUTCOME`."""
    return [run["name"], run["version"], run["status"], _counts_of(run), _rate_of(run)]


def _recorder(run: Run) -> str:
    return (run.get("created_by_name") or "a former member") + ("" if run.get("trusted", True) else " (blind)")


def _counts_of(run: Run) -> str:
    entry = (run["summary"] or {}).get("all")
    if not entry:
        return ""
    return _counts(entry) + (f", {entry['missing']:,} missing" if entry["missing"] else "")


def _rate_of(run: Run) -> str:
    entry = (run["summary"] or {}).get("all")
    rate = entry["pass_rate"] if entry else None
    if not rate or rate["mean"] is None:
        return ""
    interval = "" if rate["ci_low"] is None else f" ({rate['ci_low']:.1%} to {rate['ci_high']:.1%})"
    return f"{rate['mean']:.1%}{interval}"


def _counts(entry: SplitSummary) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in entry["results"].items() if count)


def _metric_rows(splits: dict[str, SplitSummary]) -> Iterator[list[Any]]:
    for split, entry in splits.items():
        for metric, score in (("pass rate", entry["pass_rate"]), *entry["graders"].items()):
            if score and score["n"]:
                interval = "" if score["ci_low"] is None else f"{score['ci_low']:.4f} to {score['ci_high']:.4f}"
                yield [split, metric, score["n"], f"{score['mean']:.4f}", interval]
        for k, value in (entry["pass_hat_k"] or {}).items():
            if k != "1":
                yield [split, f"pass^{k}", entry["pass_rate"]["n"], f"{value:.4f}", ""]
