"""Markdown on stdout, progress on stderr."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil

from ax_evals.server.core.db.embedded_binaries import server_binaries
from bench.measure import Timing

_STARTED = time.monotonic()
TIMING_COLUMNS = ("Calls", "p50", "p95", "Calls a second", "Server CPU", "PostgreSQL CPU")


def progress(message: str) -> None:
    print(f"{time.monotonic() - _STARTED:5.0f} s  {message}", file=sys.stderr, flush=True)


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(max(seconds, 0) * 1000)} ms"


def timing_cells(timing: Timing) -> list[str]:
    times = [duration(value) for value in (timing.p50, timing.p95, timing.server_cpu, timing.database_cpu)]
    return [f"{len(timing.latencies):,}", *times[:2], number(timing.rate), *times[2:]]


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    if rows := list(rows):
        rule = ["---"] * text_columns + ["---:"] * (len(columns) - text_columns)
        print(f"### {title}\n", *(f"| {' | '.join(row)} |" for row in (columns, rule, *rows)), "", sep="\n", flush=True)


def print_machine() -> None:
    models = (line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name"))
    processor = next(models, f": {platform.machine()}").partition(": ")[2]
    postgres = subprocess.check_output([server_binaries() / "postgres", "--version"], text=True).split()[2]
    print(
        f"{len(os.sched_getaffinity(0))} cores of {processor}, {psutil.virtual_memory().total / 2**30:.0f} GiB, Linux, "
        f"Python {platform.python_version()}, PostgreSQL {postgres}. "
        f"Load average before the run: {os.getloadavg()[0]:.1f}.\n",
        flush=True,
    )
