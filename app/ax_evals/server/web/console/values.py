"""Users' JSON values on a page, drawn so that `0`, `"0"`, `false`, `""` and null cannot be taken for one another."""

import re
from typing import Any

import msgspec
from markupsafe import Markup

from ax_evals.server.core.json_values import encode

_PREVIEW_CHARACTERS = 160
_BRIEF_CHARACTERS = 40
_PREVIEW_FIELDS = 6
_MOST_PARTS = 200
# A browser would drop these or draw nothing, so each becomes its symbol, such as ␀.
CONTROL_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"}
_READS_AS_JSON = re.compile(r'\s*(|true|false|null|""|\[\]|\{\}|-?\d+(\.\d+)?([eE][-+]?\d+)?)\s*')


def pretty(value: Any) -> str:
    return msgspec.json.format(compact(value), indent=2)


def compact(value: Any) -> str:
    return encode(value).decode()


def _needs_quotes(text: str) -> bool:
    """Whether text could be taken for another value, or is one line with white space around it."""
    if len(text) > _PREVIEW_CHARACTERS:
        return text.isspace()
    bare = text.strip()
    return bool(_READS_AS_JSON.fullmatch(bare)) or (bare != text and "\n" not in bare)


def _literal(value: Any) -> Markup | None:
    """For a value that is written as JSON, in the colour of its type."""
    if isinstance(value, str):
        if not _needs_quotes(value):
            return None
    elif isinstance(value, (dict, list)) and value:
        return None
    return Markup('<code class="json-{}">{}</code>').format(type(value).__name__.lower(), pretty(value))


def _clipped(text: str, limit: int | None) -> str:
    return (text if limit is None or len(text) <= limit else text[:limit] + "…").translate(CONTROL_PICTURES)


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(turn, dict) and turn.keys() == {"role", "content"} and isinstance(turn["role"], str)
        for turn in value
    )


def _plain(value: Any, limit: int | None) -> Markup:
    if literal := _literal(value):
        return literal
    if isinstance(value, str):
        return Markup('<div class="text">{}</div>').format(_clipped(value, limit))
    return Markup("<pre>{}</pre>").format(_clipped(pretty(value), limit))


def shown(value: Any, limit: int | None = None) -> Markup:
    """Text as text, a chat as its turns, an object as its fields, and anything deeper as indented JSON."""
    if not isinstance(value, (dict, list)) or not 0 < len(value) <= _MOST_PARTS:
        return _plain(value, limit)
    if isinstance(value, dict):
        parts = list(value.items())
    elif _is_chat(value):
        parts = [(turn["role"], turn["content"]) for turn in value]
    else:
        return _plain(value, limit)
    fields = (
        Markup("<dt>{}</dt><dd>{}</dd>").format(_clipped(name, limit), _plain(part, limit)) for name, part in parts
    )
    brief = all(len(name) + len(compact(part)) <= _BRIEF_CHARACTERS for name, part in parts)
    return Markup('<dl class="fields{}">{}</dl>').format(" brief" * brief, Markup().join(fields))


def _line(value: Any) -> Markup | str:
    return _literal(value) or _clipped(value if isinstance(value, str) else compact(value), _PREVIEW_CHARACTERS)


def preview(value: Any) -> Markup | str:
    """A line for a table. Of a chat it is the last turn, since the first is often the same in every case."""
    if value and _is_chat(value):
        value = value[-1]["content"]
    if isinstance(value, dict) and 0 < len(value) <= _PREVIEW_FIELDS:
        field = Markup("<small>{}</small> {}")
        return Markup(" · ").join(
            field.format(_clipped(name, _BRIEF_CHARACTERS), _line(part)) for name, part in value.items()
        )
    return _line(value)
