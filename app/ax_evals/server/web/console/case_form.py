"""A case as the text of a form, and back.

The form carries a fingerprint of what each field first showed. Saving is a three-way merge of that, what was typed
and the case as it now stands, so a field that nobody touched is never written.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

from ax_evals.errors import InvalidArgument
from ax_evals.server.core import json_values
from ax_evals.server.heldout.redaction import CASE_CONTENT, MARKER
from ax_evals.server.settings import Settings
from ax_evals.server.web.console.values import pretty

_BLANK = {"split": "train", "active": True, "tags": [], "input": "", "expected": None, "metadata": {}}
# The fields of a held-out case that change only together with all of its content.
_GUARDED = ("split", *CASE_CONTENT)


def _fingerprint(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Entry:
    text: str
    is_json: bool
    # The fingerprint of what the form first showed.
    original: str = ""

    @property
    def fingerprint(self) -> str:
        return _fingerprint(f"{self.is_json}{self.text}")

    @property
    def changed(self) -> bool:
        return self.fingerprint != self.original


@dataclass(frozen=True)
class Form:
    entries: dict[str, Entry]
    # Which state of the case the form was drawn from, and the fingerprints of its tags in that state.
    revision: str
    first_tags: list[str]

    @property
    def changed(self) -> list[str]:
        return [name for name, entry in self.entries.items() if entry.changed]

    @property
    def changes_content(self) -> bool:
        return any(name in _GUARDED for name in self.changed)

    def control(self, name: str) -> str:
        """On Back, a browser loads the page anew and refills its controls by name. With the revision in each name,
        it refills them only if the case is still the one that they were typed over."""
        return f"{name}@{self.revision}" if self.revision else name


def form_of(case: Mapping[str, Any]) -> Form:
    """Fields are blank where a new or held-out case has no value to show."""
    entries = {name: _entry(name, case.get(name, blank)) for name, blank in _BLANK.items()}
    return Form(
        {name: replace(entry, original=entry.fingerprint) for name, entry in entries.items()},
        _fingerprint(f"{case['updated_at']}{case[MARKER]}")[:12] if "updated_at" in case else "",
        [_fingerprint(tag) for tag in case.get("tags", [])],
    )


def _entry(name: str, value: Any) -> Entry:
    """Plain text if a browser would send back the same value, and otherwise JSON, which escapes what it would alter."""
    text = "\n".join(value) if name == "tags" else "" if value is None else value
    if isinstance(text, str) and "\r" not in text and "\0" not in text and _from_text(name, text) == value:
        return Entry(text, is_json=False)
    return Entry(pretty(value), is_json=True)


def _from_text(name: str, text: str) -> Any:
    if name == "tags":
        return [tag for line in text.split("\n") if (tag := line.strip())]
    return None if name == "expected" and not text else text


def submitted(sent: Mapping[str, Any]) -> Form:
    # Browsers send every line break as CRLF, whatever was typed.
    fields = {name.partition("@")[0]: str(value).replace("\r\n", "\n") for name, value in sent.items()}
    entries = {
        name: Entry(fields.get(name, ""), fields.get(f"{name}_as") == "json", fields.get(f"{name}_was", ""))
        for name in _BLANK
    }
    return Form(entries, fields.get("revision", ""), fields.get("first_tags", "").split())


def conflicts(typed: Form, case: Mapping[str, Any]) -> list[str]:
    """The fields that were changed both in the form and, differently, by someone else. Tags always merge."""
    now = form_of(case)
    if typed.revision == now.revision:
        return []
    if case[MARKER]:
        # What happened to hidden content cannot be told, so any change may have touched it.
        return [name for name in typed.changed if name in _GUARDED]
    return [
        name
        for name in typed.changed
        if name != "tags"
        and now.entries[name].fingerprint not in (typed.entries[name].original, typed.entries[name].fingerprint)
    ]


def rebased(typed: Form, case: Mapping[str, Any], settings: Settings) -> Form:
    """The case as it now stands, with the changes that were typed made to it."""
    now = form_of(case)
    kept = {name: typed.entries[name] for name in typed.changed}
    if "tags" in kept and typed.first_tags != now.first_tags:
        kept["tags"] = _merged_tags(typed, case["tags"], settings)
    entries = {name: replace(kept.get(name, entry), original=entry.original) for name, entry in now.entries.items()}
    return replace(now, entries=entries)


def _merged_tags(typed: Form, stored: list[str], settings: Settings) -> Entry:
    tags = _value("tags", typed.entries["tags"], settings)
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        raise InvalidArgument("Tags must be a JSON list of strings.")
    kept = [tag for tag in stored if tag in tags or _fingerprint(tag) not in typed.first_tags]
    added = [tag for tag in tags if tag not in kept and _fingerprint(tag) not in typed.first_tags]
    return _entry("tags", kept + added)


def new_values(form: Form, settings: Settings) -> dict[str, Any]:
    return {name: _value(name, entry, settings) for name, entry in form.entries.items()}


def changed_values(form: Form, settings: Settings, *, held_out: bool, confirmed: bool) -> dict[str, Any]:
    names = form.changed
    if held_out and form.changes_content:
        if not form.entries["input"].text:
            raise InvalidArgument("A held-out case can only be replaced or moved whole. Give its new input.")
        if not confirmed:
            raise InvalidArgument(
                "Nothing was saved. This would discard the hidden input, expected value and metadata, "
                "even where you left a field empty. To do that, tick the box that says so."
            )
        names += CASE_CONTENT
    return {name: _value(name, form.entries[name], settings) for name in names}


def _value(name: str, entry: Entry, settings: Settings) -> Any:
    if not entry.is_json:
        return _from_text(name, entry.text)
    if not entry.text.strip():
        return {"metadata": {}, "tags": []}.get(name)
    return json_values.parse(entry.text, name.capitalize(), settings)
