"""Handles on a dataset and on one of its published versions."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from ax_evals.client.connection import KEYS_PAGE_SIZE, Connection
from ax_evals.client.records import Case, ImportCounts, Record, checked
from ax_evals.client.run import Run
from ax_evals.errors import FailedPrecondition, InvalidArgument
from ax_evals.records.datasets import CaseKey, Restoration, Reveal, Version
from ax_evals.records.datasets import Dataset as DatasetRecord
from ax_evals.records.runs import Run as RunRecord


class Dataset:
    def __init__(self, client: Connection, agent: str, eval: str, dataset: str, org: str | None = None) -> None:
        self.client = client
        org = org or client.org
        self.eval_address = ({"org_id": org} if org else {}) | {"agent_id": agent, "eval_id": eval}
        self.address = self.eval_address | {"dataset_id": dataset}

    def get(self) -> DatasetRecord:
        return self.client.record("dataset_get", DatasetRecord, **self.address)

    def create(self, description: str | None = None, *, max_test_runs: int | None = None) -> DatasetRecord:
        values = {
            "name": self.address["dataset_id"],
            "description": description or None,
            "max_test_runs": max_test_runs,
        }
        return self.client.record("dataset_create", DatasetRecord, **self.eval_address, values=values)

    def version(self, number: int | None = None) -> DatasetVersion:
        """A published version; by default the latest."""
        return DatasetVersion(self, self.client.record("dataset_version_find", Version, **self.address, version=number))

    def publish(
        self, number: int | None = None, notes: str | None = None, *, reviewed: int | None = None
    ) -> DatasetVersion:
        """Publishes the draft; by default as the next version. `reviewed` is the `draft_revision` you have read."""
        if number is None:
            number = (self.get()["latest_version"] or 0) + 1
        values = {"version": number} | ({"notes": notes} if notes else {})
        published = self.client.record(
            "dataset_publish", Version, **self.address, values=values, expected_draft_revision=reviewed
        )
        return DatasetVersion(self, published)

    def import_lines(
        self,
        chunks: Callable[[], Iterable[bytes]],
        *,
        overwrite: bool = False,
        sync: bool = False,
        allow_split_change: bool = False,
        dry_run: bool = False,
    ) -> ImportCounts:
        """Streams JSON Lines into the draft, all or nothing. `chunks` is called again for each retry."""
        flags = {"overwrite": overwrite, "sync": sync, "allow_split_change": allow_split_change, "dry_run": dry_run}
        response = self.client.transport.send("dataset_cases_import", chunks, query={**self.address, **flags})
        return msgspec.convert(response.json()["record"], ImportCounts)


class DatasetVersion:
    def __init__(self, dataset: Dataset, record: Version) -> None:
        self.dataset = dataset
        self.client = dataset.client
        self.info = record
        self.number = record["version"]
        # By id, so that renaming the dataset midway cannot switch it for another.
        self.address: Record = {**dataset.address, "dataset_id": record["dataset_id"], "version": self.number}

    def reveal(self, reason: str | None = None) -> Reveal:
        """Records, for good, that this user has seen the test split."""
        return self.client.record("dataset_reveal", Reveal, **self.address, reason=reason)

    def restore_draft(self, *, test_only: bool = False, reviewed: int | None = None) -> Restoration:
        """Puts the draft's cases, or only its test cases, back as they are in this version. It needs no reveal."""
        return self.client.record(
            "dataset_draft_restore", Restoration, **self.address, test_only=test_only, expected_draft_revision=reviewed
        )

    def evaluate(
        self,
        task: Callable[[Any], Any],
        graders: Iterable[Any] | Mapping[str, Any],
        *,
        splits: Sequence[str] | None = None,
        reveal: bool = False,
        reason: str | None = None,
        trials: int = 1,
        concurrency: int | None = None,
        timeout: float | None = None,
        limit: int | None = None,
        name: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> RunRecord:
        """Runs the task in this process, grades it, and returns the finished run. The options are those of `ax run`."""
        from ax_evals.runner.evaluate import evaluate  # The runner is built on this module.

        options: Record = {"splits": splits, "reveal": reveal, "reason": reason, "trials": trials, "limit": limit}
        options |= {"concurrency": concurrency, "timeout": timeout, "name": name, "metadata": metadata}
        return evaluate(self, task, graders, **{key: value for key, value in options.items() if value is not None})

    def splits_by_key(self) -> dict[str, str]:
        rows = self.client.rows("dataset_case_keys", CaseKey, **self.address, page_size=KEYS_PAGE_SIZE)
        return {row["case_key"]: row["split"] for row in rows}

    def cases(self, split: str | None = None, *, allow_redacted: bool = False) -> Iterator[Case]:
        """The cases in key order, less any erased. A hidden one is an error, so that nothing is scored on `None`."""
        # Page by page: a stream would not stay open for the hours that a harness may take, and a file would put test
        # cases on the disk.
        client = self.client.patient
        if not allow_redacted and split is None:
            first = client.call("dataset_version_cases", **self.address, split="test", page_size=1)["rows"]
            if first and first[0]["redacted_held_out"]:
                raise self._hidden()
        for row in client.rows("dataset_version_cases", **self.address, split=split):
            if row.get("erased"):
                continue
            case = msgspec.convert(row, Case)
            if case.redacted_held_out and not allow_redacted:
                raise self._hidden()
            yield case

    def _hidden(self) -> FailedPrecondition:
        return FailedPrecondition(
            f"The test split of version {self.number} is hidden. Ask for another split, or call reveal() "
            "(RecordReveal, which is audited and needs the heldout:reveal scope)."
        )

    def export(self, split: str | None = None, *, redact: bool = False) -> Iterator[bytes]:
        """Snapshot rows as chunks of JSON Lines."""
        return self.client.download("dataset_cases_export", **self.address, split=split, redact=redact)

    def start_run(
        self,
        name: str | None = None,
        *,
        metadata: dict[str, Any] | None = None,
        started_at: str | None = None,
        scores_test: bool = False,
        expected_results: int | None = None,
        blind: bool = False,
    ) -> Run:
        """Starts a run, or returns the one that has this name and these values already.

        With `scores_test`, it is refused now if test results would be refused later. With `expected_results`,
        several processes can share the run: none of them finishes it until it holds that many. With `blind`,
        it is no more trusted than one from a credential without heldout:reveal.
        """
        if expected_results is not None and (not name or expected_results < 1):
            raise InvalidArgument("expected_results must be at least 1, and needs the name that the processes share.")
        values = {
            "version": self.number,
            # The client chooses the name, so that a repeated request finds the first run and does not start another.
            "name": name or f"run-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
            "metadata": metadata,
            "started_at": started_at,
            "scores_test": scores_test or None,
            "blind": blind or None,
        }
        given = {field: value for field, value in values.items() if value is not None}
        body = self.client.encode_arguments({**self.address, "version": None, "values": given})
        answer = self.client.patient.call_encoded("eval_run_create", body, repeatable=True)
        record = checked(answer["record"], RunRecord, "eval_run_create")
        return Run(self.client, self.dataset.eval_address, record, named=bool(name), expected_results=expected_results)
