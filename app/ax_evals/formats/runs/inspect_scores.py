"""An Inspect AI sample's scores, as scores, assertions and a verdict."""

import math
from collections.abc import Iterator
from typing import Any

from ax_evals.formats.runs.logs import Json, present

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


class Scorers:
    """What the log's header says about its scorers."""

    def __init__(self, header: Json) -> None:
        # The metrics of each (scorer, score name). A scorer that gives one value uses its own name for it.
        self.metrics: dict[tuple[str, str], set[str]] = {}
        for scorer in header["eval"].get("scorers") or ():
            declared = scorer.get("metrics") or []
            for group in declared if isinstance(declared, list) else [declared]:
                parts = {scorer["name"]: [group]} if isinstance(group.get("name"), str) else group
                for part, metrics in parts.items():
                    self._declare(scorer["name"], part, [metric["name"] for metric in metrics])
        for score in (header.get("results") or {}).get("scores") or ():
            self._declare(score.get("scorer", score["name"]), score["name"], list(score.get("metrics") or ()))

    def _declare(self, scorer: str, part: str, metrics: list[str]) -> None:
        self.metrics.setdefault((scorer, part), set()).update(name.rpartition("/")[2] for name in metrics)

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
        # A plain number, such as an F1 score, says nothing of passing unless the task takes its accuracy.
        is_verdict = _grade(value) is not None or "accuracy" in self.metrics.get(part, ())
        return present(
            grader=grader,
            passed=number >= 1 if is_verdict and number is not None else None,
            score=number,
            message=score.get("explanation"),
            expected=sample.get("target") or None,
            actual=value if number is None else score.get("answer"),
        )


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
