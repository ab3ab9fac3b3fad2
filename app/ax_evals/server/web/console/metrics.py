"""What a chart or a table measures: a grader's score, or something that every run has, such as the pass rate."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ax_evals.records.runs import PASS_RATE
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.formats import dollars, duration, number, percent

_BUILT_IN: dict[str, tuple[str, Callable[[float | None], str]]] = {
    PASS_RATE: ("Pass rate", percent),
    "error_rate": ("Error rate", percent),
    "latency_ms": ("Latency", duration),
    "cost_usd": ("Cost per case", dollars),
}


@dataclass(frozen=True)
class Metric:
    name: str
    built_in: bool

    @classmethod
    def measured(cls, figures: Payload) -> "Metric":
        """The one that a comparison, a leaderboard or a list of tags says it used."""
        return cls(figures["metric"], figures["direction"] == "built_in")

    @property
    def label(self) -> str:
        return _BUILT_IN[self.name][0] if self.built_in else self.name

    @property
    def is_pass_rate(self) -> bool:
        return self.built_in and self.name == PASS_RATE

    @property
    def is_rate(self) -> bool:
        return self.built_in and _BUILT_IN[self.name][1] is percent

    def of(self, summary: Payload | None, split: str) -> Payload | None:
        """The statistic in a run's summary, if that split has it."""
        entry = (summary or {}).get(split)
        statistic = entry and (entry["pass_rate"] if self.is_pass_rate else entry["graders"].get(self.name))
        return statistic if statistic and statistic["n"] else None

    def show(self, value: float | None) -> str:
        if value is not None and value < 0:
            return "−" + self.show(-value)
        return _BUILT_IN[self.name][1](value) if self.built_in else number(value)

    def show_change(self, delta: float | None) -> str:
        """A change in a rate is in percentage points."""
        return ("+" if delta and delta > 0 else "") + self.show(delta).removesuffix("%")

    def show_interval(self, statistic: Payload) -> str:
        low, high = statistic["ci_low"], statistic["ci_high"]
        return "" if low is None else f"{self.show(low).removesuffix('%')} to {self.show(high)}"

    def show_tick(self, tick: float) -> str:
        return f"{100 * tick:g}%" if self.is_rate else self.show(tick) if self.built_in else f"{tick:g}"


def metrics_named(graders: Iterable[str], *, with_pass_rate: bool = True) -> list[Metric]:
    """If a grader is called pass_rate, that name means the grader, as it does in the API."""
    names = dict.fromkeys(graders)
    first = [Metric(PASS_RATE, True)] if with_pass_rate and PASS_RATE not in names else []
    return first + [Metric(name, False) for name in names]


def metrics_of(*summaries: Payload | None, graders: Iterable[str] = ()) -> list[Metric]:
    """Those that any of the runs has, and some further graders."""
    totals = [summary["all"] for summary in summaries if summary and "all" in summary]
    names = [*(name for total in totals for name in total["graders"]), *graders]
    return metrics_named(names, with_pass_rate=any(total["pass_rate"]["n"] for total in totals))


def chosen(metrics: list[Metric], name: str | None) -> Metric:
    if name:
        return next((metric for metric in metrics if metric.name == name), Metric(name, name == PASS_RATE))
    return metrics[0] if metrics else Metric(PASS_RATE, True)
