"""Writing an organization to a folder."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from ax_evals.client import Client
from ax_evals.client.files import replacing
from ax_evals.client.org_export.layout import (
    FORMAT,
    INDEX_NAME,
    ExportedAgent,
    ExportedDataset,
    ExportedEval,
    ExportedRun,
    ExportedVersion,
    Index,
    Rows,
    stem_of,
)
from ax_evals.errors import InvalidArgument, PermissionDenied
from ax_evals.records.catalog import Agent, Eval
from ax_evals.records.datasets import Dataset, Reveal, Version
from ax_evals.records.runs import Run

_ADMINISTRATION = {"members.jsonl": "member_list", "audit.jsonl": "audit_list"}


class Marks(msgspec.Struct, gc=False):
    redacted_held_out: bool = False
    erased: bool = False
    split: str = ""
    labels: list[msgspec.Raw] | None = None


read_marks = msgspec.json.Decoder(Marks).decode_lines


@dataclass
class Exporter:
    client: Client
    folder: Path
    reveal_reason: str | None  # None reveals nothing.
    advance: Callable[[float], None]

    def export(self) -> Index:
        if self.folder.exists() and any(self.folder.iterdir()):
            raise InvalidArgument(f"{self.folder} is not empty. Name a new folder.")
        if self.reveal_reason and "heldout:reveal" not in self.client.whoami()["scopes"]:
            raise PermissionDenied("Revealing needs the scope heldout:reveal, which this credential was not given.")
        agents = list(self.client.rows("agent_list", Agent))
        # It may hold test cases, which neither git nor the machine's other users should get.
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        (self.folder / ".gitignore").write_text("*\n")
        exported = [ExportedAgent(agent, list(self._evals(agent))) for agent in agents]
        index = Index(FORMAT, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", exported, list(self._administration()))
        with replacing(self.folder / INDEX_NAME) as file:
            file.write(msgspec.json.format(msgspec.json.encode(index)) + b"\n")
        return index

    def _administration(self) -> Iterator[Rows]:
        for path, operation in _ADMINISTRATION.items():
            with suppress(PermissionDenied):
                yield self._write(path, _lines(self.client.rows(operation)))

    def _evals(self, agent: Agent) -> Iterator[ExportedEval]:
        for eval in self.client.rows("eval_list", Eval, agent_id=agent["id"]):
            address = {"agent_id": agent["id"], "eval_id": eval["id"]}
            datasets = [
                self._dataset(dataset, address, "/".join(map(stem_of, (agent, eval, dataset))))
                for dataset in self.client.rows("dataset_list", Dataset, **address)
            ]
            yield ExportedEval(eval, datasets)

    def _dataset(self, dataset: Dataset, eval_address: dict[str, str], path: str) -> ExportedDataset:
        client, address = self.client, eval_address | {"dataset_id": dataset["id"]}
        # Runs are listed first, so that the version of each is there too.
        run_ids = [run["id"] for run in client.rows("eval_runs", Run, **address, fields=["id"])]
        versions = list(client.rows("dataset_versions", Version, **address))
        exported = [self._version(version, address, path) for version in reversed(versions)]
        runs = [self._run(run_id, eval_address, path) for run_id in reversed(run_ids)]
        draft = self._write(
            f"{path}/draft.jsonl", _lines(client.rows("dataset_cases", **address, include_inactive=True))
        )
        return ExportedDataset(dataset, draft, exported, runs, list(client.rows("dataset_reveals", Reveal, **address)))

    def _version(self, version: Version, address: dict[str, str], path: str) -> ExportedVersion:
        number, counts = version["version"], version["case_counts"]
        if self.reveal_reason and not version["revealed"] and (counts is None or counts["test"]):
            self.client.call("dataset_reveal", **address, version=number, reason=self.reveal_reason)
        if not version["has_snapshot"]:
            return ExportedVersion(version, None)
        cases = self.client.download("dataset_cases_export", **address, version=number)
        return ExportedVersion(version, self._write(f"{path}/versions/{number}.jsonl", cases))

    def _run(self, run_id: str, address: dict[str, str], path: str) -> ExportedRun:
        run = self.client.record("eval_run_get", Run, **address, run_id=run_id, full=True)
        results = self.client.download("eval_results_export", **address, run_id=run_id)
        return ExportedRun(run, self._write(f"{path}/runs/{stem_of(run)}.jsonl", results))

    def _write(self, path: str, chunks: Iterable[bytes]) -> Rows:
        written, digest = Rows(path, "", 0, 0, 0, 0), sha256()
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.folder / path) as file:
            for lines in chunks:
                file.write(lines)
                digest.update(lines)
                for row in (marks := read_marks(lines)):
                    written.redacted += row.redacted_held_out
                    written.erased += row.erased
                    written.labelled_test += bool(row.labels and row.split == "test")
                written.rows += len(marks)
                self.advance(len(marks))
        written.sha256 = digest.hexdigest()
        return written


def _lines(rows: Iterable[Any]) -> Iterator[bytes]:
    return (msgspec.json.encode(row) + b"\n" for row in rows)
