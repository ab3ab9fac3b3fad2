"""A measurement beside the most that it should be."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from bench.report import duration, number, print_table, verdict

# Growth counts as linear while ten times the cases cost at most this much more for each case.
LINEAR = 1.5


class Line(NamedTuple):
    what: str
    figures: str
    value: float
    limit: float
    unit: str = "×"


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def ratio(what: str, seconds: float, against: float, limit: float) -> Line:
    return Line(what, f"{duration(seconds)} against {duration(against)}", seconds / against, limit)


def growth(what: str, cases: int, seconds: float, for_a_tenth: float) -> Line:
    line = ratio(f"{what}, each case at {cases:,} against {cases // 10:,}", seconds, for_a_tenth, LINEAR)
    return line._replace(value=line.value / 10)


def print_lines(title: str, lines: Iterable[Line]) -> None:
    rows = (
        [what, figures, f"{number(value)}{unit}", f"{limit:g}{unit}", verdict(value <= limit)]
        for what, figures, value, limit, unit in lines
    )
    print_table(title, ["Target", "Figures", "Measured", "At most", ""], rows, text_columns=2)
