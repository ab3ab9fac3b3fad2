"""Sends a run's results in batches, from a thread of its own."""

import atexit
import os
import re
import threading
from collections import deque
from collections.abc import Mapping, Sequence

from ax_evals.client.connection import Connection
from ax_evals.client.records import checked
from ax_evals.client.results import Outgoing
from ax_evals.client.transport import log
from ax_evals.errors import AlreadyExists, AxError, InvalidArgument, Unavailable
from ax_evals.records.runs import RecordCounts

BATCH_RESULTS = 1000
BATCH_BYTES = 4 * 2**20
BATCH_SECONDS = 0.5
# A batch that is this full goes without waiting, so that the server stores it while a quick harness makes the next.
WORTH_SENDING = 0.2
# One on its way and one being filled. More would only add to what a kill loses.
BATCHES_HELD = 2
# So many refusals mean a mistake in the harness, which should not go on for hours before it hears of it.
REFUSALS_HELD = 100
LAST_CHANCE_SECONDS = 5.0

_REFUSALS_SHOWN = 3
_ABOUT_THE_BATCH = re.compile(r"^results\[0\][.:] ?|(?<=; )results\[0\]\.| Nothing was recorded\.")


class Sender:
    """A result leaves the queue only when the server has stored it, or has refused it on its own."""

    def __init__(self, client: Connection, address: Mapping[str, str]) -> None:
        self.recorded = 0
        self.unchanged = 0
        self.lost = 0
        self._client = client
        self._body_start = client.encode_arguments(dict(address))[:-1] + b',"results":['
        self._process = os.getpid()
        self._changed = threading.Condition()
        self._queue: deque[Outgoing] = deque()
        self._queued_bytes = 0
        self._sending = False
        self._hurry = True  # The first result goes at once, so that a run that cannot be written to fails early.
        self._caller_flushed = False
        self._refusals: list[AxError] = []
        self._failure: Exception | None = None

    @property
    def forked(self) -> bool:
        return os.getpid() != self._process

    def add(self, result: Outgoing) -> None:
        # A forked worker can end with no chance to send a queue, and the caller must hear of a bad result now.
        if self.forked or not result.surely_valid:
            self._send_alone(result)
            return
        with self._changed:
            self._queue.append(result)
            self._queued_bytes += len(result.json)
            self._caller_flushed = False
            self._keep_sending()
            if self._holds(WORTH_SENDING):
                self._changed.notify_all()
                self._changed.wait_for(lambda: not (self._sending and self._holds(BATCHES_HELD)))
            self._raise_failure()
            if len(self._refusals) >= REFUSALS_HELD:
                self._raise_refusals()

    def flush(self, timeout: float | None = None) -> None:
        if self.forked:
            return
        with self._changed:
            self._caller_flushed = True  # Whatever this leaves unsent, the caller knows.
            self._failure = None
            if self._queue:
                self._hurry = True
                self._keep_sending()
                self._changed.notify_all()
                if not self._changed.wait_for(lambda: not (self._sending and self._queue), timeout):
                    raise Unavailable(f"{self._client.url} has not yet taken {len(self._queue):,} of the results.")
            self._raise_failure()
            self._raise_refusals()

    def _last_chance(self) -> None:
        """For a harness that closes its client, or ends, with results still queued."""
        if not self._caller_flushed:
            try:
                self.flush(LAST_CHANCE_SECONDS)
            except AxError as error:
                log.warning("Not every result was recorded. %s", error.message)

    def _holds(self, batches: float) -> bool:
        return len(self._queue) >= batches * BATCH_RESULTS or self._queued_bytes >= batches * BATCH_BYTES

    def _raise_failure(self) -> None:
        if failure := self._failure:
            self._failure = None
            raise failure

    def _raise_refusals(self) -> None:
        if refusals := self._refusals:
            self._refusals = []
            messages = [refusal.message for refusal in refusals[:_REFUSALS_SHOWN]]
            if more := len(refusals) - len(messages):
                messages.append(f"{more:,} more were refused.")
            raise type(refusals[0])("\n".join(messages))

    def _keep_sending(self) -> None:
        if not self._sending and not self._failure:
            threading.Thread(target=self._send_queue, name="ax-evals results", daemon=True).start()
            self._sending = True
            atexit.register(self._last_chance)
            self._client.before_close.add(self._last_chance)

    def _send_queue(self) -> None:
        try:
            while batch := self._next_batch():
                self._deliver(batch)
        except Exception as error:
            with self._changed:
                self._failure, self._sending = error, False
                self._changed.notify_all()

    def _next_batch(self) -> list[Outgoing]:
        with self._changed:
            if self._queue:
                self._changed.wait_for(lambda: self._hurry or self._holds(WORTH_SENDING), BATCH_SECONDS)
            batch: list[Outgoing] = []
            size = 0
            for result in self._queue:
                size += len(result.json)
                if batch and (size > BATCH_BYTES or len(batch) == BATCH_RESULTS):
                    break
                batch.append(result)
            else:
                self._hurry = False
            if not batch:
                self._sending = False
                atexit.unregister(self._last_chance)
                self._client.before_close.discard(self._last_chance)
            return batch

    def _deliver(self, batch: list[Outgoing]) -> None:
        """The server takes all of a batch or none, so a refused one is halved until the results at fault are alone."""
        try:
            if len(batch) == 1:
                self._send_alone(batch[0])
            else:
                self._send(batch)
        except (InvalidArgument, AlreadyExists) as refusal:
            if half := len(batch) // 2:
                self._deliver(batch[:half])
                self._deliver(batch[half:])
                return
            with self._changed:
                if not self._refusals:
                    log.warning("%s", refusal.message)
                self._refusals.append(refusal)
                self.lost += isinstance(refusal, InvalidArgument)
        with self._changed:
            for _ in batch:
                self._queued_bytes -= len(self._queue.popleft().json)
            self._changed.notify_all()

    def _send_alone(self, result: Outgoing) -> None:
        try:
            self._send([result])
        except (InvalidArgument, AlreadyExists) as error:
            problem = _ABOUT_THE_BATCH.sub("", error.message)
            raise type(error)(f"The result for {result.case_key!r} was not recorded: {problem}") from None

    def _send(self, batch: Sequence[Outgoing]) -> None:
        body = b"%b%b]}" % (self._body_start, b",".join(result.json for result in batch))
        answer = self._client.call_encoded("eval_results_record", body, repeatable=True)
        counts = checked(answer["record"], RecordCounts, "eval_results_record")
        if not self.forked:  # A fork can copy the lock while it is held, and nobody reads a worker's counts.
            with self._changed:
                self.recorded += counts["recorded"]
                self.unchanged += counts["unchanged"]
