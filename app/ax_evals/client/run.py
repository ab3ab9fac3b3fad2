"""Recording a run's results, in batches."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from types import TracebackType
from typing import Any, Self

from ax_evals.client.connection import Connection
from ax_evals.client.records import checked, encode
from ax_evals.errors import AxError, InvalidArgument
from ax_evals.records.runs import RecordCounts
from ax_evals.records.runs import Run as RunRecord

BATCH_RESULTS = 1000
BATCH_BYTES = 4 * 2**20
BATCH_SECONDS = 5


class Run:
    """As a context manager it finishes the run: `completed`, `failed` on an exception, `cancelled` on Ctrl-C.

    Several threads may record into one run.
    """

    def __init__(self, client: Connection, eval_address: Mapping[str, str], record: RunRecord) -> None:
        self.client = client
        self.info = record
        self.id: str = record["id"]
        self.address = {**eval_address, "run_id": self.id}
        self.recorded = 0
        self.unchanged = 0
        self._batch: list[bytes] = []
        self._batch_bytes = 0
        self._sent_at = time.monotonic()
        self._lock = threading.RLock()

    def record(self, case_key: str, status: str | None = None, *, passed: bool | None = None, **fields: Any) -> None:
        """Queues one result. Give its `status`, or just `passed`.

        `fields` are trial, scores, output, error, latency_ms, cost_usd, tokens, assertions and events.
        """
        if (status is None) == (passed is None):
            raise InvalidArgument("Give a result either `status` or `passed`.")
        status = status or ("passed" if passed else "failed")
        self.add({"case_key": case_key, "status": status, **fields})

    def add(self, result: Mapping[str, Any]) -> None:
        """Queues one result, given as `eval_results_record` takes it."""
        encoded = encode(result, f"The result for {result.get('case_key')!r}")
        with self._lock:
            if self._batch_bytes + len(encoded) > BATCH_BYTES:
                self.flush()
            self._batch.append(encoded)
            self._batch_bytes += len(encoded)
            if len(self._batch) >= BATCH_RESULTS or time.monotonic() - self._sent_at > BATCH_SECONDS:
                self.flush()

    def flush(self) -> None:
        """Sends what is queued. If that fails it stays queued, so the run cannot complete without it."""
        with self._lock:
            if self._batch:
                arguments = self.client.encode_arguments(self.address)
                body = b'%b,"results":[%b]}' % (arguments[:-1], b",".join(self._batch))
                answer = self.client.call_encoded("eval_results_record", body)
                counts = checked(answer["record"], RecordCounts, "eval_results_record")
                self.recorded += counts["recorded"]
                self.unchanged += counts["unchanged"]
                self._batch, self._batch_bytes = [], 0
            self._sent_at = time.monotonic()

    def finish(self, status: str = "completed", *, finished_at: str | None = None) -> RunRecord:
        """Sends what is queued and freezes the run. Returns it with its summary."""
        self.flush()
        return self._freeze(status, finished_at)

    def _freeze(self, status: str, finished_at: str | None = None) -> RunRecord:
        self.info = self.client.record(
            "eval_run_finish", RunRecord, **self.address, status=status, finished_at=finished_at
        )
        return self.info

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self.info["status"] != "running":
            if error is None:
                self.flush()
        elif error is None or (isinstance(error, SystemExit) and not error.code):
            try:
                self.finish()
            except AxError:
                with suppress(AxError):
                    self._freeze("failed")
                raise
        else:
            # The harness's own exception is the one worth seeing.
            with suppress(AxError):
                self.flush()
            with suppress(AxError):
                self._freeze("cancelled" if isinstance(error, KeyboardInterrupt) else "failed")
