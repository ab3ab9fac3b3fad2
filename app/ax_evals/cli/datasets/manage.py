"""`ax datasets list`, `create`, `limit`, `publish` and `reveal`."""

from collections.abc import Mapping
from typing import Annotated, Literal

from cyclopts import Parameter

from ax_evals.cli.datasets.review import describe_overlap
from ax_evals.cli.options import InDataset, InEval
from ax_evals.cli.output import plural, print_created, print_json, print_rows, progress, say, warn
from ax_evals.client import DatasetVersion
from ax_evals.records.datasets import SPLITS, Dataset


def list_datasets(*, where: InEval) -> None:
    """List an eval's datasets, with the cases in each draft."""
    with where.connect() as client:
        datasets = list(client.rows("dataset_list", Dataset, **where.address))
    rows = [dataset if where.json else {**dataset, **dataset["case_counts"]} for dataset in datasets]
    empty = "No datasets yet. Create one with `ax datasets create NAME`."
    print_rows(rows, ("name", "latest_version", *SPLITS, "archived", "id"), as_json=where.json, empty=empty)


def create(
    name: str,
    /,
    *,
    description: str | None = None,
    max_test_runs: Annotated[int | None, Parameter(help="How many runs may score the test split.")] = None,
    where: InEval,
) -> None:
    """Create an empty dataset."""
    with where.connect() as client:
        created = client.dataset(where.agent, where.eval, name).create(description, max_test_runs=max_test_runs)
    print_created("dataset", created, as_json=where.json)


def limit(max_test_runs: Literal["none"] | int, /, *, where: InDataset) -> None:
    """Set how many runs may score the test split: a number, or none. Needs the scope heldout:reveal."""
    values = {"max_test_runs": None if max_test_runs == "none" else max_test_runs}
    with where.connect() as client:
        seen = where.open(client).get()["updated_at"]
        dataset = client.record("dataset_update", Dataset, **where.address, expected_updated_at=seen, values=values)
    if where.json:
        print_json(dataset)
    elif dataset["max_test_runs"] is None:
        say(f"Any number of runs may score the test split of {dataset['name']}.")
    else:
        say(f"At most {plural(dataset['max_test_runs'], 'run')} may score the test split of {dataset['name']}.")


def publish(
    *,
    where: InDataset,
    version: Annotated[int | None, Parameter(help="Its number; by default the next.")] = None,
    notes: Annotated[str | None, Parameter(help="What changed. Every reader sees this.")] = None,
    reviewed: Annotated[int | None, Parameter(help="The draft revision that `ax datasets diff` showed you.")] = None,
) -> None:
    """Publish the draft's active cases as a version, which can never be changed."""
    with where.connect() as client:
        with progress("Publishing"):
            published = where.open(client).publish(version, notes, reviewed=reviewed)
        if where.json:
            print_json(published.info)
        else:
            print_published(published)


def reveal(
    *,
    where: InDataset,
    version: Annotated[int | None, Parameter(help="By default the latest.")] = None,
    reason: Annotated[str | None, Parameter(help="Why, for the audit record.")] = None,
) -> None:
    """Record that you see a version's test split. The record is permanent."""
    with where.connect() as client:
        record = where.open(client).version(version).reveal(reason)
    if where.json:
        print_json(record)
    else:
        say(f"Version {record['version']} is revealed to you, as recorded at {record['created_at']}.")


def print_published(version: DatasetVersion) -> None:
    say(f"Published version {version.number} ({describe_counts(version.info['case_counts'])}).")
    say(f"  {version.info['content_hash']}")
    if overlap := describe_overlap(version):
        warn(overlap)


def describe_counts(case_counts: Mapping[str, object] | None) -> str:
    return ", ".join(f"{(case_counts or {}).get(split, 0):,} {split}" for split in SPLITS)
