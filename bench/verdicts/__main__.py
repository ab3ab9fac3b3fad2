"""Prints the tables of docs/statistics.md: python -m bench.verdicts [--repeats N]"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from statistics import fmean

from bench.verdicts.simulation import Kind, Setting, Simulation
from bench.verdicts.tags import Tagged

CASES = (10, 20, 50, 100, 500)
TRIALS = ((1, 1), (3, 3), (10, 10), (1, 3), (1, 10), (10, 1))
# A rate, and whether cases differ in difficulty.
AGENTS: dict[Kind, list[tuple[float, bool]]] = {
    "pass": list(product((0.5, 0.8, 0.95), (False, True))),
    "score": [(0.5, False), (0.95, True)],
    "latency": [(1.0, False), (1.0, True)],
}
# Repeats held in memory at once.
BATCH = 500

Measure = Callable[[Simulation], float]


def measured(setting: Setting, measure: Measure, repeats: int) -> float:
    simulation = Simulation(setting, BATCH)
    return fmean(measure(simulation) for _ in range(max(1, repeats // BATCH)))


def row(name: str, cells: Iterable[str]) -> None:
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def header(name: str, columns: Sequence[str]) -> None:
    print()
    row(name, columns)
    print("|---" * (len(columns) + 1) + "|")


def error_rates(repeats: int) -> None:
    """Each cell is the range over its settings."""

    def span(kind: Kind, measure: Measure, repeats: int, grid: Iterable[tuple[int, tuple[int, int]]]) -> str:
        settings = [Setting(kind, *size, *agent) for size, agent in product(grid, AGENTS[kind])]
        shares = [measured(setting, measure, repeats) for setting in settings]
        return f"{min(shares):.1%} to {max(shares):.1%}"

    def line(name: str, measure: Measure, repeats: int, grid: Sequence[tuple[int, tuple[int, int]]]) -> None:
        row(name, (span(kind, measure, repeats, grid) for kind in AGENTS))

    every = list(product(CASES, TRIALS))
    some = [*product((10, 30, 100), ((1, 1), (3, 3), (1, 10))), (500, (1, 1))]
    header("Share of repeats", list(AGENTS))
    for name, cases in (("10 cases", CASES[:1]), ("20 to 500 cases", CASES[1:])):
        line(f"A mean's interval covers, {name}", Simulation.mean_coverage, repeats, list(product(cases, TRIALS[:3])))
    line("Equal agents: `regressed`", lambda s: s.compare()["regressed"], repeats, every)
    line("Covers `delta`, every trial 20% worse", lambda s: s.compare(0.2)["covered"], repeats // 4, every)
    line("Covers `delta`, 10% of cases at 0", lambda s: s.compare(0.1, "outright")["covered"], repeats // 4, every)
    line("Equal agents: the gate fails, 5 graders", lambda s: s.gate_failures(5), repeats, some)
    line("20 equal runs: one is not tied", lambda s: s.false_leads(20), repeats // 4, some)


def power(repeats: int) -> None:
    def line(name: str, kind: Kind, trials: tuple[int, int], measure: Measure) -> None:
        settings = (Setting(kind, cases, trials, 0.8, varied=True) for cases in CASES)
        row(name, (f"{measured(setting, measure, repeats):.0%}" for setting in settings))

    def caught(worse_by: float) -> Measure:
        return lambda simulation: simulation.compare(worse_by)["regressed"]

    header("Found, by cases", [str(cases) for cases in CASES])
    for trials in ((1, 1), (3, 3), (10, 10), (1, 10)):
        line("Pass rate 80% to 64%, trials {} and {}".format(*trials), "pass", trials, caught(0.2))
    line("The same at 3 and 3, by a gate of 5 graders", "pass", (3, 3), lambda s: s.gate_failures(5, 0.2))
    for trials in ((1, 1), (3, 3)):
        line("Pass rate 80% to 8%, trials {} and {}".format(*trials), "pass", trials, caught(0.9))
    line("Score 0.80 to 0.64, one trial", "score", (1, 1), caught(0.2))
    line("Latency doubles, one trial", "latency", (1, 1), caught(1))
    line("Latency tenfold, one trial", "latency", (1, 1), caught(9))


def small_tags(repeats: int) -> None:
    sizes = (1, 2, 3, 4, 5, 8)

    def most_alarms(name: str, shares: Sequence[tuple[float, float]], other_graders: int = 0) -> None:
        grid = list(product((1, 2, 3, 6, 20, 50), shares, (1, 3)))
        settings = (
            [Tagged(size, tags, *flaky, trials, other_graders) for tags, flaky, trials in grid] for size in sizes
        )
        row(name, (f"{max(setting.failures(repeats) for setting in each):.1%}" for each in settings))

    header("Equal agents fail at most, by cases in a tag", [str(size) for size in sizes])
    most_alarms("10% or 40% of all cases flaky", [(0.1, 0.1), (0.4, 0.4)])
    most_alarms("Every tagged case flaky, and no other", [(1, 0)])
    most_alarms("Every case flaky, on each of 5 graders", [(1, 1)], other_graders=4)

    header("One tag's collapse is found, by its cases", [str(size) for size in sizes])
    for trials, tags, flaky in (*product((1,), (1, 10, 50), (0.1, 0.4)), (3, 1, 0.4), (3, 50, 0.1), (5, 50, 0.4)):
        found = (Tagged(size, tags, flaky, flaky, trials).failures(repeats // 4, collapse=True) for size in sizes)
        row(f"Tags: {tags}, flaky: {flaky:.0%}, trials: {trials}", (f"{share:.0%}" for share in found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.verdicts", description="Simulates the statistics.")
    parser.add_argument("--repeats", type=int, default=6000, help="for each setting; the slower rows take a quarter")
    asked = parser.parse_args().repeats
    error_rates(asked)
    power(asked // 4)
    small_tags(asked)
