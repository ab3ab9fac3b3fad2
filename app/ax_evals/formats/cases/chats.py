"""Conversations that end with the answer, as fine-tuning files have them."""

from typing import Any

# The field that names a turn's speaker, with the field that holds its text: as in chat APIs, and as in ShareGPT.
_SHAPES = {"role": "content", "from": "value"}
_ANSWERERS = ("assistant", "gpt", "model")


def without_last_answer(input: Any) -> tuple[Any, Any]:
    """The input and the expected answer. Any input but such a conversation stays whole, and has no answer."""
    if isinstance(input, list) and len(input) > 1 and isinstance(last := input[-1], dict):
        for speaker, text in _SHAPES.items():
            if last.get(speaker) in _ANSWERERS:
                return input[:-1], last if last.get("tool_calls") or last.get(text) is None else last[text]
    return input, None
