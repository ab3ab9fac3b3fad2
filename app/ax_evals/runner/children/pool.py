"""A task or grader in child processes: one for each call in flight, so that prints and crashes have one owner."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, Self

from ax_evals.errors import Aborted
from ax_evals.runner.children.child import Child
from ax_evals.runner.children.messages import Ready
from ax_evals.runner.outcome import Arguments, Outcome

_SECONDS_TO_EXIT = 2


class InChildren:
    """A `Callee`. Entering it starts loading the function, and `check` waits for that."""

    def __init__(self, kind: Literal["task", "command", "grader"], reference: str, timeout: float | None) -> None:
        self._kind, self._reference, self._timeout = kind, reference, timeout
        self._what = "the command" if kind == "command" else f"the {kind} {reference}"
        self._lock = threading.Lock()
        self._closed = False
        self._processes: list[subprocess.Popen[bytes]] = []
        # Keyed by whether the child has seen a test case. One that has gets only test cases from then on, so that
        # nothing it remembers can reach a visible result.
        self._idle: dict[bool, list[Child]] = {False: [], True: []}
        self._busy: set[Child] = set()

    def __enter__(self) -> Self:
        self._first = Child(self._launch)
        self._first_is_pooled = False
        return self

    @cached_property
    def _ready(self) -> Ready:
        ready = self._first.ready(self._what)
        if not ready.forks:
            self._idle[False].append(self._first)
            self._first_is_pooled = True
        return ready

    def check(self) -> None:
        _ = self._ready

    @property
    def parameters(self) -> tuple[str, ...]:
        return self._ready.parameters

    @property
    def fingerprint(self) -> str:
        return self._ready.fingerprint

    def __call__(self, arguments: Arguments, held_out: bool, /) -> Outcome:
        while True:
            child, is_new = self._take(held_out)
            keep = False
            try:
                if is_new:
                    child.ready(self._what)
                if is_new or child.is_usable():
                    outcome = child.call({name: arguments[name] for name in self.parameters}, self._timeout)
                    keep = child.alive
                    return outcome
            finally:
                with self._lock:
                    self._busy.remove(child)
                    if keep and not self._closed:
                        self._idle[held_out].append(child)
                    else:
                        child.close()

    def _take(self, held_out: bool) -> tuple[Child, bool]:
        with self._lock:
            if self._closed:
                raise Aborted("The run has stopped.")
            idle = self._idle[held_out] or self._idle[False]
            is_new = not idle
            child = idle.pop() if idle else Child(self._first.fork if self._ready.forks else self._launch)
            self._busy.add(child)
            return child, is_new

    def _launch(self, descriptors: Sequence[int]) -> None:
        channel, lifeline, stdout, stderr = descriptors
        # A new program and not a fork, since this process's memory holds credentials and answers.
        program = [sys.executable, "-P", "-u", "-m", "ax_evals.runner.children.worker"]
        process = subprocess.Popen(
            [*program, self._kind, self._reference, str(channel), str(lifeline)],
            env={name: value for name, value in os.environ.items() if not name.upper().startswith("AX_")},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            pass_fds=(channel, lifeline),
            # Ctrl-C then reaches only the engine, and the child cannot open the terminal.
            start_new_session=True,
        )
        self._processes = [*(each for each in self._processes if each.poll() is None), process]

    def dismiss(self) -> None:
        """There are no more calls. The workers start to exit, and leaving the `with` block waits for them."""
        for child in (*self._idle[False], *self._idle[True]):
            child.dismiss()

    def kill(self) -> None:
        with self._lock:
            self._closed = True
            for child in self._busy:
                child.kill()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.kill()
        deadline = time.monotonic() + (_SECONDS_TO_EXIT if kind is None else 0)
        # The process that forked the workers goes last, since its keeper would kill them.
        for children in ([*self._idle[False], *self._idle[True]], [] if self._first_is_pooled else [self._first]):
            for child in children:
                child.dismiss()
            for child in children:
                child.wait(deadline - time.monotonic())
                child.close()
        for process in self._processes:
            process.wait()
