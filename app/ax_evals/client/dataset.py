"""Handles on a dataset and on one of its published versions."""

from __future__ import annotations

import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import httpx2
import msgspec

from ax_evals.client.connection import Connection
from ax_evals.client.records import Case, ImportCounts, Record, checked
from ax_evals.client.run import Run
from ax_evals.client.transport import no_answer
from ax_evals.errors import FailedPrecondition
from ax_evals.records.datasets import CaseKey, Reveal, Version
from ax_evals.records.datasets import Dataset as DatasetRecord
from ax_evals.records.runs import Run as RunRecord

KEYS_PAGE_SIZE = 10_000


class Dataset:
    def __init__(self, client: Connection, agent: str, eval: str, dataset: str, org: str | None = None) -> None:
        self.client = client
        org = org or client.org
        self.eval_address = ({"org_id": org} if org else {}) | {"agent_id": agent, "eval_id": eval}
        self.address = self.eval_address | {"dataset_id": dataset}

    def get(self) -> DatasetRecord:
        return self.client.record("dataset_get", DatasetRecord, **self.address)

    def create(self, description: str | None = None) -> DatasetRecord:
        values = {"name": self.address["dataset_id"]} | ({"description": description} if description else {})
        return self.client.record("dataset_create", DatasetRecord, **self.eval_address, values=values)

    def version(self, number: int | None = None) -> DatasetVersion:
        """A published version; by default the latest."""
        return DatasetVersion(self, self.client.record("dataset_version_find", Version, **self.address, version=number))

    def publish(self, number: int | None = None, notes: str | None = None) -> DatasetVersion:
        """Publishes the draft; by default as the next version."""
        if number is None:
            number = (self.get()["latest_version"] or 0) + 1
        values = {"version": number} | ({"notes": notes} if notes else {})
        return DatasetVersion(self, self.client.record("dataset_publish", Version, **self.address, values=values))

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

    def splits_by_key(self) -> dict[str, str]:
        rows = self.client.rows("dataset_case_keys", CaseKey, **self.address, page_size=KEYS_PAGE_SIZE)
        return {row["case_key"]: row["split"] for row in rows}

    def cases(self, split: str | None = None, *, allow_redacted: bool = False) -> Iterator[Case]:
        """The cases in key order. A hidden one is an error, so that no harness is ever scored on `None`."""
        decode = msgspec.json.Decoder(Case).decode
        # Saved to a file first: a harness may spend hours on the cases, and a stream would not stay open that long.
        with tempfile.TemporaryFile() as spool:
            spool.writelines(self.export(split))
            spool.seek(0)
            if not allow_redacted and any(decode(line).redacted_held_out for line in spool):
                raise FailedPrecondition(
                    f"The test split of version {self.number} is hidden. Ask for another split, or call reveal() "
                    "(RecordReveal, which is audited and needs the heldout:reveal scope)."
                )
            spool.seek(0)
            yield from map(decode, spool)

    def export(self, split: str | None = None, *, redact: bool = False) -> Iterator[bytes]:
        """Snapshot rows as chunks of JSON Lines. A dropped stream resumes where it broke off."""
        transport = self.client.transport
        body = self.client.encode_arguments({**self.address, "split": split, "redact": redact})
        lines_given = attempt = 0
        while True:
            try:
                with closing(transport.send("dataset_cases_export", body, stream=True)) as response:
                    for lines in _line_batches(response.iter_bytes(), skip=lines_given):
                        lines_given += lines.count(b"\n")
                        yield lines
                return
            except httpx2.TransportError as error:
                transport.wait_or_raise(no_answer(transport.url, error), attempt)
                attempt += 1

    def start_run(
        self, name: str | None = None, *, metadata: dict[str, Any] | None = None, started_at: str | None = None
    ) -> Run:
        """Starts a run, or returns the one that has this name and these values already."""
        # The client chooses the name, so that a repeated request finds the first run and does not start another.
        name = name or f"run-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        values = {"version": self.number, "name": name, "metadata": metadata, "started_at": started_at}
        given = {field: value for field, value in values.items() if value is not None}
        body = self.client.encode_arguments({**self.address, "version": None, "values": given})
        record = self.client.call_encoded("eval_run_create", body, repeatable=True)["record"]
        return Run(self.client, self.dataset.eval_address, checked(record, RunRecord, "eval_run_create"))


def _line_batches(chunks: Iterable[bytes], skip: int) -> Iterator[bytes]:
    """Regroups a stream so that each piece ends a line, leaving out the first `skip` lines."""
    unfinished: list[bytes] = []
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        if end:
            lines = b"".join([*unfinished, chunk[:end]])
            unfinished.clear()
            if skip:
                *skipped, lines = lines.split(b"\n", skip)
                skip -= len(skipped)
            if lines:
                yield lines
        unfinished.append(chunk[end:])
    if any(unfinished):
        raise httpx2.RemoteProtocolError("the stream ended in the middle of a row")
