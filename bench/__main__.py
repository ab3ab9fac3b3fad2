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
from bench.peer.rows import ROWS, Trial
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
        Any of import, record, list, get, cases, results, summary, compare, callers, export, add, start, memory;
        and of the runner's evaluate, inspect, experiment, waiting. By default, all.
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
    print_machine()
    if chosen := [name for name in ROWS if name in (rows or known)]:
        _compare_services(chosen, cases, seconds, repeats, reuse_peer, profile)
    if chosen := [name for name in runners.ROWS if name in (rows or known)]:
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
    table, timed = [], []
    for name, title in titles.items():
        ratio, target = _cost(name, peer[name]) / _cost(name, ours[name]), ROWS[name].target
        figures = [_shown(name, ours[name]), _shown(name, peer[name])]
        table.append([title, *figures, f"{ratio:.1f}×", f"{target}×", verdict(ratio >= target)])
        if ROWS[name].by != "memory":
            timed.append(ratio)
    if timed:
        mean = statistics.geometric_mean(timed)
        table.append(
            [f"Geometric mean of the {len(timed)} timed rows", "", "", f"{mean:.1f}×", "15×", verdict(mean >= 15)]
        )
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
