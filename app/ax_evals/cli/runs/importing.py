"""`ax runs import`."""

from collections.abc import Iterator
from math import isclose
from pathlib import Path

from ax_evals.cli.datasets.review import describe_overlap
from ax_evals.cli.options import Flag, InDataset, Repeated, Split
from ax_evals.cli.output import plural, print_json, print_table, progress, warn
from ax_evals.cli.pins import pinned_or_latest
from ax_evals.cli.runs.lookup import key_values
from ax_evals.cli.runs.manage import OUTCOME, run_row
from ax_evals.client.run_import.plan import plan_runs
from ax_evals.client.run_import.recording import MatchedRun, match_runs, match_to_own_cases, record_run, some
from ax_evals.errors import InvalidArgument
from ax_evals.formats.runs.logs import LogOptions
from ax_evals.records.runs import PASS_RATE, Run


def import_logs(
    files: list[Path],
    /,
    *,
    version: int | None = None,
    create_dataset: Flag = False,
    split: Split | None = None,
    overwrite: Flag = False,
    name: str | None = None,
    meta: Repeated = (),
    skip_unmatched: Flag = False,
    no_events: Flag = False,
    scorer: Repeated = (),
    sheet: str | None = None,
    encoding: str | None = None,
    where: InDataset,
) -> None:
    """Import runs from Inspect AI, promptfoo, JUnit XML, result JSONL or a sheet.

    Args:
        files: The logs. Each one's format is recognized from its content.
        version: The version to score against; by default the one that ax.lock pins, else the latest.
        create_dataset: First publish a version from the logs' own cases, creating the dataset if it is missing.
        split: With --create-dataset, the split of those cases.
        overwrite: With --create-dataset, replace draft cases that differ from the logs'.
        name: The run's name, or the start of each name if there are several runs.
        meta: KEY=VALUE for the run's metadata, which every reader can see.
        skip_unmatched: Leave out results whose case is not in the version, instead of importing nothing.
        no_events: Leave out transcripts.
        scorer: The Inspect AI scorer that decides whether a sample passed. Repeat it if several must agree.
        sheet: The sheet of an .xlsx workbook.
        encoding: The encoding of a CSV file, if it is not UTF-8.
    """
    if create_dataset and (split is None or version is not None):
        raise InvalidArgument("--create-dataset needs --split, and cannot go with --version.")
    if not create_dataset and (split or overwrite):
        raise InvalidArgument("--split and --overwrite go with --create-dataset. Otherwise the version has the cases.")
    metadata = key_values(meta, "--meta")
    with where.connect() as client:
        plans = plan_runs(files, name, metadata, LogOptions(scorers=scorer, sheet=sheet, encoding=encoding))
        dataset = where.open(client)
        if split:
            matched = match_to_own_cases(dataset, plans, split, overwrite=overwrite)
            if overlap := describe_overlap(matched[-1].version):
                warn(overlap)
        else:
            default = version or pinned_or_latest(client, dataset).number
            matched = match_runs(dataset, plans, version, default, skip_unmatched=skip_unmatched)
        for note in dict.fromkeys(note for run in matched for note in _notes(run)):
            warn(note)
        with progress("Recording", sum(plan.results for plan in plans)) as advance:
            runs = [record_run(run, events=not no_events, advance=advance) for run in matched]

    for run, match in zip(runs, matched, strict=True):
        for difference in _differences(run, match):
            warn(f"{match.plan.source}: {difference}")
    if where.json:
        print_json(
            [
                {**run, "import": _report(match) | {"differences": list(_differences(run, match))}}
                for run, match in zip(runs, matched, strict=True)
            ]
        )
    else:
        print_table(("RUN", *OUTCOME), map(run_row, runs))


def _notes(run: MatchedRun) -> Iterator[str]:
    matches, source, version = run.matches, run.plan.source, f"version {run.version.number}"
    if run.already_imported:
        yield f"{source} was already imported against {version}; only another --name or --version adds a run."
        return
    if run.earlier:
        yield f"{source}: resuming an interrupted import."
    for note in run.plan.log.notes:
        yield f"{source}: {note}"
    for cases, finding in (
        (matches.unmatched, f"left out, with no match in {version}"),
        (matches.input_differs, f"whose input differs from {version}'s"),
        (matches.expected_differs, f"whose expected answer differs from {version}'s"),
    ):
        if cases:
            yield f"{source}: {plural(len(cases), 'case')} {finding}: {some(cases)}."
    if matches.unchecked:
        hidden = plural(len(matches.unchecked), "hidden test case")
        yield f"{source}: {hidden} matched by key alone; input and expected answer could not be checked."


def _differences(run: Run, match: MatchedRun) -> Iterator[str]:
    """Where a figure of the run is not the one that the log states, both figures and why."""
    log, summary = match.plan.log, (run["summary"] or {}).get("all")
    ours = {PASS_RATE: summary["pass_rate"], **summary["graders"]} if summary else {}
    for grader, (their_name, theirs) in log.own_figures.items():
        mean = ours[grader]["mean"] if grader in ours else None
        if mean is not None and not isclose(mean, theirs, abs_tol=1e-4):
            reasons = log.reasons_to_differ(grader)
            if match.matches.unmatched:
                reasons.append("cases with no match are left out here")
            if match.already_imported:
                reasons.append("the run is from an earlier import")
            our_name = "pass rate" if grader == PASS_RATE else f"mean of {grader}"
            why = "; ".join(reasons) or "the log's metric is not the mean of the scores of the samples that it holds"
            yield f"the {our_name} is {mean:.4f}, but the log's {their_name} is {theirs:.4f}: {why}."


def _report(run: MatchedRun) -> dict[str, object]:
    return {
        "file": str(run.plan.source),
        "already_imported": run.already_imported,
        "unmatched": run.matches.unmatched,
        "input_differs": run.matches.input_differs,
        "expected_differs": run.matches.expected_differs,
        "unchecked": len(run.matches.unchecked),
    }
