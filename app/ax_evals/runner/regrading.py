"""An earlier run as the source of outputs."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import msgspec

from ax_evals.client import DatasetVersion
from ax_evals.errors import FailedPrecondition, InvalidArgument
from ax_evals.records.runs import Run as RunRecord
from ax_evals.runner.engine import Job
from ax_evals.runner.evaluation import Graders, Stored
from ax_evals.runner.outcome import Outcome, as_json
from ax_evals.runner.plan import Plan, cases_of, count_cases
from ax_evals.runner.scoring import GRADER_ERROR, GRADER_EVENT, Case, Result, grade

_DECODER = msgspec.json.Decoder()


class FromRun:
    def __init__(self, version: DatasetVersion, plan: Plan, source: RunRecord) -> None:
        if source["status"] == "running":
            raise FailedPrecondition(f"The run {source['name']!r} has not finished. Resume it first.")
        if plan.trials != 1 or plan.limit:
            raise InvalidArgument("Regrading takes every stored output of its splits, so it has no trials or limit.")
        self._version, self._source, self._client = version, source, version.client.patient
        summary = source["summary"] or {}
        scored = {split for split, entry in summary.items() if entry["cases"]}
        self._counts = {split: count for split, count in count_cases(version, plan).items() if split in scored}
        if not self._counts:
            raise FailedPrecondition(f"The run {source['name']!r} has no {' or '.join(plan.splits)} result.")
        shown = (row for split in self._counts for row in self._results(split) if not row["redacted_held_out"])
        if (first := next(shown, None)) and all(row.get("output") is None for row in chain([first], shown)):
            raise FailedPrecondition(f"The run {source['name']!r} stored no outputs, so there is nothing to grade.")
        self.scores_test = "test" in self._counts
        self.total = sum(sum(summary[split]["results"].values()) for split in self._counts)

    def metadata(self) -> dict[str, Any]:
        """The source's, since its commit and its model made the outputs."""
        covered = self._source["metadata"].get("coverage")
        trials = {"trials": covered["trials"]} if isinstance(covered, dict) and "trials" in covered else {}
        cases = {split: (self._source["summary"] or {})[split]["cases"] for split in self._counts}
        left_out = ("import_id",) if self._leads_its_branch() else ("import_id", "branch")
        kept = {key: value for key, value in self._source["metadata"].items() if key not in left_out}
        return kept | {"coverage": cases | trials, "regraded_from": self._source["id"]}

    def _leads_its_branch(self) -> bool:
        """Otherwise the outputs of old code would become the branch's latest run, and so the gate's base."""
        where = self._version.dataset.eval_address | {"dataset_id": self._source["dataset_id"]}
        on_branch = {"branch": self._source["metadata"].get("branch")}
        latest = self._client.call("eval_run_latest", **where, metadata=on_branch)["record"]
        return latest is None or self._source["id"] in (latest["id"], latest["metadata"].get("regraded_from"))

    def jobs(self, graders: Graders, stored: Stored) -> Iterator[Job]:
        for split, count in self._counts.items():
            # Cases and results both come in the order of their keys.
            cases, case = cases_of(self._version, split, count), None
            for row in self._results(split):
                if row.get("erased"):
                    continue
                if case is None or case.case_key != row["case_key"]:
                    case = next(each for each in cases if each.case_key == row["case_key"])
                if (case.case_key, row["trial"]) not in stored:
                    yield partial(self._regrade, case, row, graders)

    def _results(self, split: str) -> Iterator[Result]:
        """A chunk at a time, since a stream would not stay open while a model grades."""
        run = self._version.dataset.eval_address | {"run_id": self._source["id"]}
        download = partial(self._client.download, "eval_results_export", **run, split=split, one_chunk=True)
        after = None
        while rows := _DECODER.decode_lines(b"".join(download(after=after))):
            yield from rows
            after = f"{rows[-1]['trial']}:{rows[-1]['case_key']}"

    def _regrade(self, case: Case, result: Result, graders: Graders) -> Result:
        trial, events = result["trial"], result["events"]
        error = result["error"]
        task_failed = result["status"] == "error" and not (error or "").startswith(GRADER_ERROR)
        done = Outcome(
            as_json(result["output"]),
            (error or "The task failed.") if task_failed else None,
            result["latency_ms"],
            [event for event in events if event["type"] != GRADER_EVENT],
            result["cost_usd"],
            result["tokens"],
        )
        if result["status"] == "skipped":
            return grade(case, trial, done, {}) | {"status": "skipped"}
        return grade(case, trial, done, graders)
