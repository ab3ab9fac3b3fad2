"""The gate on a pass rate whose cases have small tags, one of which may collapse."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from zlib import crc32

import numpy as np

from ax_evals.cli.runs.collapses import collapsed, fell_far
from ax_evals.cli.runs.significance import regressions
from ax_evals.server.stats.paired import Differences, p_value, verdict
from bench.verdicts.totals import Array, differences

_UNTAGGED = 200


@dataclass(frozen=True)
class Tagged:
    """Tags of one size, beside 200 cases with none. A case that is not flaky always passes."""

    size: int
    tags: int
    flaky: float  # The share of tagged cases whose every trial is a toss of a coin.
    flaky_untagged: float
    trials: int = 1
    other_graders: int = 0  # Independent, with every case flaky, so that the paired tests spend all that they may.

    def failures(self, repeats: int, *, collapse: bool = False) -> float:
        """How often the gate fails. With `collapse`, the first tag goes from always passing to always failing."""
        random = np.random.default_rng(crc32(repr(self).encode()))
        tagged = self.size * self.tags
        shares = np.repeat([self.flaky, self.flaky_untagged], [tagged, _UNTAGGED])[:, None]

        def runs(flaky: Array) -> list[Array]:
            chances = np.where(random.random((repeats, len(flaky), 1)) < flaky, 0.5, 1)
            return [(random.random((repeats, len(flaky), self.trials)) < chances).astype(np.float64) for _ in range(2)]

        base, candidate = runs(shares)
        if collapse:
            base[:, : self.size], candidate[:, : self.size] = 1, 0
        by_tag = differences(*(run[:, :tagged].reshape(-1, self.size, self.trials) for run in (base, candidate)))
        wholes = [differences(base, candidate)]
        wholes += (differences(*runs(np.ones((_UNTAGGED, 1)))) for _ in range(self.other_graders))
        gates = zip(*wholes, *(by_tag[tag :: self.tags] for tag in range(self.tags)), strict=True)
        return sum(self._fails([_figures(group) for group in gate]) for gate in gates) / repeats

    def _fails(self, groups: list[Any]) -> bool:
        falls = (group for group in groups if fell_far(group, higher_is_better=True))
        return bool(regressions(dict(enumerate(groups)))) or any(collapsed(f, self.trials, groups) for f in falls)


@lru_cache(maxsize=2**16)
def _figures(sums: Differences) -> dict[str, Any]:
    p = p_value(sums)
    means = {"base_mean": sums.base_total / sums.n, "mean": sums.total / sums.n, "delta": sums.delta}
    tested = {"p_value": p, "verdict": verdict(p, sums.delta, higher_is_better=True)}
    return {"n": sums.n, "fixed": sums.rose, "broken": sums.fell, **means, **tested}
