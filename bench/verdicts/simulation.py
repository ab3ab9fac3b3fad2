"""Simulated agents whose true means are known, judged by the product's own functions."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal
from zlib import crc32

import numpy as np

from ax_evals.cli.runs.significance import regressions
from ax_evals.server.stats.intervals import estimate
from ax_evals.server.stats.paired import p_value, paired_test, verdict
from ax_evals.server.stats.ranking import tied_with_best
from bench.verdicts.totals import Array, differences, values

Kind = Literal["pass", "score", "latency"]
# Every trial gets worse by a share, or that share of the cases fails outright.
Harm = Literal["evenly", "outright"]


@dataclass(frozen=True)
class Setting:
    kind: Kind
    cases: int
    trials: tuple[int, int]  # The base's and the candidate's.
    rate: float = 0.8  # Unused for latency, whose mean is 1.
    varied: bool = False  # Whether cases differ in difficulty.

    @property
    def mean(self) -> float:
        return 1.0 if self.kind == "latency" else self.rate


class Simulation:
    """Each repeat draws new cases. The seed comes from the setting, so a figure does not depend on what ran before."""

    def __init__(self, setting: Setting, repeats: int) -> None:
        self.setting, self.repeats = setting, repeats
        self.random = np.random.default_rng(crc32(repr(setting).encode()))

    def case_means(self) -> Array:
        setting, shape = self.setting, (self.repeats, self.setting.cases, 1)
        if not setting.varied:
            return np.full(shape, setting.mean)
        if setting.kind == "latency":
            return self.random.lognormal(-(0.75**2) / 2, 0.75, shape)
        return self.random.beta(2 * setting.rate, 2 * (1 - setting.rate), shape)

    def run(self, means: Array, trials: int) -> Array:
        shape = (*means.shape[:2], trials)
        if self.setting.kind == "pass":
            return (self.random.random(shape, np.float32) < means).astype(np.float64)
        if self.setting.kind == "score":
            return self.random.beta(5 * means + 1e-9, 5 * (1 - means) + 1e-9, shape)
        return means * self.random.lognormal(-(0.75**2) / 2, 0.75, shape)

    def mean_coverage(self) -> float:
        found = Counter(values(self.run(self.case_means(), self.setting.trials[0])))
        ends = ((estimate(each), times) for each, times in found.items())
        mean = self.setting.mean
        return sum(times for e, times in ends if _covers(e["ci_low"], e["ci_high"], mean)) / self.repeats

    def compare(self, worse_by: float = 0, harm: Harm = "evenly") -> dict[str, float]:
        """The shares of repeats with each verdict, and the share `covered` by the interval."""
        setting, means = self.setting, self.case_means()
        is_rate = setting.kind != "latency"
        change = -worse_by if is_rate else worse_by
        factor = 1 + change if harm == "evenly" else self.random.random(means.shape) >= worse_by
        runs = self.run(means, setting.trials[0]), self.run(means * factor, setting.trials[1])
        truth = setting.mean * (change if harm == "evenly" else -worse_by)
        counts = dict.fromkeys(("improved", "regressed", "inconclusive", "covered"), 0)
        for each, times in Counter(differences(*runs)).items():
            tested = paired_test(each, may_be_rate=is_rate)
            counts[verdict(tested.p_value, tested.delta, higher_is_better=is_rate)] += times
            counts["covered"] += times * _covers(tested.ci_low, tested.ci_high, truth)
        return {name: times / self.repeats for name, times in counts.items()}

    def gate_failures(self, graders: int, worse_by: float = 0) -> float:
        """The graders are independent, which gives the most false alarms. Only the first gets worse."""
        is_rate = self.setting.kind != "latency"
        gates: list[dict[int, Any]] = [{} for _ in range(self.repeats)]
        for grader in range(graders):
            means, change = self.case_means(), 0 if grader else -worse_by if is_rate else worse_by
            runs = self.run(means, self.setting.trials[0]), self.run(means * (1 + change), self.setting.trials[1])
            for gate, each in zip(gates, differences(*runs), strict=True):
                p = p_value(each)
                fixed, broken = (each.rose, each.fell) if is_rate else (each.fell, each.rose)
                judged = verdict(p, each.delta, higher_is_better=is_rate)
                gate[grader] = {"verdict": judged, "p_value": p, "fixed": fixed, "broken": broken}
        return sum(bool(regressions(gate)) for gate in gates) / self.repeats

    def false_leads(self, runs: int) -> float:
        """How often one of many equal runs is not tied with the best. They take the two trial counts in turn."""
        means, is_rate = self.case_means(), self.setting.kind != "latency"
        board = [self.run(means, self.setting.trials[index % 2]) for index in range(runs)]
        best = np.argmax([run.mean((1, 2)) * (1 if is_rate else -1) for run in board], axis=0)
        untied = 0
        for index, leader in enumerate(board):
            led = best == index
            ties = [[tied_with_best(each, runs) for each in differences(leader[led], run[led])] for run in board]
            untied += sum(not all(repeat) for repeat in zip(*ties, strict=True))
        return untied / self.repeats


def _covers(low: float | None, high: float | None, truth: float) -> bool:
    return low is not None and high is not None and low <= truth <= high
