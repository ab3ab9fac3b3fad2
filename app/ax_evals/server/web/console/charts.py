"""The geometry of charts, in percent of the drawing, so that a template can draw them at any width."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil, floor, inf, log10
from typing import NamedTuple

from ax_evals.server.core.operation import Payload

_LABELLED_CHANGES = 6
_NEGLIGIBLE = 1e-300  # A fifth of a smaller span might round to zero.
_WIDE_SPREAD, _TOO_WIDE_SPREAD = 20, 1e9
_PLOTTED = ("mean", "ci_low", "ci_high")


@dataclass(frozen=True)
class Scale:
    """An axis that covers some values and ends on round numbers."""

    ticks: list[float]

    @classmethod
    def covering(cls, values: Iterable[float | None]) -> "Scale":
        known = [value for value in values if value is not None] or [0.0]
        low, high = min(known), max(known)
        if high - low <= 1e-9 * max(abs(low), abs(high), 1e-9):
            low, high = (0.0, 1.0) if -_NEGLIGIBLE <= low <= 1 else (low - abs(low) / 2, high + abs(high) / 2)
        unit = 10.0 ** floor(log10((high - low) / 5))
        step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 6)
        return cls([index * step for index in range(floor(low / step + 1e-9), ceil(high / step - 1e-9) + 1)])

    def across(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def down(self, value: float) -> float:
        return round(100 - self.across(value), 2)


class Dot(NamedTuple):
    x: float
    y: float
    low: float
    high: float


def _dot(x: float, point: Payload, scale: Scale) -> Dot:
    return Dot(x, *(scale.down(point["mean"] if point[name] is None else point[name]) for name in _PLOTTED))


@dataclass(frozen=True)
class Stretch:
    """Consecutive points that were scored on the same cases. A line never joins two stretches."""

    dots: list[Dot]

    @property
    def line(self) -> str:
        return " ".join(f"{dot.x},{dot.y}" for dot in self.dots)

    @property
    def band(self) -> str:
        edge = [(dot.x, dot.high) for dot in self.dots] + [(dot.x, dot.low) for dot in reversed(self.dots)]
        return " ".join(f"{x},{y}" for x, y in edge)


class Column(NamedTuple):
    x: float
    run: Payload
    by_split: dict[str, Payload]


class Change(NamedTuple):
    x: float
    label: str


class TrendChart:
    """Runs at equal steps, oldest first. Points come as eval_trend gives them, newest first."""

    def __init__(self, runs: list[Payload], points_by_split: dict[str, list[Payload]]) -> None:
        self.step = 100 / len(runs)
        columns = {
            run["run_id"]: Column(round((index + 0.5) * self.step, 2), run, {})
            for index, run in enumerate(reversed(runs))
        }
        for split, points in points_by_split.items():
            for point in points:
                if point["run_id"] in columns and point["mean"] is not None:
                    columns[point["run_id"]].by_split[split] = point
        self.columns = list(columns.values())
        # A sparkline's scale also covers the intervals, so that noise does not look like a trend.
        self.scale = Scale.covering(
            point[name] for column in self.columns for point in column.by_split.values() for name in _PLOTTED
        )
        self.series = {split: found for split in points_by_split if (found := self._stretches(split))}

    def _stretches(self, split: str) -> list[Stretch]:
        points = [(column.x, column.by_split[split]) for column in self.columns if split in column.by_split]
        return [
            Stretch([_dot(x, point, self.scale) for x, point in alike])
            for _, alike in groupby(points, lambda placed: placed[1]["cases_hash"])
        ]

    @property
    def changes(self) -> list[Change]:
        """Where the cases changed, with the new version's number if that is why and there is room."""
        pairs = [(old, new) for old, new in pairwise(self.columns) if old.run["cases_hash"] != new.run["cases_hash"]]
        changes = []
        for old, new in pairs:
            labelled = old.run["version"] != new.run["version"] and len(pairs) <= _LABELLED_CHANGES
            changes.append(Change(round((old.x + new.x) / 2, 2), f"v{new.run['version']}" if labelled else ""))
        return changes


def ran_together(points: list[Payload]) -> bool:
    """Whether the latest run is one of several from the same moment, as the models of one promptfoo file are."""
    return len(points) > 1 and points[0]["finished_at"] == points[1]["finished_at"]


@dataclass(frozen=True)
class PriceScale(Scale):
    """Each step is ten times the last, for prices that differ too much to share an even axis."""

    @classmethod
    def spanning(cls, prices: list[float]) -> Scale:
        low, high = min(prices), max(prices)
        if low < _NEGLIGIBLE or not _WIDE_SPREAD <= high / low < _TOO_WIDE_SPREAD:
            return Scale.covering([0, high])
        return cls([10.0**power for power in range(floor(log10(low)), ceil(log10(high)) + 1)])

    def across(self, value: float) -> float:
        return round(100 * log10(value / self.ticks[0]) / log10(self.ticks[-1] / self.ticks[0]), 2)


class Contender(NamedTuple):
    dot: Dot
    row: Payload
    price: float
    best_buy: bool  # No other run is as cheap and scores better, or is cheaper and scores as well.


class TradeOffChart:
    """Runs' scores against a price, such as cost or latency. Rows come as eval_leaderboard gives them."""

    def __init__(self, rows: list[Payload], price: str) -> None:
        priced = sorted((row for row in rows if row[price] is not None), key=lambda row: (row[price], row["rank"]))
        self.prices = PriceScale.spanning([row[price] for row in priced])
        self.scale = Scale.covering(row[name] for row in priced for name in _PLOTTED)
        self.contenders: list[Contender] = []
        best_rank = inf
        for row in priced:
            dot = _dot(self.prices.across(row[price]), row, self.scale)
            self.contenders.append(Contender(dot, row, row[price], row["rank"] < best_rank))
            best_rank = min(best_rank, row["rank"])
        self.best_buys = [contender for contender in self.contenders if contender.best_buy]

    @property
    def frontier(self) -> str:
        """Steps, since paying more buys nothing until the next run's price is reached."""
        dots = [contender.dot for contender in self.best_buys]
        steps = (f"{new.x},{old.y} {new.x},{new.y}" for old, new in pairwise(dots))
        return " ".join([f"{dots[0].x},{dots[0].y}", *steps])
