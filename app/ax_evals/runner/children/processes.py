"""All of a run's child processes. None outlives the `with` block."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Literal, Self

from ax_evals.runner.children.pool import InChildren
from ax_evals.runner.children.shielding import shielded
from ax_evals.runner.graders import BUILT_IN
from ax_evals.runner.loading import split_reference
from ax_evals.runner.naming import by_name
from ax_evals.runner.outcome import Callee


class Processes:
    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._pools: list[InChildren] = []
        self._undo = ExitStack()

    def task(self, reference: str) -> Callee:
        return self._start("task", reference)

    def command(self, command: str) -> Callee:
        return self._start("command", command)

    def graders(self, references: Iterable[tuple[str, str]]) -> dict[str, Callee]:
        """Each is a name and a reference. None shares a process with the task, which must never see an answer."""
        return {name: BUILT_IN.get(each) or self._start("grader", each) for name, each in by_name(references).items()}

    def _start(self, kind: Literal["task", "command", "grader"], reference: str) -> Callee:
        if kind != "command":
            split_reference(reference, kind)
        self._pools.append(pool := self._undo.enter_context(InChildren(kind, reference, self._timeout)))
        return pool

    def wait_until_loaded(self) -> None:
        for pool in self._pools:
            pool.check()

    def dismiss(self) -> None:
        for pool in self._pools:
            pool.dismiss()

    def kill(self) -> None:
        """Ends the calls in flight, and allows no more."""
        for pool in self._pools:
            pool.kill()

    def __enter__(self) -> Self:
        self._undo.enter_context(shielded())
        return self

    def __exit__(self, *exception: Any) -> None:
        self._undo.__exit__(*exception)
