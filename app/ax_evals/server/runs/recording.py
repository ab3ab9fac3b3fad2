"""Recording the results of a running run."""

from functools import partial
from hashlib import sha256
from typing import Annotated, Any, NamedTuple

from pydantic import Field, SkipValidation

from ax_evals.errors import AlreadyExists, InvalidArgument
from ax_evals.hashing import canon
from ax_evals.records.envelopes import Record
from ax_evals.records.runs import RecordCounts
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnRun, validate
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.json_values import check_size, decode, encode
from ax_evals.server.core.operation import operation
from ax_evals.server.core.pacing import paced, worked_on
from ax_evals.server.runs.lifecycle import already_finished
from ax_evals.server.runs.reported import NewResult
from ax_evals.server.settings import Settings

_SMALLEST_ITEM_BYTES = 50  # Of an assertion or an event, as stored.


class ResultsRecord(OnRun):
    # Validated one at a time, so that a full request neither stalls the server nor is held as models all at once.
    results: Annotated[list[SkipValidation[NewResult]], Field(min_length=1, max_length=1000)]


class StoredResult(NamedTuple):
    case_key: str
    trial: int
    split: str
    status: str
    latency_ms: float | None
    cost_usd: float | None
    digest: bytes
    scores: str
    failed_graders: str
    tokens: str
    output: str
    error: str
    assertions: str
    events: str


@operation(Scope.RUNS, effect="adds", idempotent=True, tool=False)
async def eval_results_record(call: Call, args: ResultsRecord) -> Record[RecordCounts]:
    """Records up to 1,000 results of a running run, all or nothing. Resending a result is harmless; other content
    for a recorded case and trial is AlreadyExists. A test result needs the scope heldout:reveal, but no reveal."""
    results = [
        await worked_on(result, partial(_prepare, result, index, call.settings))
        async for index, result in paced(enumerate(args.results))
    ]
    run = await call.row("run_lock")
    if run is None:
        raise already_finished((await call.one("run_get"))["status"])
    version = {name: run[name] for name in ("dataset_id", "version", "has_snapshot")}
    keys, trials = [result.case_key for result in results], [result.trial for result in results]
    stored = await call.rows(
        "results_stored", case_key=keys, trial=trials, digest=[result.digest for result in results], **version
    )
    new = _unrecorded(results, stored, run)
    if new:
        await _note_graders(call, run["graders"], new)
        await call.execute(
            "results_insert", **version, **dict(zip(StoredResult._fields, zip(*new, strict=True), strict=True))
        )
    return {"record": {"recorded": len(new), "unchanged": len(results) - len(new)}}


def _prepare(given: Any, index: int, settings: Settings) -> StoredResult:
    where = f"results[{index}]"
    lists = [given.get("assertions"), given.get("events")] if isinstance(given, dict) else []
    items = sum(len(each) for each in lists if isinstance(each, list))
    check_size(items * _SMALLEST_ITEM_BYTES, f"{where}: the result", "max_result_bytes", settings)
    result = validate(NewResult, given, settings, path=where)
    scores = {grader: score for grader, score in result.scores.items() if score is not None}
    assertions, events = [vars(item) for item in result.assertions], [vars(item) for item in result.events]
    content = [result.tokens, result.output, result.error, assertions, events]
    whole = canon([result.status, result.latency_ms, result.cost_usd, scores, *content])
    check_size(len(whole), f"{where}: the result", "max_result_bytes", settings)
    return StoredResult(
        result.case_key,
        result.trial,
        result.split or "test",
        result.status,
        result.latency_ms,
        result.cost_usd,
        sha256(whole).digest(),
        *[encode(part).decode() for part in (scores, _failed_graders(result), *content)],
    )


def _failed_graders(result: NewResult) -> list[str]:
    judged = {assertion.grader for assertion in result.assertions if assertion.passed is not None}
    failed = {assertion.grader for assertion in result.assertions if assertion.passed is False}
    return sorted(failed | {grader for grader, score in result.scores.items() if score == 0 and grader not in judged})


def _unrecorded(results: list[StoredResult], stored: list[Row], run: Row) -> list[StoredResult]:
    digests: dict[tuple[str, int], bytes] = {}
    splits: dict[str, str] = {}
    new = []
    for index, (result, known) in enumerate(zip(results, stored, strict=True)):
        key, where = result.case_key, f"results[{index}]"
        if run["has_snapshot"] and known["split"] is None:
            raise InvalidArgument(
                f"{where}.case_key: {key!r} is not in version {run['version']}. Nothing was recorded."
            )
        if not run["has_snapshot"] and splits.setdefault(key, known["split"] or result.split) != result.split:
            raise InvalidArgument(f"{where}.split: case {key!r} has another split in this run. Nothing was recorded.")
        resent = known["resent"]
        if resent is None and (key, result.trial) in digests:
            resent = digests[key, result.trial] == result.digest
        if resent is None:
            digests[key, result.trial] = result.digest
            new.append(result)
        elif not resent:
            raise AlreadyExists(
                f"{where}: case {key!r}, trial {result.trial}, already has another result. Nothing was recorded. "
                "Give a further attempt the next trial number."
            )
    return new


async def _note_graders(call: Call, known: list[str], results: list[StoredResult]) -> None:
    graders = {*known, *(name for result in results for name in decode(result.scores))}
    if len(graders) > call.settings.max_graders:
        raise InvalidArgument(
            f"scores: the run would have more than the limit of {call.settings.max_graders} graders (AX_MAX_GRADERS)."
        )
    if len(graders) > len(known):
        await call.execute("run_set_graders", graders=sorted(graders))
