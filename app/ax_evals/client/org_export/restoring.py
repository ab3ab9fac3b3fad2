"""Bringing an exported organization into a server. Every step can be repeated, so an interrupted import resumes."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import file_digest
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from ax_evals.client import Client, Dataset, HashMismatch, Record, Run
from ax_evals.client.org_export.layout import ExportedDataset, ExportedRun, ExportedVersion, Index, Rows
from ax_evals.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from ax_evals.records.catalog import Eval
from ax_evals.records.datasets import Dataset as DatasetRecord
from ax_evals.records.datasets import Version
from ax_evals.records.limits import DEFAULT_MAX_NAME_LENGTH
from ax_evals.records.runs import means_latest

# Until a dataset is whole, its metadata says which one it copies. No dataset without this is ever written to.
_COPY_OF = "unfinished_import_of"
_CASE_FIELDS = ("case_key", "split", "tags", "input", "expected", "metadata", "active", "redacted_held_out")
_NOT_RECORDED = ("redacted_held_out", "erased", "labels")
_CHUNK_BYTES = 2**18
_BATCH = 1000


def check_export(client: Client, folder: Path, index: Index, *, reveal: bool) -> None:
    """Refuses, before anything is written, an export that could not be brought in whole."""
    needed = {"evals:read", "datasets:write", "runs:write", "heldout:reveal"}
    for agent, eval, dataset in index.datasets():
        name = f"{agent['name']}/{eval['name']}/{dataset.record['name']}"
        if any(file.redacted for file in dataset.published_files()):
            raise FailedPrecondition(
                f"The test cases of {name} are redacted, so its versions cannot be rebuilt. Export again with --reveal."
            )
        if not reveal and any(run.results.labelled_test for run in dataset.runs):
            raise FailedPrecondition(f"{name} has labels on test results, which need a reveal here too. Add --reveal.")
        for file in (dataset.draft, *dataset.published_files()):
            _check_file(folder, file)
            needed |= {"org:admin"} if file.erased else set()
        there, found = client.dataset(agent["name"], eval["name"], dataset.record["name"]), None
        with suppress(NotFound):
            found = there.get()
        if found is None or _is_unfinished(found, dataset):
            with suppress(NotFound):
                _check_eval(there, found, eval, dataset, f"{agent['name']}/{eval['name']}")
        elif not _has_versions(there, dataset):
            raise AlreadyExists(f"{name} is there already, with other versions. Rename it, and import again.")
    if missing := sorted(needed - set(client.whoami()["scopes"])):
        raise PermissionDenied(f"Importing this export needs a credential that also has {' and '.join(missing)}.")


def _check_eval(there: Dataset, found: DatasetRecord | None, source: Eval, dataset: ExportedDataset, name: str) -> None:
    """An eval that is there already is not changed, so it must suit the runs that would join it."""
    existing = there.client.record("eval_get", Eval, **there.eval_address)
    if differing := sorted(_lower_is_better(existing) ^ _lower_is_better(source)):
        raise FailedPrecondition(
            f"{name} is there already, and differs on whether higher is better for {', '.join(differing)}. "
            "Change that with `ax evals grader`, or rename the eval, and import again."
        )
    names = {_name_here(run) for run in dataset.runs}
    for run in there.client.rows("eval_runs", **there.eval_address, fields=["name", "dataset_id"]):
        if run["name"] in names and not (found and run["dataset_id"] == found["id"]):
            raise AlreadyExists(f"{name} has a run named {run['name']} already. Rename it, and import again.")


def _name_here(run: ExportedRun) -> str:
    """Release 0.1.0 took names that a new run cannot have."""
    name = run.record["name"]
    return f"{run.record['id'][:8]}-{name}"[:DEFAULT_MAX_NAME_LENGTH] if means_latest(name) else name


def _lower_is_better(eval: Eval) -> set[str]:
    return {grader["name"] for grader in eval["graders"] if not grader["higher_is_better"]}


def _check_file(folder: Path, file: Rows) -> None:
    if not (folder / file.path).resolve().is_relative_to(folder.resolve()):
        raise InvalidArgument(f"{file.path} is outside the export's folder.")
    with (folder / file.path).open("rb") as opened:
        if file_digest(opened, "sha256").hexdigest() != file.sha256:
            raise HashMismatch(f"{folder / file.path} has changed since it was exported.")


def _is_unfinished(there: DatasetRecord, exported: ExportedDataset) -> bool:
    return there["metadata"].get(_COPY_OF) == exported.record["id"]


def _hashes(there: Dataset) -> dict[int, str | None]:
    return {v["version"]: v["content_hash"] for v in there.client.rows("dataset_versions", Version, **there.address)}


def _has_versions(there: Dataset, exported: ExportedDataset) -> bool:
    hashes = _hashes(there)
    return all(
        each.record["version"] in hashes and _holds(each, hashes[each.record["version"]]) for each in exported.versions
    )


def _holds(version: ExportedVersion, content_hash: str | None) -> bool:
    """An erased case's content is gone, so no copy of its version can have the same hash."""
    return content_hash == version.record["content_hash"] or bool(version.cases and version.cases.erased)


def create_catalog(client: Client, index: Index) -> None:
    for agent in index.agents:
        with suppress(AlreadyExists):
            client.call("agent_create", values=_only(agent.record, "name", "description"))
        for eval in agent.evals:
            values = _only(eval.record, "name", "description", "graders")
            with suppress(AlreadyExists):
                client.call("eval_create", agent_id=agent.record["name"], values=values)


