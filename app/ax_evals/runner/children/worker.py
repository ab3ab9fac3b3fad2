"""The program that runs in a child process: it loads one task or grader, and calls it for one case at a time."""

import atexit
import gc
import io
import os
import random
import socket
import sys
import threading
from collections.abc import Awaitable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from ax_evals.errors import InvalidArgument
from ax_evals.runner import trace
from ax_evals.runner.capture import divert_logging
from ax_evals.runner.children.keeper import fork_under_a_keeper, libc
from ax_evals.runner.children.messages import CannotLoad, EventAdded, Message, Ready, Returned, UsageAdded
from ax_evals.runner.commands import command_task
from ax_evals.runner.functions import Function, failed
from ax_evals.runner.loading import load
from ax_evals.runner.outcome import Event, Role

_decode_arguments = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.set_inheritable(False)
        self.socket.setblocking(True)
        self._lock = threading.Lock()

    def send(self, message: Message) -> None:
        line = msgspec.json.encode(message) + b"\n"
        with self._lock:
            self.socket.sendall(line)

    def event(self, event: Event) -> None:
        self.send(EventAdded(event))

    def usage(self, cost_usd: float | None, tokens: Any) -> None:
        self.send(UsageAdded(cost_usd, tokens))


def main(kind: str, reference: str, channel_descriptor: str, lifeline: str) -> None:
    fork_under_a_keeper(int(lifeline), [int(channel_descriptor), 1, 2])
    channel = Channel(int(channel_descriptor))
    sys.argv[:] = [reference]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    role: Role = "grader" if kind == "grader" else "task"
    before = _what_a_fork_would_share()
    try:
        function = Function(command_task(reference) if kind == "command" else load(reference, role), role, reference)
        fingerprint = function.fingerprint if role == "grader" else ""
    except InvalidArgument as error:
        return channel.send(CannotLoad(error.message))
    except BaseException as error:
        [exception] = failed(error).events
        return channel.send(CannotLoad(f"Loading the {role} {reference} failed:\n{exception['data'].rstrip()}"))
    divert_logging(lambda text: os.write(2, text.encode(errors="backslashreplace")))
    libc.fflush(None)
    ready = Ready(function.parameters, fingerprint, forks=False)
    if before is not None and before == _what_a_fork_would_share():
        channel.send(msgspec.structs.replace(ready, forks=True))
        _fork_workers(channel, function, ready)
    _serve(channel, function, ready)
    return None


def _what_a_fork_would_share() -> list[Any] | None:
    """Threads, open files and random generators. If loading changed these, each worker must load for itself.

    Forked workers would lose the threads, mix their traffic on one connection, and all draw the same numbers.
    """
    if sys.platform != "linux":
        return None
    return [
        [len(list(Path("/proc/self", kind).iterdir())) for kind in ("task", "fd")],
        sum(type(each) is random.Random for each in gc.get_objects()),
        "numpy.random" in sys.modules,
    ]


def _fork_workers(requests: Channel, function: Function, ready: Ready) -> NoReturn:
    gc.freeze()  # Or each worker's first collection would copy all of this process's memory.
    while descriptors := socket.recv_fds(requests.socket, 1, 4)[1]:
        if os.fork() == 0:
            requests.socket.close()
            channel, lifeline, stdout, stderr = descriptors
            for given, standard in ((stdout, 1), (stderr, 2)):
                os.dup2(given, standard)
                os.close(given)
            fork_under_a_keeper(lifeline, [channel, 1, 2])
            _serve(Channel(channel), function, ready)
            break
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    # Exit handlers may send traces. The rest of Python's shutdown would only take time.
    atexit._run_exitfuncs()
    os._exit(0)


def _serve(channel: Channel, function: Function, ready: Ready) -> None:
    trace.process_listener = channel
    worker = os.getpid()
    channel.send(ready)
    for line in channel.socket.makefile("rb"):
        outcome = function.call(_decode_arguments(line), _wait)
        if os.getpid() != worker:  # The function forked, and its copy returned too.
            os._exit(0)
        libc.fflush(None)
        channel.send(Returned(outcome))


def _wait(awaitable: Awaitable[Any]) -> Any:
    return _event_loop().run_until_complete(awaitable)


@cache
def _event_loop() -> Any:
    """One for all calls, since a model's async client is bound to the loop that first used it."""
    import asyncio  # slow to import, and most tasks are not async

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


if __name__ == "__main__":
    main(*sys.argv[1:])
