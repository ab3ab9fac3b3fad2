"""An Inspect AI sample's transcript, as events."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from ax_evals.formats.runs.logs import Json, instant, present

# Inspect's own bookkeeping, and scores, which become assertions.
_LEFT_OUT = {"sample_init", "span_begin", "span_end", "step", "state", "store", "score"}
_COMMON_FIELDS = {"event", "timestamp", "uuid", "span_id", "working_start", "events"}


def content_of(message: Json) -> Any:
    """Text where the message is only text, else its list of parts."""
    content = message.get("content", "")
    if isinstance(content, list) and all(part.get("type") == "text" for part in content):
        return "\n".join(part["text"] for part in content)
    return content


def transcript(sample: Json) -> list[Json]:
    logged = list(_flattened(sample.get("events") or ()))
    pool = (sample.get("events_data") or {}).get("messages", [])
    events: list[Json] = []
    if not any(event["event"] == "model" for event in logged):
        events.extend(_message(message, None) for message in sample.get("messages") or ())

    # Every model call repeats the conversation so far. Only what is new to it is kept.
    conversation: list[tuple[str, Any]] = []
    tool_calls = set()
    for event, grader in _with_scorers(logged):
        kind, at, known = event["event"], instant(event.get("timestamp")), len(events)
        if kind == "model":
            sent = event.get("input") or [m for start, end in event.get("input_refs") or () for m in pool[start:end]]
            turns = [(message["role"], content_of(message)) for message in sent]
            repeated = sum(
                1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(turns, conversation, strict=False))
            )
            events.extend(_message(m, at) for m in sent[repeated:] if m.get("tool_call_id") not in tool_calls)
            reply = reply_of(event.get("output") or {})
            conversation = [*turns, ("assistant", content_of(reply))]
            events.append(_event("model", event["model"], _model_data(event, reply), at))
        elif kind == "tool":
            tool_calls.add(event["id"])
            error = (event.get("error") or {}).get("message")
            data = present(id=event["id"], arguments=event["arguments"], result=event.get("result"), error=error)
            events.append(_event("tool_call", event["function"], data, at))
        elif kind == "error":
            error = event["error"]
            events.append(_event(kind, None, present(message=error["message"], traceback=error.get("traceback")), at))
        elif kind not in _LEFT_OUT:
            events.append(_event(kind, None, {k: v for k, v in event.items() if k not in _COMMON_FIELDS}, at))
        for added in events[known:] if grader else ():
            added["data"]["grader"] = grader
    return events


def _with_scorers(events: list[Json]) -> Iterator[tuple[Json, str | None]]:
    """Each event with the scorer that it happened in, if any. Newer logs mark those with spans, older with steps."""
    by_span: dict[str | None, str | None] = {}
    by_step = None
    for event in events:
        scorer = event.get("name") if event.get("type") == "scorer" else None
        if event["event"] == "span_begin" and "id" in event:
            by_span[event["id"]] = scorer or by_span.get(event.get("parent_id"))
        elif event["event"] == "step" and scorer:
            by_step = scorer if event.get("action") == "begin" else None
        yield event, by_span.get(event.get("span_id")) or by_step


def reply_of(output: Json) -> Json:
    reply: Json = output["choices"][0]["message"] if output.get("choices") else {}
    return reply


def _flattened(events: Iterable[Json]) -> Iterator[Json]:
    """Older logs nest the events of a tool or subtask inside it."""
    for event in events:
        yield event
        yield from _flattened(event.get("events") or ())


def _model_data(event: Json, reply: Json) -> Json:
    calls = [{"name": call["function"], "arguments": call["arguments"]} for call in reply.get("tool_calls") or ()]
    usage = (event.get("output") or {}).get("usage")
    return present(output=content_of(reply), tool_calls=calls or None, usage=usage, error=event.get("error"))


def _message(message: Json, at: str | None) -> Json:
    data = present(role=message["role"], content=content_of(message), tool_calls=message.get("tool_calls"))
    data |= present(tool_call_id=message.get("tool_call_id"))
    return _event("message", message["role"], data, at)


def _event(kind: str, name: str | None, data: Json, at: str | None) -> Json:
    return present(type=kind, name=name, data=data, timestamp=at)
