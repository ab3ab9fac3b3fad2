"""Reads the turns in one event: a shape of our own, or a message as OpenAI's and Anthropic's APIs write it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from ax_evals.server.core.json_values import decode
from ax_evals.server.core.operation import Payload

Kind = Literal["message", "reasoning", "tool_call", "tool_result", "other"]

_CALL_TYPES = ("tool_call", "function_call", "custom_tool_call", "tool_use", "server_tool_use")
_RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output")
_TEXT_TYPES = ("text", "input_text", "output_text", "summary_text", "refusal")
_ID_FIELDS = ("call_id", "tool_call_id", "tool_use_id", "id")
# Indenting adds a line's depth to every line, so deeper JSON stays as the text that it came as.
_DEEPEST_INDENTED = 16


@dataclass(eq=False)
class Turn:
    kind: Kind
    name: str  # The speaker, the tool, or what an unknown event calls itself.
    said: Any
    # Every other field, so that nothing recorded is left off the page.
    rest: dict[str, Any] = field(default_factory=dict)
    id: str | None = None
    timestamp: str | None = None
    grader: str | None = None
    in_message: bool = False  # A call that was part of a message, not an event of its own.
    number: int | None = None  # A call's place among the calls, which its result shares.
    answer: "Turn | None" = None

    @property
    def failed(self) -> bool:
        return bool(self.rest.get("error") or self.rest.get("is_error"))


def turns_of(event: Payload) -> list[Turn]:
    kind, name, data, grader = event["type"], event.get("name") or "", event.get("data"), None
    if isinstance(data, dict) and isinstance(data.get("grader"), str):
        data = dict(data)
        grader = data.pop("grader")
    found = list(_read(kind, name, data)) or [Turn("other", f"{kind} · {name}" if name else kind, data)]
    for turn in found:
        turn.timestamp, turn.grader = event.get("timestamp"), grader
    return found


def _read(kind: str, name: str, data: Any) -> Iterator[Turn]:
    """Yields nothing for a shape that it does not know."""
    fields = dict(data) if isinstance(data, dict) else {}
    if kind in _CALL_TYPES:
        yield from _call(name, fields if fields.keys() & {"arguments", "input", "function"} else {"arguments": data})
    elif kind in _RESULT_TYPES:
        yield _result(name, fields if fields.keys() & {"result", "output", "content", "error"} else {"result": data})
    elif "role" in fields or fields.get("type") in (*_CALL_TYPES, *_RESULT_TYPES, "reasoning"):
        yield from _item(name, fields)
    elif kind in ("message", "model") and fields.keys() & {"content", "output"}:
        yield from _message(name or kind, fields)
    elif fields.get("object") == "response" and isinstance(fields.get("output"), list):
        yield from _message(name or "assistant", fields)
    elif _is_list_of("message", fields.get("choices")):
        yield from _with_rest([turn for each in fields.pop("choices") for turn in _choice(name, each)], fields)
    elif _is_list_of("role", fields.get("messages"), "type"):
        yield from _with_rest([turn for each in fields.pop("messages") for turn in _item("", each)], fields)
    elif _is_list_of("role", data, "type") and any("role" in each for each in data):
        yield from (turn for each in data for turn in _item("", each))
    elif kind == "message" and isinstance(data, str):
        yield Turn("message", name or kind, data)


def _is_list_of(key: str, value: Any, other_key: str | None = None) -> bool:
    if not (isinstance(value, list) and value):
        return False
    return all(isinstance(each, dict) and (key in each or other_key in each) for each in value)


def _choice(name: str, choice: Payload) -> list[Turn]:
    rest = dict(choice)
    return _with_rest(list(_item(name, rest.pop("message"))), rest)


def _with_rest(turns: list[Turn], rest: Payload) -> list[Turn]:
    """Puts the fields that surround some turns on the first of them, beside any of the same name."""
    for key, value in _filled(rest).items():
        turns[0].rest[f"outer {key}" if key in turns[0].rest else key] = value
    return turns


def _item(speaker: str, item: Any) -> Iterator[Turn]:
    """A message, or a part of one. It yields at least one turn."""
    if not isinstance(item, dict):
        yield Turn("message", speaker, item)
        return
    fields = dict(item)
    kind, role = fields.get("type"), fields.get("role")
    if kind in _CALL_TYPES:
        yield from _call("", fields, in_message=True)
    elif kind in _RESULT_TYPES or role in ("tool", "function"):
        fields.pop("role", None)
        yield _result("" if speaker == role or role is None else speaker, fields)
    elif role is not None:
        speaker = speaker or str(role)
        if role == speaker:
            del fields["role"]
        yield from _message(speaker, fields)
    elif kind in _TEXT_TYPES and fields.keys() & {"text", "refusal"}:
        yield Turn("message", speaker, _take(fields, "text", "refusal"), _filled(fields))
    elif kind in ("thinking", "reasoning"):
        thought = _text(_take(fields, "thinking", "reasoning", "summary"))
        yield Turn("reasoning", "reasoning", thought, _filled(fields))
    else:
        yield Turn("other", str(kind or speaker), item)


def _message(speaker: str, fields: Payload) -> Iterator[Turn]:
    content = _take(fields, "content", "output")
    if _is_list_of("type", content, "role"):
        turns = [turn for part in content for turn in _item("" if "role" in part else speaker, part)]
    else:
        turns = [] if content in (None, "", []) else [Turn("message", speaker, content)]
    if isinstance(fields.get("function_call"), dict):
        turns += _call("", dict(fields.pop("function_call")), in_message=True)
    if _is_list_of("function", fields.get("tool_calls"), "name"):
        turns += [turn for each in fields.pop("tool_calls") for turn in _call("", dict(each), in_message=True)]
    yield from _with_rest(turns or [Turn("message", speaker, content)], fields)


def _call(name: str, fields: Payload, *, in_message: bool = False) -> Iterator[Turn]:
    function = fields.get("function")
    if isinstance(function, dict) and not function.keys() & fields.keys():
        fields |= fields.pop("function")
    name, call_id = _tool_name(name, fields), _call_id(fields)
    arguments = _indented(_take(fields, "arguments", "input"))
    outcome: Payload = {key: fields.pop(key) for key in ("result", "error") if key in fields}
    call = Turn("tool_call", name, arguments, _filled(fields), call_id, in_message=in_message)
    yield call
    if "result" in outcome or outcome.get("error"):
        call.answer = _result(name, outcome)
        yield call.answer


def _result(name: str, fields: Payload) -> Turn:
    name, call_id = _tool_name(name, fields), _call_id(fields)
    said = _indented(_text(_take(fields, "result", "output", "content")))
    return Turn("tool_result", name, said, _filled(fields), call_id)


def _tool_name(name: str, fields: Payload) -> str:
    for key in ("name", "function"):
        if isinstance(fields.get(key), str) and name in ("", fields[key]):
            name = fields.pop(key)
    return name


def _call_id(fields: Payload) -> str | None:
    key = next((key for key in _ID_FIELDS if isinstance(fields.get(key), (str, int))), None)
    return str(fields.pop(key)) or None if key else None


def _take(fields: Payload, *keys: str) -> Any:
    return next((fields.pop(key) for key in keys if key in fields), None)


def _filled(fields: Payload) -> Payload:
    """Without the empty fields that an SDK writes into every message, or a type that the turn's look already shows."""
    known = ("message", "function", "thinking", "reasoning", *_CALL_TYPES, *_RESULT_TYPES, *_TEXT_TYPES)
    return {
        key: value
        for key, value in fields.items()
        if value not in (None, []) and not (key == "type" and value in known)
    }


def _text(content: Any) -> Any:
    """Parts that are only text, joined."""
    if _is_list_of("text", content) and all(
        part.keys() == {"type", "text"} and isinstance(part["text"], str) for part in content
    ):
        return "\n".join(part["text"] for part in content)
    return content


def _indented(value: Any) -> Any:
    """Tools take and return JSON as text. Parsed, it is drawn as fields and indented."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            parsed = decode(value)
            level = [parsed]
            for _ in range(_DEEPEST_INDENTED):
                containers = (each for each in level if isinstance(each, (dict, list)))
                level = [part for each in containers for part in (each.values() if isinstance(each, dict) else each)]
            return value if level else parsed
    return value
