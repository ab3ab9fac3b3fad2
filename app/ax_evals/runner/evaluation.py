"""One run from its checks to its summary: the engine behind `ax run` and `version.evaluate`."""

from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from ax_evals.client import DatasetVersion
from ax_evals.errors import AlreadyExists, AxError, FailedPrecondition, InvalidArgument
from ax_evals.records.runs import Run as RunRecord
from ax_evals.runner.engine import Job, work_through
from ax_evals.runner.git import git_metadata
from ax_evals.runner.outcome import Callee
from ax_evals.runner.plan import Plan, Selection
from ax_evals.runner.scoring import Result, score
from ax_evals.runner.starting import check_may_read, start

Graders = Mapping[str, Callee]
Stored = Set[tuple[str, int]]

_SECONDS_TO_SAVE = 3


class Outputs(Protocol):
    """Where the outputs come from: a task, or an earlier run."""

    @property
    def selection(self) -> Selection: ...
    @property
    def scores_test(self) -> bool: ...
    @property
    def total(self) -> int: ...
    def metadata(self) -> dict[str, Any]: ...
    def jobs(self, graders: Graders, stored: Stored) -> Iterator[Job]: ...


class FromTask:
    def __init__(self, version: DatasetVersion, plan: Plan, task: Callee, reference: str) -> None:
        """`reference` says which task this is, so that no other can resume the run."""
        self._trials, self._task, self._reference = plan.trials, task, reference
        self.selection = Selection(version, plan)
        self.scores_test = "test" in self.selection.to_run
        self.total = self.selection.to_run.total() * plan.trials

    def metadata(self) -> dict[str, Any]:
        coverage = {**self.selection.covered, "trials": self._trials}
        return git_metadata() | {"task_reference": self._reference, "coverage": coverage}

    def jobs(self, graders: Graders, stored: Stored) -> Iterator[Job]:
        for split in self.selection.to_run:
            for case in self.selection.cases(split):
                for trial in range(1, self._trials + 1):
                    if (case.case_key, trial) not in stored:
                        yield partial(score, case, trial, self._task, graders)


class Evaluation:
    """Making one checks everything, and then starts or resumes the run. Only `finish` ever freezes it."""

    def __init__(self, version: DatasetVersion, plan: Plan, outputs: Outputs, graders: Graders) -> None:
        check_may_read(version, plan, outputs.scores_test)
        fingerprints = {name: grader.fingerprint for name, grader in graders.items()}
        metadata = outputs.metadata() | dict(plan.metadata) | {"grader_fingerprints": fingerprints}
        self._run = start(version, plan, metadata, outputs.scores_test)
        self.name, self.total = self._run.info["name"], outputs.total
        self.earlier = sum(case_key not in outputs.selection.erased for case_key, _ in self._run.stored())
        self._jobs = outputs.jobs(graders, self._run.stored())
        self._concurrency = max(1, min(plan.concurrency, self.total - self.earlier))

    def work(self, on_result: Callable[[], object] = lambda: None) -> None:
        def keep(result: Result) -> None:
            self._add(result)
            on_result()

        work_through(self._jobs, self._concurrency, keep)

    def _add(self, result: Result) -> None:
        # The last batch of a killed process may arrive after this one asked what was stored. That result stands.
        with suppress(AlreadyExists):
            try:
                self._run.add(result)
            except InvalidArgument as refusal:
                if self._run.lost:  # The refusal may be of earlier results, which cannot be replaced.
                    raise
                # This result is too large, say, so an error is stored in its place.
                kept = {
                    name: result[name] for name in ("case_key", "trial", "latency_ms", "cost_usd") if name in result
                }
                self._run.add(kept | {"status": "error", "error": refusal.message})

    def save(self) -> None:
        """After an interruption: sends what is queued, if that is quick. The run stays open."""
        with suppress(AxError):
            self._run.flush(_SECONDS_TO_SAVE)

    def finish(self) -> RunRecord:
        with suppress(AlreadyExists):
            self._run.flush()
        if self._run.lost:
            raise FailedPrecondition(f"The server refused {self._run.lost:,} of the results, so the run stays open.")
        return self._run.finish()
