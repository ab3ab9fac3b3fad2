"""`python -m bench`: this service against Arize Phoenix, and its runner against others."""

import pickle
import statistics
from collections.abc import Callable
from typing import Annotated

import cyclopts
from cyclopts import Parameter
from cyclopts.validators import Number

from ax_evals.cli.options import Flag
from ax_evals.server.core.db.embedded_cluster import Cluster
from bench.hosts import ROOT, Host, ax_host, floor_call, floor_host, own_cluster
from bench.measure import Budget, Timing, measure_repeated
from bench.peer.ours import Ours
from bench.peer.phoenix import Phoenix
from bench.peer.phoenix_host import VERSION, phoenix_host
from bench.peer.rows import LEAST_RATIO, MEAN_RATIO, ROWS, Trial
from bench.peer.system import System
from bench.profiles import profiled
from bench.report import TIMING_COLUMNS, duration, number, print_machine, print_table, progress, timing_cells, verdict
from bench.runners import compare as runners

Figures = dict[str, Timing | float]
OURS, PEER = "ax-evals", f"Phoenix {VERSION}"


def compare(
    *rows: str,
    cases: Annotated[int, Parameter(validator=Number(gte=500))] = 10_000,
    seconds: float = 4,
    repeats: Annotated[int, Parameter(validator=Number(gte=1))] = 3,
    reuse_peer: Flag = False,
    profile: Flag = False,
) -> None:
    """Time this service and Phoenix in turn, on the same data, and print Markdown tables.

    Parameters
    ----------
    rows
        Any of list, get, callers, cases, export, results, summary, compare, again, add, import, record, start, memory;
        and of the runner's evaluate, waiting, inspect, experiment. By default all but the last two, which are slow.
    cases
        The size of the dataset. A run has a tenth as many results. Runners are timed on both sizes.
    seconds
        How long each quick call is repeated.
    repeats
        How often an import, a recording, a start and a run are repeated.
    reuse_peer
        Do not run Phoenix; take its figures from earlier runs at this size, if there were any. For tuning only.
    profile
        Write this service's stacks for each row under .tools/profiles. Needs py-spy, and slows the calls.
    """
    known = [*ROWS, *runners.ROWS]
    if unknown := set(rows) - set(known):
        raise SystemExit(f"There is no row {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")
    rows = rows or tuple(name for name in known if name not in runners.SLOW_ROWS)
    print_machine()
    if chosen := [name for name in ROWS if name in rows]:
        _compare_services(chosen, cases, seconds, repeats, reuse_peer, profile)
    if chosen := [name for name in runners.ROWS if name in rows]:
        runners.compare_runners(chosen, (cases // 10, cases), repeats)


def _compare_services(
    chosen: list[str], cases: int, seconds: float, repeats: int, reuse_peer: bool, profile: bool
) -> None:
    def turn(label: str, new_host: Callable[[Cluster], Host], new_system: Callable[[Host], System]) -> Figures:
        progress(f"Starting {label}")
        figures: Figures = {}
        with own_cluster() as cluster, new_host(cluster) as host:
            trial = Trial(new_system(host), cases, seconds, repeats)
            for name in chosen:
                with profiled(host, name, enabled=profile and label == OURS):
                    figures[name] = ROWS[name].run(trial)
                progress(f"{label}, {name}: {_shown(name, figures[name])}")
        return figures

    with floor_host() as host:
        floor = measure_repeated(host.meter, floor_call(host), Budget(seconds, warm_up=50))
    ours = turn(OURS, ax_host, Ours)

    saved = ROOT / ".tools" / f"phoenix-{VERSION}-{cases}.pickle"
    peer: Figures = pickle.loads(saved.read_bytes()) if saved.exists() else {}
    if reuse_peer:
        print("Phoenix did not run: any figures for it are from an earlier run.\n")
    else:
        peer |= turn(PEER, phoenix_host, Phoenix)
        saved.write_bytes(pickle.dumps(peer))
    titles = {name: ROWS[name].title.format(cases=cases, results=cases // 10) for name in chosen}
    _print_ratios({name: title for name, title in titles.items() if name in peer}, ours, peer)
    _print_timings(titles, {OURS: ours, PEER: peer}, floor)


def _cost(name: str, figure: Timing | float) -> float:
    if not isinstance(figure, Timing):
        return figure
    return 1 / figure.rate if ROWS[name].by == "rate" else figure.p50


def _shown(name: str, figure: Timing | float) -> str:
    if not isinstance(figure, Timing):
        return f"{number(figure)} MiB"
    return f"{number(figure.rate)} a second" if ROWS[name].by == "rate" else duration(figure.p50)


def _print_ratios(titles: dict[str, str], ours: Figures, peer: Figures) -> None:
    def judged(ratio: float, target: float | None) -> list[str]:
        return [f"{ratio:.1f}×", *([f"{target}×", verdict(ratio >= target)] if target else ["", ""])]

    table, timed = [], []
    for name, title in titles.items():
        row, ratio = ROWS[name], _cost(name, peer[name]) / _cost(name, ours[name])
        table.append([title, _shown(name, ours[name]), _shown(name, peer[name]), *judged(ratio, row.target)])
        if row.target and row.by != "memory":
            timed.append(ratio)
    if timed:
        table.append([f"The least of the {len(timed)} timed rows", "", "", *judged(min(timed), LEAST_RATIO)])
        table.append(["Their geometric mean", "", "", *judged(statistics.geometric_mean(timed), MEAN_RATIO)])
    print_table("Against Phoenix", ["Work", OURS, PEER, "Ratio", "Target", ""], table)


def _print_timings(titles: dict[str, str], systems: dict[str, Figures], floor: Timing) -> None:
    table = [["A tool that does nothing", "The MCP SDK alone", *timing_cells(floor)]]
    for name, title in titles.items():
        for label, figures in systems.items():
            if isinstance(timing := figures.get(name), Timing):
                table.append([title, label, *timing_cells(timing)])
    print_table("Each call", ["Work", "System", *TIMING_COLUMNS], table, text_columns=2)


if __name__ == "__main__":
    cyclopts.run(compare)
