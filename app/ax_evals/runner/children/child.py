"""The engine's end of one child process."""

import os
import select
import socket
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

from ax_evals.errors import Aborted, InvalidArgument
from ax_evals.runner.children import messages
from ax_evals.runner.children.messages import CannotLoad, EventAdded, Message, Ready, Returned, UsageAdded
from ax_evals.runner.commands import how_it_ended
from ax_evals.runner.outcome import Arguments, Outcome, timed_out
from ax_evals.runner.trace import Trace

_READ_BYTES = 2**16
_MOST_BYTES_A_CALL = 32 * 2**20
_LONGEST_POLL = 3600


class Ended(Exception):
    """The child is of no more use. The message says why."""


class Child:
    """One thread uses it at a time, but any may call `kill`."""

    def __init__(self, launch: Callable[[Sequence[int]], object]) -> None:
        """`launch` starts the process, given its channel, lifeline, stdout and stderr."""
        self._channel, their_channel = socket.socketpair()
        self._lifeline, their_lifeline = socket.socketpair()
        (stdout, their_stdout), (stderr, their_stderr) = os.pipe(), os.pipe()
        self._streams = {stdout: "stdout", stderr: "stderr"}
        self._poll = select.poll()
        for descriptor in (self._channel.fileno(), self._lifeline.fileno(), stdout, stderr):
            self._poll.register(descriptor, select.POLLIN)
        self._received = bytearray()
        self._received_bytes = 0
        self._messages: deque[Message] = deque()
        self.alive = True
        theirs = [their_channel.detach(), their_lifeline.detach(), their_stdout, their_stderr]
        try:
            launch(theirs)
        except BaseException:
            self.close()
            raise
        finally:
            for descriptor in theirs:
                os.close(descriptor)

    def ready(self, what: str) -> Ready:
        """Waits until it has loaded its function. It has seen no case yet, so what it printed may be shown."""
        trace = Trace()
        try:
            message = self._next(trace, None)
        except Ended as ended:
            self._end(trace)
            printed = "".join(event["data"] for event in trace.complete(Outcome()).events)[-2000:]
            raise InvalidArgument(f"Loading {what} failed. {ended}\n{printed}".rstrip()) from None
        if not isinstance(message, Ready):
            raise InvalidArgument(message.problem if isinstance(message, CannotLoad) else f"Loading {what} failed.")
        return message

    def fork(self, descriptors: Sequence[int]) -> None:
        try:
            socket.send_fds(self._channel, [b"."], descriptors)
        except ConnectionError:
            raise Aborted("The process that starts the workers was killed.") from None

    def is_usable(self) -> bool:
        """Also drops what it printed or sent between calls, which belongs to no result."""
        with suppress(Ended):
            self._read(Trace(), 0)
        self._messages.clear()
        return self.alive

    def call(self, arguments: Arguments, timeout: float | None) -> Outcome:
        trace, started = Trace(), time.monotonic()
        self._received_bytes = 0
        with suppress(OSError):  # If it has died, reading will say how.
            self._channel.sendall(msgspec.json.encode(arguments) + b"\n")
        try:
            while True:
                match self._next(trace, None if timeout is None else started + timeout):
                    case EventAdded(event):
                        trace.event(event)
                    case UsageAdded(cost_usd, tokens):
                        trace.usage(cost_usd, tokens)
                    case Returned(outcome):
                        with suppress(Ended):
                            self._read(trace, 0)
                        return trace.complete(outcome)
        except TimeoutError:
            outcome = timed_out(timeout or 0)
        except Ended as ended:
            outcome = Outcome(error=str(ended), latency_ms=round(1000 * (time.monotonic() - started), 3))
        self._end(trace)
        return trace.complete(outcome)

    def _next(self, trace: Trace, deadline: float | None) -> Message:
        while not self._messages:
            left = _LONGEST_POLL if deadline is None else deadline - time.monotonic()
            self._read(trace, min(max(left, 0), _LONGEST_POLL))
            if left <= 0 and not self._messages:
                raise TimeoutError
        return self._messages.popleft()

    def _read(self, trace: Trace, seconds: float) -> None:
        """Takes what has arrived, waiting that long for anything to."""
        ready = [descriptor for descriptor, _ in self._poll.poll(1000 * seconds)]
        for descriptor in ready:
            if descriptor == self._lifeline.fileno():
                if self._channel.fileno() in ready:
                    continue  # Its last messages come first.
                self.alive = False
                status = self._lifeline.recv(16)
                raise Ended(f"Its process {how_it_ended(int(status)) if status else 'was killed'}.")
            try:
                data = os.read(descriptor, _READ_BYTES)
            except ConnectionResetError:
                data = b""
            if not data:
                self._poll.unregister(descriptor)
            elif descriptor in self._streams:
                trace.print(self._streams[descriptor], data)
            else:
                self._take(data)

    def _take(self, data: bytes) -> None:
        self._received += data
        self._received_bytes += len(data)
        try:
            if self._received_bytes > _MOST_BYTES_A_CALL:
                raise Ended(f"Its output and events came to more than {_MOST_BYTES_A_CALL >> 20} MiB.")
            if b"\n" in data:
                *lines, self._received = self._received.split(b"\n")
                self._messages.extend(map(messages.decode, lines))
        except (Ended, msgspec.DecodeError, RecursionError) as error:
            self.alive = False
            raise error if isinstance(error, Ended) else Ended("What it returned could not be read.") from None

    def _end(self, trace: Trace) -> None:
        """Kills it, and takes the last that it printed."""
        self.alive = False
        self.kill()
        self.wait(None)
        for descriptor, stream in self._streams.items():
            os.set_blocking(descriptor, False)
            with suppress(BlockingIOError):
                trace.print(stream, os.read(descriptor, _READ_BYTES))

    def dismiss(self) -> None:
        """Tells it that there are no more calls, so that it exits in its own way."""
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def wait(self, seconds: float | None) -> None:
        """Until it and all that it started have ended."""
        poll = select.poll()
        poll.register(self._lifeline, select.POLLIN)
        poll.poll(None if seconds is None else 1000 * max(seconds, 0))

    def close(self) -> None:
        self._channel.close()
        self._lifeline.close()
        while self._streams:
            os.close(self._streams.popitem()[0])
