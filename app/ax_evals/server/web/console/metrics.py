"""What a chart or a table measures: the pass rate, or one grader's score."""

from collections.abc import Iterable
from dataclasses import dataclass

from ax_evals.records.runs import PASS_RATE
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.formats import number, percent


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
        return percent(value) if self.is_pass_rate else number(value)

    def show_change(self, delta: float | None) -> str:
        if delta is None:
            return "–"
        size = percent(abs(delta)).removesuffix("%") if self.is_pass_rate else number(abs(delta))
        return ("+" if delta > 0 else "−" if delta < 0 else "") + size

    def show_interval(self, statistic: Payload) -> str:
        low, high = statistic["ci_low"], statistic["ci_high"]
        return "" if low is None else f"{self.show(low).removesuffix('%')} to {self.show(high)}"


def metrics_named(graders: list[str], *, with_pass_rate: bool = True) -> list[Metric]:
    """If a grader is called pass_rate, that name means the grader, as it does in the API."""
    first = [Metric(PASS_RATE, True)] if with_pass_rate and PASS_RATE not in graders else []
    return first + [Metric(name, False) for name in graders]


def metrics_of(*summaries: Payload | None, graders: Iterable[str] = ()) -> list[Metric]:
    """Those that any of the runs has, and some further graders."""
    totals = [summary["all"] for summary in summaries if summary and "all" in summary]
    names = dict.fromkeys([*(name for total in totals for name in total["graders"]), *graders])
    return metrics_named(list(names), with_pass_rate=any(total["pass_rate"]["n"] for total in totals))


def chosen(metrics: list[Metric], name: str | None) -> Metric:
    if name:
        return next((metric for metric in metrics if metric.name == name), Metric(name, name == PASS_RATE))
    return metrics[0] if metrics else Metric(PASS_RATE, True)
