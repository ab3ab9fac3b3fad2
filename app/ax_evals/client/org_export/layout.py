"""The folder of an exported organization. `export.json` lists it all, and cases and results are in files beside it."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from ax_evals.client.lock import file_stem
from ax_evals.errors import InvalidArgument
from ax_evals.records.catalog import Agent, Eval
from ax_evals.records.datasets import Dataset, Reveal, Version
from ax_evals.records.runs import Run

INDEX_NAME = "export.json"
FORMAT = 1


class Rows(msgspec.Struct):
    """A file of JSON Lines."""

    path: str
    sha256: str
    rows: int
    redacted: int
    erased: int
    labelled_test: int


class ExportedVersion(msgspec.Struct):
    record: Version
    cases: Rows | None  # None if it has no snapshot.


class ExportedRun(msgspec.Struct):
    record: Run
    results: Rows


class ExportedDataset(msgspec.Struct):
    record: Dataset
    draft: Rows
    versions: list[ExportedVersion]  # Oldest first, as the runs are.
    runs: list[ExportedRun]
    reveals: list[Reveal]

    def published_files(self) -> list[Rows]:
        return [version.cases for version in self.versions if version.cases] + [run.results for run in self.runs]


class ExportedEval(msgspec.Struct):
    record: Eval
    datasets: list[ExportedDataset]


class ExportedAgent(msgspec.Struct):
    record: Agent
    evals: list[ExportedEval]


class Index(msgspec.Struct):
    format: int
    exported_at: str
    agents: list[ExportedAgent]
    administration: list[Rows]

    def datasets(self) -> Iterator[tuple[Agent, Eval, ExportedDataset]]:
        return ((a.record, e.record, dataset) for a in self.agents for e in a.evals for dataset in e.datasets)


def stem_of(record: Agent | Eval | Dataset | Run) -> str:
    """With the end of its id, since two names may make the same file name."""
    return f"{file_stem(record['name'])}-{record['id'][-8:]}"


def read_index(folder: Path) -> Index:
    path = folder / INDEX_NAME
    if not path.is_file():
        raise InvalidArgument(f"{folder} has no {INDEX_NAME}. Give a folder that `ax export` has finished writing.")
    try:
        index = msgspec.json.decode(path.read_bytes(), type=Index)
    except msgspec.DecodeError as error:
        raise InvalidArgument(f"{path} is not as `ax export` writes it: {error}.") from None
    if index.format != FORMAT:
        raise InvalidArgument(f"{path} has format {index.format}, from a later release. Upgrade ax.")
    return index
