"""A case as the text of a form, and back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from starlette.datastructures import FormData

from ax_evals.errors import InvalidArgument
from ax_evals.server.core import json_values
from ax_evals.server.heldout.redaction import CASE_CONTENT, MARKER
from ax_evals.server.settings import Settings
from ax_evals.server.web.console import merging
from ax_evals.server.web.console.merging import Entry, fingerprint
from ax_evals.server.web.console.values import pretty

_BLANK = {"split": "train", "active": True, "tags": [], "input": "", "expected": None, "metadata": {}}
# The fields of a held-out case that change only together with all of its content.
_GUARDED = ("split", *CASE_CONTENT)


@dataclass(frozen=True)
class Form(merging.Form):
    # The fingerprints of the tags that the form first showed.
    first_tags: list[str]

    @property
    def changes_content(self) -> bool:
        return any(name in _GUARDED for name in self.changed)


def form_of(case: Mapping[str, Any]) -> Form:
    """Fields are blank where a new or held-out case has no value to show."""
    return Form(
        merging.untouched({name: _entry(name, case.get(name, blank)) for name, blank in _BLANK.items()}),
        merging.revision_of(case["updated_at"], case[MARKER]) if "updated_at" in case else "",
        [fingerprint(tag) for tag in case.get("tags", [])],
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


def submitted(sent: FormData) -> Form:
    fields = merging.by_plain_name(sent)
    entries = {name: merging.entry_of(fields, name) for name in _BLANK}
    return Form(entries, str(fields.get("revision", "")), str(fields.get("first_tags", "")).split())


def conflicts(typed: Form, case: Mapping[str, Any]) -> list[str]:
    """Tags never conflict, since they merge one by one."""
    now = form_of(case)
    if case[MARKER] and typed.revision != now.revision:
        # What happened to hidden content cannot be told, so any change may have touched it.
        return [name for name in typed.changed if name in _GUARDED]
    return [name for name in typed.clashes(now) if name != "tags"]


def rebased(typed: Form, case: Mapping[str, Any], settings: Settings) -> Form:
    """The case as it now stands, with the changes that were typed made to it."""
    now = form_of(case)
    entries = typed.rebased(now)
    if "tags" in typed.changed and typed.first_tags != now.first_tags:
        entries["tags"] = replace(_merged_tags(typed, case["tags"], settings), original=now.entries["tags"].original)
    return replace(now, entries=entries)


def _merged_tags(typed: Form, stored: list[str], settings: Settings) -> Entry:
    tags = _value("tags", typed.entries["tags"], settings)
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        raise InvalidArgument("Tags must be a JSON list of strings.")
    kept = [tag for tag in stored if tag in tags or fingerprint(tag) not in typed.first_tags]
    added = [tag for tag in tags if tag not in kept and fingerprint(tag) not in typed.first_tags]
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
