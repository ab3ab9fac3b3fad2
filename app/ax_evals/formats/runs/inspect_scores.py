"""An Inspect AI sample's scores, as scores, assertions and a verdict."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ax_evals.formats.runs.logs import Json, present
from ax_evals.records.runs import PASS_RATE

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


class Scorers:
    """What the log's header says about its scorers. `chosen` names those that decide passing, if the user did."""

    def __init__(self, header: Json, chosen: Sequence[str] = ()) -> None:
        self._chosen = chosen
        # The metrics of each (scorer, score name). A scorer that gives one value uses its own name for it.
        self.metrics: dict[tuple[str, str], set[str]] = {}
        self.names: dict[str, None] = {}  # The graders seen in samples so far, in order.
        self.decided_by: set[str] = set()
        self.own_figures: dict[str, tuple[str, float]] = {}
        for scorer in header["eval"].get("scorers") or ():
            declared = scorer.get("metrics") or []
            for group in declared if isinstance(declared, list) else [declared]:
                parts = {scorer["name"]: [group]} if isinstance(group.get("name"), str) else group
                for part, metrics in parts.items():
                    self.metrics.setdefault((scorer["name"], part), set()).update(map(_measure, metrics))
        for score in (header.get("results") or {}).get("scores") or ():
            self._note_results(score.get("scorer", score["name"]), score["name"], score.get("metrics") or {})

    def _note_results(self, scorer: str, part: str, metrics: Json) -> None:
        grader = scorer if part == scorer else f"{scorer}.{part}"
        measures = self.metrics.setdefault((scorer, part), set())
        for name, metric in metrics.items():
            measures.add(measure := _measure({"name": name} | metric))
            value = _number(metric.get("value"))
            # A grouped metric has a figure for each group, and `all` for the whole.
            if measure in ("accuracy", "mean") and name.rpartition("/")[2] in (measure, "all") and value is not None:
                figure = self.own_figures.setdefault(grader, (f"{measure} of {grader}", value))
                if grader in self._chosen if self._chosen else measure == "accuracy":
                    self.own_figures.setdefault(PASS_RATE, figure)

    def unknown(self) -> list[str]:
        return [name for name in self._chosen if name not in self.names]

    def verdicts(self, assertions: list[Json]) -> list[Json]:
        """The assertions that decide whether their sample passed."""
        judged = [each for each in assertions if "passed" in each and each["grader"] in (self._chosen or self.names)]
        self.decided_by.update(each["grader"] for each in judged)
        return judged

    def assertions(self, sample: Json) -> Iterator[Json]:
        for scorer, score in (sample.get("scores") or {}).items():
            value = score.get("value")
            if isinstance(value, dict):
                # An undeclared part may be named after the case's content, and grader names are never hidden.
                parts = {part: item for part, item in value.items() if (scorer, part) in self.metrics}
                for part, item in parts.items():
                    yield self._assertion(f"{scorer}.{part}", (scorer, part), item, score, sample)
                if len(parts) < len(value):
                    yield self._assertion(scorer, (scorer, scorer), value, score, sample)
            else:
                yield self._assertion(scorer, (scorer, scorer), value, score, sample)

    def _assertion(self, grader: str, part: tuple[str, str], value: Any, score: Json, sample: Json) -> Json:
        number = _number(value)
        self.names[grader] = None
        metrics = self.metrics.get(part, ())
        # A number says nothing of passing unless the task takes its accuracy. Nor does a yes or no that is only
        # averaged: `refused` is best when it is false.
        is_grade = isinstance(value, str) and value in _GRADES
        is_verdict = (
            grader in self._chosen or "accuracy" in metrics or is_grade or (not metrics and _grade(value) is not None)
        )
        return present(
            grader=grader,
            passed=number >= 1 if is_verdict and number is not None else None,
            score=number,
            message=score.get("explanation"),
            expected=sample.get("target") or None,
            actual=value if number is None else score.get("answer"),
        )


def _measure(metric: Json) -> str:
    """A metric's name without its package. For `grouped(accuracy(), ...)`, it is that of the metric inside."""
    inner = (metric.get("options") or metric.get("params") or {}).get("metric")
    name: str = inner["name"] if isinstance(inner, dict) and "name" in inner else metric["name"]
    return name.rpartition("/")[2]


def _grade(value: Any) -> float | None:
    if isinstance(value, str):
        return _GRADES.get(value, _WORDS.get(value.lower()))
    return float(value) if isinstance(value, bool) else None


def _number(value: Any) -> float | None:
    if (grade := _grade(value)) is not None:
        return grade
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None  # NaN is Inspect's mark for "unscored".