@dataclass
class DatasetCopy:
    there: Dataset
    folder: Path
    exported: ExportedDataset
    advance: Callable[[float], None]
    _labels_seen: set[tuple[str, str]] = field(default_factory=set)

    def make(self) -> bool:
        """False if the dataset was there already, and has been left alone."""
        there, client, source = self.there, self.there.client, self.exported.record
        with suppress(AlreadyExists):
            values = _only(source, "name", "description") | {"metadata": {_COPY_OF: source["id"]}}
            client.call("dataset_create", **there.eval_address, values=values)
        if not _is_unfinished(there.get(), self.exported):
            return False
        copied = _hashes(there)
        # In the order of time, since an erasure reaches every version that came before it.
        for version in sorted(self.exported.versions, key=lambda version: version.record["created_at"]):
            self._version(version, is_there=version.record["version"] in copied)
        self._fill_draft(self.exported.draft)
        for run in self.exported.runs:
            self._run(run)
        values = _only(source, "metadata", "max_test_runs", "archived")
        client.call("dataset_update", **there.address, expected_updated_at=there.get()["updated_at"], values=values)
        return True

    def _version(self, version: ExportedVersion, *, is_there: bool) -> None:
        there, record = self.there, version.record
        if not is_there and version.cases:
            self._fill_draft(version.cases)
            there.publish(record["version"], record["notes"])
        elif not is_there:
            there.client.call("dataset_version_register", **there.address, values=_only(record, "version", "notes"))
        if not _holds(version, there.version(record["version"]).info["content_hash"]):
            raise HashMismatch(f"Version {record['version']} of {self.exported.record['name']} has another hash here.")

    def _fill_draft(self, file: Rows) -> None:
        """An erased case goes in as a stand-in, which is erased at once: each time, as a new split stores it anew."""
        erased: set[str] = set()

        def chunks() -> Iterator[bytes]:
            for rows in self._rows(file):
                for row in rows:
                    if row.get("erased"):
                        erased.add(row["case_key"])
                        row["input"] = {"erased": row["case_key"]}
                yield msgspec.json.Encoder().encode_lines([_only(row, *_CASE_FIELDS) for row in rows])

        if file.rows:
            self.there.import_lines(chunks, sync=True, allow_split_change=True)
        keys = sorted(erased)
        for start in range(0, len(keys), _BATCH):
            reason = "Erased before it was exported"
            self.there.client.call(
                "dataset_cases_erase", **self.there.address, case_keys=keys[start : start + _BATCH], reason=reason
            )

    def _run(self, exported: ExportedRun) -> None:
        source, version = exported.record, self.there.version(exported.record["version"])
        run = version.start_run(
            _name_here(exported),
            metadata=source["metadata"],
            started_at=source["started_at"],
            blind=not source["trusted"],
        )
        is_open, had = run.info["status"] == "running", run.stored()
        left_out = (*_NOT_RECORDED, "split") if version.info["has_snapshot"] else _NOT_RECORDED
        labels = []
        for rows in self._rows(exported.results):
            for row in rows:
                labels += self._new_labels(row)
                if is_open and (row["case_key"], row["trial"]) not in had:
                    run.add({name: value for name, value in row.items() if name not in left_out})
        if not is_open:
            return
        run.flush()
        if exported.results.labelled_test:
            version.reveal("To import its labels")
        for batch in _in_turns(_not_yet_copied(labels, run) if had and labels else labels):
            run.client.call("eval_labels_record", **run.address, labels=batch)
        if source["status"] != "running":
            run.finish(source["status"], finished_at=max(source["finished_at"] or "", source["started_at"]))

    def _new_labels(self, result: Record) -> list[tuple[int, Record]]:
        """Oldest first, and numbered. Runs with the same output share a label, so it is copied only with the first."""
        new = []
        for label in reversed(() if result.get("erased") else result.get("labels", ())):
            if (identity := (result["case_key"], label["created_at"])) not in self._labels_seen:
                self._labels_seen.add(identity)
                verdict = {"withdrawn": True} if label["passed"] is None else _only(label, "passed")
                new.append(_only(result, "case_key", "trial") | verdict | _only(label, "category", "comment"))
        # They all get one author here, and the server does not store a label that repeats its author's last.
        return list(enumerate(label for label, _ in groupby(new)))

    def _rows(self, file: Rows) -> Iterator[list[Record]]:
        with (self.folder / file.path).open("rb") as opened:
            for lines in iter(partial(opened.readlines, _CHUNK_BYTES), []):
                yield [msgspec.json.decode(line) for line in lines]
                self.advance(len(lines))


def _not_yet_copied(labels: list[tuple[int, Record]], run: Run) -> list[tuple[int, Record]]:
    chunks = run.client.download("eval_results_export", **run.address)
    rows = (row for lines in chunks for row in msgspec.json.Decoder().decode_lines(lines))
    copied = {(row["case_key"], row["trial"]): len(row["labels"]) for row in rows if row.get("labels")}
    return [(number, label) for number, label in labels if number >= copied.get((label["case_key"], label["trial"]), 0)]


def _in_turns(labels: list[tuple[int, Record]]) -> Iterator[list[Record]]:
    """One call may label a result once, so every result's first label goes before any second."""
    for turn in sorted({number for number, _ in labels}):
        batch = [label for number, label in labels if number == turn]
        yield from (batch[start : start + _BATCH] for start in range(0, len(batch), _BATCH))


def _only(record: Any, *names: str) -> Record:
    return {name: record[name] for name in names if name in record}
