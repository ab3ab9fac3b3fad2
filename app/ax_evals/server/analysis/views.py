"""What one caller sees of some runs at this moment. Whatever is remembered about runs is keyed by it."""

from collections.abc import Hashable
from dataclasses import dataclass

from ax_evals.errors import NotFound
from ax_evals.records.analysis import RunBrief
from ax_evals.records.datasets import Split
from ax_evals.server.catalog.evals import directions
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import as_shape
from ax_evals.server.heldout.visibility import hidden_with_tag
from ax_evals.server.runs.metrics import Metric, asked_for, headline, metric_of


@dataclass(frozen=True)
class View:
    runs: list[RunBrief]
    hidden: dict[str, int]  # By run, its test cases that the caller may not see.
    declared: dict[str, bool]  # By grader, whether higher is better.
    erased: int  # Grows with each erasure in the runs' datasets, which changes what counts as missing.

    @property
    def key(self) -> Hashable:
        return tuple(self.hidden.items()), tuple(self.declared.items()), self.erased

    @property
    def settled(self) -> bool:
        return all(run["status"] != "running" for run in self.runs)

    async def metric_keys(self, call: Call) -> dict[str, list[str]]:
        """By run, the metrics that it has values of."""
        return {row["id"]: row["keys"] for row in await call.rows("metric_keys", run_ids=list(self.hidden))}

    async def metric(self, call: Call, grader: str | None, keys: dict[str, list[str]] | None = None) -> Metric:
        """The one that a `grader` argument names, or the default."""
        if grader is None:
            return metric_of(headline((keys or await self.metric_keys(call)).values()), self.declared)
        return metric_of(asked_for(grader, {name for run in self.runs for name in run["graders"]}), self.declared)

    async def held_out(self, call: Call, run_id: str, split: Split | None, tag: str | None) -> int:
        """How many of the run's cases in that split and with that tag are hidden."""
        hidden = self.hidden[run_id] if split in (None, "test") else 0
        return await hidden_with_tag(call, run_id, tag) if hidden and tag else hidden


async def read_view(call: Call, run_ids: list[str]) -> View:
    rows = await call.rows("runs_viewed", run_ids=run_ids)
    if len(rows) < len(run_ids):
        raise NotFound("The run was deleted a moment ago. eval_runs shows the others.")
    declared = [row.pop("declared") for row in rows]
    erased = max((row.pop("erased") for row in rows), default=0)
    hidden = {row["id"]: row.pop("hidden") for row in rows}
    return View([as_shape(RunBrief, row) for row in rows], hidden, directions(declared[0]) if rows else {}, erased)
