"""Grading what a task did with one case, and making a result of it."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ax_evals.runner.outcome import Callee, Outcome, as_json
from ax_evals.runner.verdicts import Verdict

Result = dict[str, Any]

# By these two, a later regrading tells what graders added to a result from what the task did.
GRADER_EVENT = "grader"
GRADER_ERROR = "The grader "

_decode_verdict = msgspec.json.Decoder(Verdict).decode
_decode = msgspec.json.Decoder().decode


class Case(msgspec.Struct, frozen=True, gc=False):
    """A case whose content is JSON text."""

    case_key: str
    split: str
    input: msgspec.Raw
    expected: msgspec.Raw
    metadata: msgspec.Raw

    @classmethod
    def of(cls, case_key: str, split: str, input: Any, expected: Any, metadata: Any) -> "Case":
        return cls(case_key, split, as_json(input), as_json(expected), as_json(metadata or {}))


def score(case: Case, trial: int, task: Callee, graders: Mapping[str, Callee]) -> Result:
    return grade(case, trial, task({"input": case.input}, case.split == "test"), graders)


def grade(case: Case, trial: int, done: Outcome, graders: Mapping[str, Callee]) -> Result:
    scores, assertions, events, error = {}, [], list(done.events), done.error
    arguments = {"input": case.input, "expected": case.expected, "output": done.value, "metadata": case.metadata}
    arguments["events"] = as_json(done.events)
    verdicts: set[bool | None] = set()
    for name, grader in graders.items() if done.error is None else ():
        outcome = grader(arguments, case.split == "test")
        events += ({"type": GRADER_EVENT, "name": name, "data": {e["type"]: e["data"]}} for e in outcome.events)
        if outcome.error is not None:
            error = error or f"{GRADER_ERROR}{name} failed: {outcome.error}"
            continue
        verdict = _decode_verdict(outcome.value)
        verdicts.add(verdict.passed)
        if verdict.score is not None:
            scores[name] = verdict.score
        if verdict.passed is not None or verdict.message is not None:
            assertions.append({"grader": name, **msgspec.to_builtins(verdict)})
    status = "error" if error is not None else _status(verdicts)
    optional = {
        "error": error,
        "latency_ms": done.latency_ms,
        "cost_usd": done.cost_usd,
        "tokens": done.tokens,
        "scores": scores or None,
        "assertions": assertions or None,
        "events": events or None,
    }
    result = {"case_key": case.case_key, "trial": trial, "status": status, "output": _decode(done.value)}
    return result | {name: value for name, value in optional.items() if value is not None}


def _status(verdicts: set[bool | None]) -> str:
    """Every grader's bool must be true to pass. With no bool at all, the result has scores and no verdict."""
    if False in verdicts:
        return "failed"
    return "passed" if True in verdicts else "completed"
