"""Inspect AI logs: one run, whose epochs are its trials."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from ax_evals.formats.keys import quotes_content
from ax_evals.formats.runs.inspect_events import content_of, reply_of, transcript
from ax_evals.formats.runs.inspect_scores import Scorers
from ax_evals.formats.runs.logs import Json, LoggedCase, LoggedRun, Sample, instant, present, shaped_as
from ax_evals.formats.unpack import check_unpacked_size

KIND = "an Inspect AI log"

# Inspect writes NaN and Infinity, which JSON lacks. They are kept as text.
parse = partial(json.loads, parse_constant=str)

_STATUSES = {"success": "completed", "cancelled": "cancelled"}
_ATTACHMENT = "attachment://"


def is_inspect_log(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("eval"), dict) and "task" in document["eval"]


def read_inspect(source: str, header: Json, logged_samples: Callable[[], Iterable[Json]]) -> LoggedRun:
    def samples() -> Iterator[Sample]:
        for number, logged in enumerate(logged_samples(), 1):
            with shaped_as(KIND, f"{source}: sample {number}"):
                sample = _with_attachments(logged, source)
                converted = _case(sample, number), _result(sample, scorers)
            yield converted

    with shaped_as(KIND, source):
        spec, stats, scorers = header["eval"], header.get("stats") or {}, Scorers(header)
        notes = []
        if header.get("status", "started") == "started":
            notes.append("Inspect had not finished this log, so the run is marked failed.")
        if set((spec.get("config") or {}).get("epochs_reducer") or ()) - {"mean"}:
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
    assertions = list(scorers.assertions(sample))
    verdicts = [assertion["passed"] for assertion in assertions if "passed" in assertion]
    error = (sample.get("error") or {}).get("message")
    if sample.get("error"):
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
        events=transcript(sample),
    )
