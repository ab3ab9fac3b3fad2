"""What a chart or a table measures: the pass rate, or one grader's score."""

from dataclasses import dataclass

from ax_evals.records.runs import PASS_RATE
from ax_evals.server.core.operation import Payload


@dataclass(frozen=True)
class Metric:
    name: str
    is_pass_rate: bool

    @property
    def label(self) -> str:
        return "Pass rate" if self.is_pass_rate else self.name

    def of(self, summary: Payload | None, split: str) -> Payload | None:
        """The statistic in a run's summary, if that split has it."""
        entry = (summary or {}).get(split)
        statistic = entry and (entry["pass_rate"] if self.is_pass_rate else entry["graders"].get(self.name))
        return statistic if statistic and statistic["n"] else None

    def show(self, value: float | None) -> str:
        return "–" if value is None else f"{_points(value)}%" if self.is_pass_rate else number(value)

    def show_change(self, delta: float | None) -> str:
        if delta is None:
            return "–"
        size = _points(abs(delta)) if self.is_pass_rate else number(abs(delta))
        return ("+" if delta > 0 else "−" if delta < 0 else "") + size

    def show_interval(self, statistic: Payload) -> str:
        low, high = statistic["ci_low"], statistic["ci_high"]
        return "" if low is None else f"{self.show(low).removesuffix('%')} to {self.show(high)}"


def metrics_named(graders: list[str], *, with_pass_rate: bool = True) -> list[Metric]:
    """If a grader is called pass_rate, that name means the grader, as it does in the API."""
    first = [Metric(PASS_RATE, True)] if with_pass_rate and PASS_RATE not in graders else []
    return first + [Metric(name, False) for name in graders]


def metrics_of(summary: Payload | None) -> list[Metric]:
    overall = (summary or {}).get("all")
    return metrics_named(list(overall["graders"]), with_pass_rate=overall["pass_rate"]["n"] > 0) if overall else []


def chosen(metrics: list[Metric], name: str | None) -> Metric:
    if name:
        return next((metric for metric in metrics if metric.name == name), Metric(name, name == PASS_RATE))
    return metrics[0] if metrics else Metric(PASS_RATE, True)


def _points(rate: float) -> str:
    """One decimal, or as many as it takes to avoid rounding to 0% or 100%."""
    rounded = (f"{100 * rate:.{decimals}f}" for decimals in range(1, 6))
    return next((text for text in rounded if 0 < float(text) < 100), f"{100 * rate:.1f}")


def number(value: float) -> str:
    """About three significant digits, without hiding a small value as 0."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
