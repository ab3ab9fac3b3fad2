"""Two values side by side, with what differs marked and long unchanged stretches folded."""

import re
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

from markupsafe import Markup

from ax_evals.server.web.console.values import CONTROL_PICTURES, pretty

_TOKEN = re.compile(r"[A-Za-z0-9À-ɏ]+|.", re.DOTALL)
_SPACE_PICTURES = str.maketrans({" ": "␣", "\xa0": "⍽", "\t": "⇥", "\r": "␍", "\n": "↵\n"})
# This many equal tokens in a row end a change.
_ANCHOR = 4
_CONTEXT_CHARACTERS = 120
# Where the first and last changes are further apart than this, all between them is marked, which bounds the work.
_MOST_COMPARED_CHARACTERS = 50_000

# The text before and the text after, which are equal in an unchanged stretch.
Stretch = tuple[str, str]


def marked(before: Any, after: Any) -> tuple[Markup, Markup]:
    """Unless both values are text they are compared as JSON, so that a change of type shows."""
    as_text = isinstance(before, str) and isinstance(after, str)
    left, right = [], []
    for old, new in stretches(*((before, after) if as_text else (pretty(before), pretty(after)))):
        left.append(_folded(old) if old == new else _changed("del", old))
        right.append(_folded(new) if old == new else _changed("ins", new))
    frame = Markup('<div class="text">{}</div>' if as_text else "<pre>{}</pre>")
    return frame.format(Markup().join(left)), frame.format(Markup().join(right))


def stretches(before: str, after: str) -> Iterator[Stretch]:
    """In linear time, which difflib does not promise. The price is that the changes may not be the fewest."""
    start = _shared_start(before, after)
    end = _shared_start(before[start:][::-1], after[start:][::-1])
    old, new = before[start : len(before) - end], after[start : len(after) - end]
    yield before[:start], before[:start]
    if max(len(old), len(new)) > _MOST_COMPARED_CHARACTERS:
        yield old, new
    else:
        yield from _token_stretches(_TOKEN.findall(old), _TOKEN.findall(new))
    yield before[len(before) - end :], before[len(before) - end :]


def _shared_start(one: str, other: str) -> int:
    """The length of the start that two texts share, less a word that it would cut."""
    shared = commonprefix([one, other])  # noqa: RUF071
    cuts_a_word = any(text[len(shared) : len(shared) + 1].isalnum() for text in (one, other))
    word = re.match(r"[A-Za-z0-9À-ɏ]{0,40}", shared[:-41:-1])
    return len(shared) - (word.end() if word and cuts_a_word else 0)


def _token_stretches(old: list[str], new: list[str]) -> Iterator[Stretch]:
    i = j = 0
    while i < len(old) or j < len(new):
        next_i, next_j = _next_anchor(old, new, i, j)
        yield "".join(old[i:next_i]), "".join(new[j:next_j])
        i, j = next_i, next_j
        while i < len(old) and j < len(new) and old[i] == new[j]:
            i, j = i + 1, j + 1
        yield "".join(old[next_i:i]), "".join(new[next_j:j])


def _next_anchor(old: list[str], new: list[str], i: int, j: int) -> tuple[int, int]:
    """The nearest places, from i and j on, where the two agree again."""
    seen_old: dict[tuple[str, ...], int] = {}
    seen_new: dict[tuple[str, ...], int] = {}
    for step in range(max(len(old) - i, len(new) - j)):
        run_old, run_new = tuple(old[i + step : i + step + _ANCHOR]), tuple(new[j + step : j + step + _ANCHOR])
        seen_old.setdefault(run_old, i + step)
        seen_new.setdefault(run_new, j + step)
        for run in (run_old, run_new):
            if run and run in seen_old and run in seen_new:
                return seen_old[run], seen_new[run]
    return len(old), len(new)


def _folded(text: str) -> Markup:
    text, left_out = text.translate(CONTROL_PICTURES), len(text) - 2 * _CONTEXT_CHARACTERS
    if left_out < _CONTEXT_CHARACTERS:
        return Markup.escape(text)
    return Markup('{}<small class="folded">{:,} unchanged characters</small>{}').format(
        text[:_CONTEXT_CHARACTERS], left_out, text[-_CONTEXT_CHARACTERS:]
    )


def _changed(tag: str, text: str) -> Markup:
    """A change that is only white space is drawn with symbols."""
    text = text.translate(_SPACE_PICTURES) if text.isspace() else text
    return Markup("<{0}>{1}</{0}>").format(tag, text.translate(CONTROL_PICTURES)) if text else Markup()
