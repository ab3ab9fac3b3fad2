"""An earlier run as the source of outputs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from ax_evals.client import DatasetVersion
from ax_evals.errors import FailedPrecondition, InvalidArgument
from ax_evals.records.runs import Run as RunRecord
from ax_evals.runner.engine import Job
from ax_evals.runner.evaluation import Graders, Stored
from ax_evals.runner.outcome import Outcome, as_json
from ax_evals.runner.plan import Plan, Selection
from ax_evals.runner.scoring import GRADER_ERROR, GRADER_EVENT, Case, Result, grade

_DECODER = msgspec.json.Decoder()


class FromRun:
    def __init__(self, version: DatasetVersion, plan: Plan, source: RunRecord) -> None:
        if source["status"] == "running":
            raise FailedPrecondition(f"The run {source['name']!r} has not finished. Resume it first.")
        if plan.trials != 1 or plan.limit:
            raise InvalidArgument("Regrading takes every stored output of its splits, so it has no trials or limit.")
        self._version, self._source, self._client = version, source, version.client.patient
        self.selection, summary = Selection(version, plan), source["summary"] or {}
        self._scored = {split: summary[split]["cases"] for split in self.selection.covered if split in summary}
        self._splits = [split for split in self.selection.to_run if self._scored.get(split)]
        if not self._splits:
            raise FailedPrecondition(f"The run {source['name']!r} has no {' or '.join(plan.splits)} result.")
        visible = [split for split in self._splits if split != "test" or version.info["revealed"]]
        if visible and not any(map(self._has_outputs, visible)):
            raise FailedPrecondition(f"The run {source['name']!r} stored no outputs, so there is nothing to grade.")
        self.scores_test = "test" in self._splits
        self.total = sum(map(self._count_results, self._splits))

    def _has_outputs(self, split: str) -> bool:
        return any(row.get("output") is not None for row in self._results(split))

    def _count_results(self, split: str) -> int:
        if erased := self.selection.erased:
            return sum(row["case_key"] not in erased for row in self._results(split))
        return sum((self._source["summary"] or {})[split]["results"].values())

    def metadata(self) -> dict[str, Any]:
        """The source's, since its commit and its model made the outputs."""
        covered = self._source["metadata"].get("coverage")
        trials = {"trials": covered["trials"]} if isinstance(covered, dict) and "trials" in covered else {}
        left_out = ("import_id",) if self._leads_its_branch() else ("import_id", "branch")
        kept = {key: value for key, value in self._source["metadata"].items() if key not in left_out}
        return kept | {"coverage": self._scored | trials, "regraded_from": self._source["id"]}

    def _leads_its_branch(self) -> bool:
        """Otherwise the outputs of old code would become the branch's latest run, and so the gate's base."""
        where = self._version.dataset.eval_address | {"dataset_id": self._source["dataset_id"]}
        on_branch = {"branch": self._source["metadata"].get("branch")}
        latest = self._client.call("eval_run_latest", **where, metadata=on_branch)["record"]
        return latest is None or self._source["id"] in (latest["id"], latest["metadata"].get("regraded_from"))

    def jobs(self, graders: Graders, stored: Stored) -> Iterator[Job]:
        for split in self._splits:
            # Cases and results both come in the order of their keys. Either may be read before an erasure.
            cases = self.selection.cases(split)
            case = next(cases, None)
            for row in self._results(split):
                while case and case.case_key < row["case_key"]:
                    case = next(cases, None)
                is_wanted = not row.get("erased") and (row["case_key"], row["trial"]) not in stored
                if is_wanted and case and case.case_key == row["case_key"]:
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
