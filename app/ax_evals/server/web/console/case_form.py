"""A case as the text of a form, and back. A field that nobody touched is never sent, so it cannot change."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

from ax_evals.errors import InvalidArgument
from ax_evals.server.core import json_values
from ax_evals.server.heldout.redaction import CASE_CONTENT
from ax_evals.server.settings import Settings
from ax_evals.server.web.console.values import pretty

_BLANK = {"split": "train", "active": True, "tags": [], "input": "", "expected": "", "metadata": {}}


@dataclass(frozen=True)
class Entry:
    text: str
    is_json: bool
    # The fingerprint of what the form first showed.
    original: str = ""

    @property
    def fingerprint(self) -> str:
        return sha256(f"{self.is_json}{self.text}".encode()).hexdigest()[:32]

    @property
    def changed(self) -> bool:
        return self.fingerprint != self.original


Form = dict[str, Entry]


def form_of(case: Mapping[str, Any]) -> Form:
    """Fields are blank where a new or held-out case has no value to show."""
    entries = {name: _entry(name, case.get(name, blank)) for name, blank in _BLANK.items()}
    return {name: replace(entry, original=entry.fingerprint) for name, entry in entries.items()}


def _entry(name: str, value: Any) -> Entry:
    """Plain text if a browser would send back the same value, and otherwise JSON, which escapes what it would alter."""
    text = "\n".join(value) if name == "tags" else value
    if isinstance(text, str) and "\r" not in text and "\0" not in text and _from_text(name, text) == value:
        return Entry(text, is_json=False)
    return Entry(pretty(value), is_json=True)


def _from_text(name: str, text: str) -> Any:
    return [tag for line in text.split("\n") if (tag := line.strip())] if name == "tags" else text


def submitted(fields: Mapping[str, Any]) -> Form:
    # Browsers send every line break as CRLF, whatever was typed.
    return {
        name: Entry(
            str(fields.get(name, "")).replace("\r\n", "\n"),
            fields.get(f"{name}_as") == "json",
            str(fields.get(f"{name}_was", "")),
        )
        for name in _BLANK
    }


def rebased(typed: Form, case: Mapping[str, Any]) -> Form:
    """The case as it now stands, with the fields that were typed in kept."""
    return {
        name: replace(typed[name], original=current.original) if typed[name].changed else current
        for name, current in form_of(case).items()
    }


def new_values(form: Form, settings: Settings) -> dict[str, Any]:
    values = {name: _value(name, entry, settings) for name, entry in form.items()}
    return values if form["expected"].text else values | {"expected": None}


def changed_values(form: Form, settings: Settings, *, held_out: bool) -> dict[str, Any]:
    changed = [name for name, entry in form.items() if entry.changed]
    if not held_out or {"tags", "active"}.issuperset(changed):
        return {name: _value(name, form[name], settings) for name in changed}
    if not form["input"].text:
        raise InvalidArgument("A held-out case can only be replaced or moved whole. Give its new input.")
    return {name: value for name, value in new_values(form, settings).items() if name in (*changed, *CASE_CONTENT)}


def _value(name: str, entry: Entry, settings: Settings) -> Any:
    if not entry.is_json:
        return _from_text(name, entry.text)
    if not entry.text.strip():
        return {"metadata": {}, "tags": []}.get(name)
    return json_values.parse(entry.text, name.capitalize(), settings)
