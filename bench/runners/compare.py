"""The runner against pydantic-evals, Inspect AI and Phoenix's `run_experiment`, on a task that does nothing.

Each peer runs one of `programs/` in its own environment. A program prints its seconds and the cases that passed.
"""

import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from bench import data
from bench.caller import new_organizations
from bench.hosts import Host, ax_host, own_cluster
from bench.peer import phoenix_host
from bench.peer.phoenix import Phoenix
from bench.report import duration, print_table, progress, verdict
from bench.tools import installed
from bench.wire import WrongAnswer, expect
from tests.support.processes import AX, environment, scratch_dir

SLOW_ROWS = ("inspect", "experiment")
ROWS = ("evaluate", "waiting", *SLOW_ROWS)

_PROGRAMS = Path(__file__).with_name("programs")
_PYDANTIC_EVALS, _INSPECT = "2.85.0", "0.3.299"
_CONCURRENCY, _SLEEP_SECONDS, _MOST_OVER_IDEAL = 64, 1, 1.05


def _output(command: Sequence[object], variables: Mapping[str, object] | None = None) -> str:
    words, folder = list(map(str, command)), scratch_dir()
    env = environment({"XDG_DATA_HOME": folder, **(variables or {})})
    ended = subprocess.run(words, env=env, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if ended.returncode:
        raise WrongAnswer(f"{' '.join(words)} exited with {ended.returncode}: {ended.stderr[-2000:]}")
    return ended.stdout


def _program(python: object, name: str, argument: object, size: int, variables: Mapping[str, object]) -> float:
    seconds, passed = _output([python, _PROGRAMS / f"with_{name}.py", argument], variables).splitlines()[-1].split()
    expect(int(passed), size)
    return float(seconds)


class _Ours:
    def __init__(self, host: Host, files: Mapping[int, Path]) -> None:
        caller = new_organizations(host, "bench")[0].create("agent", "support").create("eval", "answers")
        for size, file in files.items():
            there = caller.create("dataset", f"cases-{size}")
            there.call("dataset_cases_import", lines=file.read_bytes())
            there.call("dataset_publish", values={"version": 1})
        host.settle()
        self._variables = {"AX_URL": host.url, "AX_TOKEN": caller.token, "AX_AGENT": "support", "AX_EVAL": "answers"}

    def evaluate(self, size: int) -> float:
        return _program(sys.executable, "evaluate", f"cases-{size}", size, self._variables)

    def run(self, size: int, task: str = "nothing", *options: object) -> float:
        """The whole command, from its start to its exit, with its report."""
        command = [AX, "run", "--task", f"{_PROGRAMS}/tasks.py:{task}", "--grader", "exact", *options]
        started = time.perf_counter()
        printed = _output([*command, "--dataset", f"cases-{size}"], self._variables)
        seconds = time.perf_counter() - started
        expect(f"{size:,} passed" in printed, True)
        return seconds


def compare_runners(rows: Sequence[str], sizes: Sequence[int], repeats: int) -> None:
    files = {size: scratch_dir() / "cases.jsonl" for size in sizes}
    for size, file in files.items():
        cases = data.cases(size, 1260)  # 1 KB each, without the long answer
        file.write_bytes(data.json_lines(case | {"split": "train", "expected": "ok"} for case in cases))
    table: list[list[str]] = []

    def add(work: str, peer: str, size: int, mine: float, theirs: float, target: float) -> None:
        ratio = theirs / mine
        figures = [duration(mine), duration(theirs), f"{ratio:.2f}×", f"{target:.3g}×", verdict(ratio >= target)]
        table.append([f"{work}, {size:,} cases", peer, *figures])
        progress(" | ".join(table[-1]))

    def median(measure: Callable[[], float]) -> float:
        return statistics.median(measure() for _ in range(repeats))

    def peer(home: Path, name: str, size: int, **variables: object) -> float:
        return _program(home / "bin" / "python", name, files[size], size, variables)

    with own_cluster() as cluster, ax_host(cluster) as host:
        ours = _Ours(host, files)
        for size in sizes if "evaluate" in rows else ():
            home = installed(f"pydantic-evals-{_PYDANTIC_EVALS}", f"pydantic-evals=={_PYDANTIC_EVALS}")
            # In turns, so that a slow spell of the machine falls on both alike.
            turns = [(ours.evaluate(size), peer(home, "pydantic_evals", size)) for _ in range(repeats)]
            mine, theirs = map(statistics.median, zip(*turns, strict=True))
            add("`evaluate`", f"pydantic-evals {_PYDANTIC_EVALS}", size, mine, theirs, 1)
        whole = {size: median(partial(ours.run, size)) for size in sizes if {"inspect", "experiment"} & set(rows)}
        if "waiting" in rows:
            size = min(sizes)
            mine = ours.run(size, "sleep", "--concurrency", _CONCURRENCY)
            ideal = math.ceil(size / _CONCURRENCY) * _SLEEP_SECONDS
            work = f"`ax run`, sleeping {_SLEEP_SECONDS} s, {_CONCURRENCY} at a time"
            add(work, "The ideal", size, mine, ideal, 1 / _MOST_OVER_IDEAL)
    # These two take minutes, so each is run once.
    for size in sizes if "inspect" in rows else ():
        home = installed(f"inspect-ai-{_INSPECT}", f"inspect-ai=={_INSPECT}")
        add("`ax run`", f"Inspect AI {_INSPECT}", size, whole[size], peer(home, "inspect", size), 10)
    if "experiment" in rows:
        with own_cluster() as cluster, phoenix_host.phoenix_host(cluster) as host:
            key = Phoenix(host).connection.headers["Authorization"].removeprefix("Bearer ")
            for size in sizes:
                theirs = peer(
                    phoenix_host.home(), "phoenix", size, PHOENIX_COLLECTOR_ENDPOINT=host.url, PHOENIX_API_KEY=key
                )
                add("`ax run`", f"Phoenix {phoenix_host.VERSION}", size, whole[size], theirs, 25)
    print_table("Runners", ["Work", "Against", "ax-evals", "It", "Ratio", "Target", ""], table, text_columns=2)
