"""`ax export`, `ax import` and `ax runs export`."""

import sys
from pathlib import Path

from ax_evals.cli.options import ANY_ORG, AmongRuns, Flag, InOrg
from ax_evals.cli.output import plural, print_json, progress, say, warn
from ax_evals.cli.runs.lookup import find_run
from ax_evals.client.org_export.layout import ExportedDataset, read_index
from ax_evals.client.org_export.restoring import DatasetCopy, check_export, create_catalog
from ax_evals.client.org_export.writing import Exporter, read_marks


def export_run(run: str, /, *, where: AmongRuns) -> None:
    """Write a run's results to standard output as JSON Lines, which `ax runs import` reads.

    Args:
        run: A name, an id, latest, or latest:KEY=VALUE.
    """
    redacted = 0
    with where.connect() as client:
        record = find_run(client, where, run)
        for lines in client.download("eval_results_export", **where.address, run_id=record["id"]):
            redacted += sum(row.redacted_held_out for row in read_marks(lines))
            sys.stdout.buffer.write(lines)
    if redacted:
        warn(f"Redacted {plural(redacted, 'hidden test result')}. To get them, reveal version {record['version']}.")


def export_organization(
    folder: Path, /, *, reveal: Flag = False, reason: str = "Export", where: InOrg = ANY_ORG
) -> None:
    """Write the whole organization to a new folder, as JSON and JSON Lines.

    Args:
        reveal: Record a reveal of every version, which is permanent, so that test cases and their results come too.
        reason: Why you reveal, for the audit record.
    """
    with where.connect() as client, progress("Exporting") as advance:
        index = Exporter(client, folder, (reason or "Export") if reveal else None, advance).export()
    counts = _counts([dataset for *_, dataset in index.datasets()])
    if redacted := counts["redacted"]:
        warn(f"Redacted {plural(redacted, 'hidden test row')}. For a copy that `ax import` takes, add --reveal.")
    elif redacted := counts["redacted_in_drafts"]:
        warn(f"Redacted {plural(redacted, 'draft test case')} that no version holds. Publish first to get them.")
    if not any(file.path == "audit.jsonl" for file in index.administration):
        warn("The audit log is left out. It needs an admin, with the scope org:admin.")
    _report(f"Exported to {folder}", counts, where)


def import_organization(folder: Path, /, *, reveal: Flag = False, where: InOrg = ANY_ORG) -> None:
    """Bring in a folder that `ax export --reveal` wrote. Repeating it resumes, and changes no other dataset.

    Args:
        reveal: Record a reveal of each version that has labels on test results, which cannot be copied without.
    """
    index = read_index(folder)
    total = sum(file.rows for *_, dataset in index.datasets() for file in (dataset.draft, *dataset.published_files()))
    imported = []
    with where.connect() as client, progress("Importing", total) as advance:
        check_export(client, folder, index, reveal=reveal)
        create_catalog(client, index)
        for agent, eval, dataset in index.datasets():
            names = (agent["name"], eval["name"], dataset.record["name"])
            if not DatasetCopy(client.dataset(*names), folder, dataset, advance).make():
                warn(f"{'/'.join(names)} is there already, and is left as it is. Its draft and runs were not imported.")
                continue
            imported.append(dataset)
            if changed := [
                str(each.record["version"]) for each in dataset.versions if each.cases and each.cases.erased
            ]:
                warn(f"{'/'.join(names)}: versions with erased cases have new hashes: {', '.join(changed)}.")
            if dataset.draft.redacted:
                warn(f"{'/'.join(names)}: the draft lacks {plural(dataset.draft.redacted, 'redacted test case')}.")
    _report("Imported", _counts(imported), where)


def _counts(datasets: list[ExportedDataset]) -> dict[str, int]:
    return {
        "datasets": len(datasets),
        "versions": sum(len(dataset.versions) for dataset in datasets),
        "runs": sum(len(dataset.runs) for dataset in datasets),
        "results": sum(run.results.rows for dataset in datasets for run in dataset.runs),
        "redacted": sum(file.redacted for dataset in datasets for file in dataset.published_files()),
        "redacted_in_drafts": sum(dataset.draft.redacted for dataset in datasets),
    }


def _report(done: str, counts: dict[str, int], where: InOrg) -> None:
    if where.json:
        print_json(counts)
    else:
        listed = (plural(counts[f"{noun}s"], noun) for noun in ("dataset", "version", "run", "result"))
        say(f"{done}: {', '.join(listed)}.")
