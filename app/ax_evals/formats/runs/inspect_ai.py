"""Inspect AI logs: one run, whose epochs are its trials."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ax_evals.errors import InvalidArgument
from ax_evals.formats.keys import quotes_content
from ax_evals.formats.runs.inspect_events import content_of, reply_of, transcript
from ax_evals.formats.runs.inspect_scores import Scorers
from ax_evals.formats.runs.logs import Json, LoggedCase, LoggedRun, LogOptions, Sample, instant, present, shaped_as
from ax_evals.formats.unpack import check_unpacked_size
from ax_evals.records.runs import PASS_RATE

KIND = "an Inspect AI log"

# Inspect writes NaN and Infinity, which JSON lacks. They are kept as text.
DECODER = json.JSONDecoder(parse_constant=str)

_STATUSES = {"success": "completed", "cancelled": "cancelled"}
_ATTACHMENT = "attachment://"


def is_inspect_log(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("eval"), dict) and "task" in document["eval"]


def read_inspect(
    source: str, header: Json, logged_samples: Callable[[], Iterable[Json]], options: LogOptions
) -> LoggedRun:
    seen: Counter[str] = Counter()

    def samples() -> Iterator[Sample]:
        seen.clear()
        for number, logged in enumerate(logged_samples(), 1):
            with shaped_as(KIND, f"{source}: sample {number}"):
                sample = _with_attachments(logged, source)
                case, result = _case(sample, number), _result(sample, scorers)
            seen[result["status"]] += 1
            seen["partial"] += any(0 < each["score"] < 1 for each in scorers.verdicts(result["assertions"]))
            yield case, result
        if unknown := scorers.unknown():
            raise InvalidArgument(
                f"{source} has no scorer {unknown[0]!r}. It has: {', '.join(scorers.names) or 'none'}."
            )
        if seen["skipped"]:
            notes.append(f"Samples that were invalidated, and count as skipped: {seen['skipped']:,}.")
        if seen["completed"] and scorers.names and not (seen["passed"] or seen["failed"]):
            notes.append(f"No scorer says whether a sample passed. Choose with --scorer: {', '.join(scorers.names)}.")

    def reasons_to_differ(grader: str) -> list[str]:
        is_rate, deciding = grader == PASS_RATE, len(scorers.decided_by)
        reasons = {
            f"samples with an error ({seen['error']:,}) count as failures here": is_rate and seen["error"],
            f"invalidated samples ({seen['skipped']:,}) are left out here": seen["skipped"],
            f"samples with partial credit ({seen['partial']:,}) do not pass": is_rate and seen["partial"],
            f"a sample must pass all {deciding} scorers, unless --scorer names one": is_rate and deciding > 1,
            f"samples with no verdict ({seen['completed']:,}) are left out here": is_rate and seen["completed"],
            "epochs are averaged here, and the task reduced them another way": other_reducer,
        }
        return [reason for reason, holds in reasons.items() if holds]

    with shaped_as(KIND, source):
        spec, stats, scorers = header["eval"], header.get("stats") or {}, Scorers(header, options.scorers)
        notes: list[str] = []
        if header.get("status", "started") == "started":
            notes.append("Inspect had not finished this log, so the run is marked failed.")
        if other_reducer := bool(set((spec.get("config") or {}).get("epochs_reducer") or ()) - {"mean"}):
            notes.append("A case's trials are averaged here, which is not the epoch reducer that the task used.")
        # Task arguments, the plan and the log's own metadata can all hold answers, so none is copied.
        metadata = present(
            harness="inspect",
            harness_version=(spec.get("packages") or {}).get("inspect_ai"),
            task=spec["task"],
            model=spec["model"],
            commit=(spec.get("revision") or {}).get("commit"),
        )
        return LoggedRun(
            label=f"{spec['task']}-{spec['model']}",
            metadata=metadata,
            samples=samples,
            status=_STATUSES.get(header.get("status", ""), "failed"),
            started_at=instant(stats.get("started_at") or spec.get("created")),
            finished_at=instant(stats.get("completed_at")),
            notes=notes,
            own_figures=scorers.own_figures,
            reasons_to_differ=reasons_to_differ,
        )


def _with_attachments(sample: Json, source: str) -> Json:
    attachments = sample.get("attachments")
    if not attachments:
        return sample
    attached: dict[str, str] = {_ATTACHMENT + name: text for name, text in attachments.items()}
    size = 0

    def resolved(value: Any) -> Any:
        nonlocal size
        if isinstance(value, str) and value in attached:
            size += len(attached[value])
            return attached[value]
        if isinstance(value, dict):
            return {name: resolved(item) for name, item in value.items()}
        return [resolved(item) for item in value] if isinstance(value, list) else value

    whole: Json = resolved(sample)
    check_unpacked_size(size, source)
    return whole


def _case(sample: Json, number: int) -> LoggedCase:
    given, target, key = sample["input"], sample.get("target") or None, str(sample["id"])
    if isinstance(given, str):
        texts = [given]
        forms: list[Any] = [given, [{"role": "user", "content": given}]]
    else:
        chat = [{"role": message["role"], "content": content_of(message)} for message in given]
        texts = [message["content"] for message in chat if isinstance(message["content"], str)]
        forms = [chat, chat[0]["content"]] if len(chat) == 1 else [chat]
    # Solvers write to a sample's metadata. What the dataset gave it is in the first event.
    first = next((event["sample"] for event in sample.get("events") or () if event["event"] == "sample_init"), sample)
    is_content = quotes_content(key, texts, target, even_one_word=True)
    return LoggedCase(
        identity=key,
        label=f"sample number {number}" if is_content else f"sample {key}",
        key=None if is_content else key,
        aliases=[key],
        input=forms[0],
        input_forms=forms,
        expected=target,
        metadata=(first.get("metadata") or {}) | present(choices=first.get("choices")),
    )


def _result(sample: Json, scorers: Scorers) -> Json:
    invalidation = sample.get("invalidation")
    assertions = [] if invalidation else list(scorers.assertions(sample))
    verdicts = [assertion["passed"] for assertion in scorers.verdicts(assertions)]
    error = (sample.get("error") or {}).get("message")
    if invalidation:
        status = "skipped"
    elif sample.get("error"):
        status = "error"
    elif verdicts:
        status = "passed" if all(verdicts) else "failed"
    else:
        status = "completed"

    usages = list((sample.get("model_usage") or {}).values())
    tokens = {kind: sum(usage.get(f"{kind}_tokens", 0) for usage in usages) for kind in ("input", "output", "total")}
    costs = [usage["total_cost"] for usage in usages if usage.get("total_cost") is not None]
    reply, seconds = reply_of(sample.get("output") or {}), sample.get("total_time")
    return present(
        trial=int(sample.get("epoch", 1)),
        status=status,
        scores={assertion["grader"]: assertion["score"] for assertion in assertions if "score" in assertion},
        output=content_of(reply) if reply else (sample.get("output") or {}).get("completion") or None,
        error=error,
        latency_ms=None if seconds is None else round(seconds * 1000, 3),
        cost_usd=sum(costs) if costs else None,
        tokens=tokens if usages else None,
        assertions=assertions,
        events=transcript(sample) + ([{"type": "invalidation", "data": invalidation}] if invalidation else []),
    )
