"""`ax datasets import`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import msgspec

from ax_evals.cli.advice import in_cli_words
from ax_evals.cli.datasets.manage import print_published
from ax_evals.cli.options import Flag, InDataset, Repeated
from ax_evals.cli.output import cell, plural, print_json, progress, say, warn
from ax_evals.client import Dataset, DatasetVersion, ImportCounts
from ax_evals.errors import AxError, InvalidArgument
from ax_evals.formats.cases.report import FileReport
from ax_evals.formats.cases.source import ImportOptions
from ax_evals.formats.cases.upload import Upload
from ax_evals.records.datasets import DiffPage


def import_files(
    *file: Path,
    where: InDataset,
    key: str | None = None,
    input: Repeated = (),
    expected: Repeated = (),
    tag: Repeated = (),
    ignore: Repeated = (),
    columns: str | None = None,
    split: str | None = None,
    split_column: str | None = None,
    split_ratio: str | None = None,
    overwrite: Flag = False,
    sync: Flag = False,
    allow_split_change: Flag = False,
    publish: Flag = False,
    notes: str | None = None,
    dry_run: Flag = False,
    encoding: str | None = None,
    sheet: str | None = None,
    rows: str | None = None,
) -> None:
    """Import cases from JSONL, JSON, CSV, TSV, YAML, xlsx or Parquet: all of them, or none.

    Args:
        file: Files to import together. They may be gzipped.
        key: The column of case keys. Without one, the key is a hash of the input.
        input: The input column. Repeat it to make an object of several.
        expected: The column of expected answers. Repeat it to make an object of several.
        tag: A column whose values become tags, which every reader sees. May be repeated.
        ignore: A column to leave out, instead of keeping it as metadata. May be repeated.
        columns: The column names of a file with no header, as A,B,C.
        split: The split of every case: train, validation or test.
        split_column: The column of splits, if it is not named split.
        split_ratio: Place new cases by a hash of their key, as train/validation/test, such as 70/15/15.
        overwrite: Replace cases whose key exists.
        sync: Overwrite, and deactivate cases that are not in the files.
        allow_split_change: Let cases leave the test split. This is audited.
        publish: Then publish the draft as the next version, unless the latest has the same cases.
        notes: Notes for the published version.
        dry_run: Show what would change, and change nothing.
        encoding: The files' text encoding, if it is neither UTF-8 nor UTF-16.
        sheet: The sheet to read from a workbook.
        rows: The path to nested rows, such as data.paragraphs.qas. A row inherits its parents' fields.
    """
    if not file:
        raise InvalidArgument("Name at least one file to import.")
    if notes and not publish:
        raise InvalidArgument("--notes describes a version, so it needs --publish.")
    options = ImportOptions(
        key=key,
        inputs=input,
        expected=expected,
        tags=tag,
        ignore=ignore,
        columns=[name.strip() for name in columns.split(",")] if columns else (),
        split=split,
        split_column=split_column,
        split_ratio=split_ratio,
        encoding=encoding,
        sheet=sheet,
        rows=rows,
    )
    with where.connect() as client, Upload(options, warn) as upload:
        dataset = where.open(client)
        # A misspelt name fails here, before the files are read.
        latest = dataset.get()["latest_version"]
        with progress("Reading", len(file)) as advance:
            upload.read(file, advance)
        if not where.json:
            for report in upload.reports:
                _print_report(report)
        counts = _send(
            upload,
            dataset,
            overwrite=overwrite or sync,
            sync=sync,
            allow_split_change=allow_split_change,
            dry_run=dry_run,
        )
        if not where.json:
            _print_counts(counts, dry_run)
        version = _publish(dataset, latest, notes) if publish and not dry_run else None
        if where.json:
            files = [asdict(report) | {"splits": dict(report.splits)} for report in upload.reports]
            published = version.info if version else None
            print_json(msgspec.to_builtins(counts) | {"dry_run": dry_run, "files": files, "version": published})
        elif version and version.number == latest:
            say(f"Version {latest} has these very cases, so nothing was published.")
        elif version:
            print_published(version)


def _send(upload: Upload, dataset: Dataset, **flags: bool) -> ImportCounts:
    with progress("Uploading", upload.size) as advance:

        def chunks() -> Iterator[bytes]:
            for chunk in upload.chunks():
                yield chunk
                advance(len(chunk))

        try:
            counts = dataset.import_lines(chunks, **flags)
        except AxError as error:
            if error.lines:
                # The server numbers the lines that it was sent. The user needs their places in the files.
                found = [f"{upload.origin(line) or f'Line {line}'}{problem}" for line, problem in error.lines.items()]
                error.message = "\n".join([*found, error.advice]).rstrip()
            raise
    return msgspec.structs.replace(counts, skipped=counts.skipped + upload.redacted_replaced)


def _publish(dataset: Dataset, latest: int | None, notes: str | None) -> DatasetVersion:
    """The version that holds the draft. A version is permanent, so repeating the command must not add a copy."""
    try:
        with progress("Publishing"):
            if latest and (version := dataset.version(latest)).info["has_snapshot"]:
                diff = dataset.client.call(
                    "dataset_diff", DiffPage, **dataset.address, from_version=latest, page_size=1
                )
                if not diff["rows"]:
                    return version
            return dataset.publish((latest or 0) + 1, notes)
    except AxError as error:
        raise type(error)(f"The cases were imported, but not published. {in_cli_words(error)}") from None


def _print_report(report: FileReport) -> None:
    say(f"{report.file}: {'; '.join([plural(report.rows, 'row'), *report.notes])}")
    if not report.columns:
        return
    used = {role: cell(names) if names else "" for role, names in report.columns.items()}
    if report.hashed_keys:
        hashed = f"a hash for {plural(report.hashed_keys, 'row')}"
        used["key"] = f"{used['key']} ({hashed})" if used["key"] else "a hash of the input"
    if not used["expected"] and report.without_expected < report.rows - report.splits["redacted"]:
        used["expected"] = "the last assistant turn of the input"
    elif not used["expected"]:
        used["expected"] = "none (name a column with --expected)"
    elif report.without_expected:
        used["expected"] += f" (none in {plural(report.without_expected, 'row')})"
    splits = ", ".join(f"{count:,} {split}" for split, count in report.splits.items())
    used["split"] = f"{used['split']} ({splits})" if used["split"] else splits
    for role, text in used.items():
        if text:
            say(f"  {role:<9} {text}")


def _print_counts(counts: ImportCounts, dry_run: bool) -> None:
    parts = [f"{counts.created:,} created", f"{counts.updated:,} updated", f"{counts.unchanged:,} unchanged"]
    if counts.deactivated:
        parts.append(f"{counts.deactivated:,} deactivated")
    if counts.skipped:
        parts.append(f"{counts.skipped:,} skipped as redacted")
    say(f"{'Dry run, nothing changed' if dry_run else 'Imported'}: {', '.join(parts)}.")
