"""A run that is being recorded, and the rules for when it may be frozen."""

from collections.abc import Iterable, Iterator, Mapping, Set
from types import TracebackType
from typing import Any, Self

from ax_evals.client import sender
from ax_evals.client.connection import KEYS_PAGE_SIZE, Connection
from ax_evals.client.fullness import Fullness
from ax_evals.client.records import Case
from ax_evals.client.results import outgoing, refusal, verdict
from ax_evals.client.transport import log
from ax_evals.errors import AxError, FailedPrecondition, Unavailable
from ax_evals.records.datasets import CaseKey
from ax_evals.records.runs import Run as RunRecord

_SHARING_ADVICE = "Processes that share a run must each give start_run(expected_results=...)."


class Run:
    """As a context manager it finishes the run: `completed`, `failed` on an exception, `cancelled` on Ctrl-C.

    A finished run is frozen, so it is left `running` whenever more results may come: after an outage or a refusal,
    and while other processes record into it. Threads and forked workers may all record through one `Run`.
    """

    def __init__(
        self,
        client: Connection,
        eval_address: Mapping[str, str],
        record: RunRecord,
        *,
        named: bool = False,
        expected_results: int | None = None,
    ) -> None:
        """`named` says that the caller chose the name, so an earlier or a parallel process may have used it too."""
        self.client = client
        self.info = record
        self.id: str = record["id"]
        self.address = {**eval_address, "run_id": self.id}
        self._eval_address = eval_address
        self._named = named
        self._expected_results = expected_results
        self._sender = sender.Sender(client.patient, self.address)
        self._earlier = self._fetch_stored() if named else frozenset()
        self._resumed = False
        self._repeats: set[tuple[str, int]] = set()

    @property
    def recorded(self) -> int:
        """How many results this process has stored."""
        return self._sender.recorded

    @property
    def unchanged(self) -> int:
        """How many of this process's results the run already had."""
        return self._sender.unchanged + len(self._repeats)

    @property
    def lost(self) -> int:
        """How many results were queued, and then refused as invalid."""
        return self._sender.lost

    def stored(self) -> Set[tuple[str, int]]:
        """The case key and trial of each result that the run already held when `start_run` returned it."""
        self._resumed = True
        return self._earlier

    def remaining(self, cases: Iterable[Case], trial: int = 1) -> Iterator[Case]:
        """Those of the cases that an earlier process left without a result for this trial."""
        stored = self.stored()
        return (case for case in cases if (case.case_key, trial) not in stored)

    def record(self, case_key: str, status: str | None = None, *, passed: bool | None = None, **fields: Any) -> None:
        """Checks and queues one result. Give its `status`, or just `passed`.

        `fields` are trial, scores, output, error, latency_ms, cost_usd, tokens, assertions and events.
        """
        if (status is None) == (passed is None):
            raise refusal(case_key, "give it either `status` or `passed`")
        self.add({"case_key": case_key, "status": verdict(case_key, passed) if status is None else status, **fields})

    def add(self, result: Mapping[str, Any]) -> None:
        """Checks and queues one result, given as `eval_results_record` takes it. It waits while the queue is full."""
        if (status := self.info["status"]) != "running":
            raise FailedPrecondition(
                f"The run {self.info['name']!r} has already finished as {status}, and is frozen. Start another run. "
                + _SHARING_ADVICE
            )
        ready = outgoing(result)
        if ready.surely_valid and (place := (ready.case_key, ready.trial)) in self._earlier:
            if not self._repeats:
                log.warning(
                    "The run %r is being resumed, and keeps the %s results that it had. "
                    "run.remaining(cases) saves scoring those cases again.",
                    self.info["name"],
                    f"{len(self._earlier):,}",
                )
            self._repeats.add(place)
        else:
            self._sender.add(ready)

    def flush(self, timeout: float | None = None) -> None:
        """Waits until what is queued is stored. Raises, once, for the results that the server refused."""
        self._sender.flush(timeout)

    def finish(self, status: str = "completed", *, finished_at: str | None = None) -> RunRecord:
        """Sends what is queued and freezes the run. Returns it with its summary."""
        self.flush()
        if status == "completed" and (lacking := self._lacking()):
            raise FailedPrecondition(f"The run lacks {lacking:,} of its expected results, so it stays open.")
        self._freeze(self.client.patient, status, finished_at)
        if status == "completed" and self._named and self._expected_results is None:
            self._warn_if_cut_short()
        return self.info

    def _freeze(self, client: Connection, status: str, finished_at: str | None = None) -> None:
        self.info = client.record("eval_run_finish", RunRecord, **self.address, status=status, finished_at=finished_at)

    def _fetch_stored(self) -> frozenset[tuple[str, int]]:
        rows = self.client.patient.rows("eval_results", **self.address, fields=["case_key", "trial"])
        return frozenset((row["case_key"], row["trial"]) for row in rows)

    def _fullness(self, stored: Set[tuple[str, int]]) -> Fullness | None:
        """Without a snapshot, nothing says which cases there are."""
        if not self.info["content_hash"]:
            return None
        version = {**self._eval_address, "dataset_id": self.info["dataset_id"], "version": self.info["version"]}
        cases = self.client.patient.rows("dataset_case_keys", CaseKey, **version, page_size=KEYS_PAGE_SIZE)
        return Fullness.of(cases, stored)

    def _lacking(self) -> int:
        if not self._expected_results:
            return 0
        stored = self._fetch_stored()
        if fullness := self._fullness(stored):
            return fullness.lacking(self._expected_results)
        return max(0, self._expected_results - len(stored))

    def _known_results(self) -> int:
        """Those that the run held at the start, and those sent from here. Any more are another process's."""
        return len(self._earlier) + self.recorded + self._sender.unchanged

    def _unfinished(self) -> str | None:
        """What the run holds, if other processes have recorded into it and more may come."""
        if not self._named:
            return None
        stored = self._fetch_stored()
        if len(stored) <= self.recorded + self.unchanged:
            return None
        if not (fullness := self._fullness(stored)):
            resumed_alone = self._resumed and len(stored) <= self._known_results()
            return None if resumed_alone else "results from another process"
        if not fullness.has_every_case:
            return f"results for {fullness.scored:,} of {len(fullness.trials):,} cases"
        return None if fullness.is_whole else "more trials of some cases than of others"

    def _warn_if_cut_short(self) -> None:
        splits = {split: entry for split, entry in (self.info["summary"] or {}).items() if split != "all"}
        held = sum(sum(entry["results"].values()) for entry in splits.values())
        missing = sum(entry["missing"] for entry in splits.values())
        if missing and held > self._known_results():
            log.warning(
                "The run %r has results from another process, and was completed without %s cases. %s",
                self.info["name"],
                f"{missing:,}",
                _SHARING_ADVICE,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._sender.forked or self.info["status"] != "running":
            return
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self._complete_if_last()
            return
        try:
            self._stop(error)
        except AxError as second:  # The harness's own exception is the one to raise.
            if second.message != str(error):
                log.warning("%s", second.message)
        if self.info["status"] == "running":
            log.warning("The run %r stays open. Start it again under that name to go on.", self.info["name"])

    def _complete_if_last(self) -> None:
        try:
            self.flush()
        except AxError as error:
            error.add_note(f"The run {self.info['name']!r} stays open. Start it again under that name to go on.")
            raise
        if self._expected_results is not None:
            if self._lacking():
                return
        elif held := self._unfinished():
            log.warning(
                "The run %r stays open, with %s, since another process may record more under its name. "
                "If that is all, call run.finish(), or give start_run(expected_results=...).",
                self.info["name"],
                held,
            )
            return
        self._freeze(self.client.patient, "completed")

    def _stop(self, error: BaseException) -> None:
        interrupted = isinstance(error, KeyboardInterrupt)
        # After Ctrl-C, or an outage that was already waited for, nobody wants to wait for minutes.
        self.flush(sender.LAST_CHANCE_SECONDS if interrupted or isinstance(error, Unavailable) else None)
        if not isinstance(error, AxError) and self._expected_results is None and not self._unfinished():
            self._freeze(self.client, "cancelled" if interrupted else "failed")
