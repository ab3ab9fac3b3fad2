"""An agent, an eval or a dataset as the text of a form, and back."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from starlette.datastructures import FormData

from ax_evals.server.web.console import merging
from ax_evals.server.web.console.merging import Entry, Form

_FIELDS = {
    "agent": ("name", "description"),
    "eval": ("name", "description", "graders"),
    "dataset": ("name", "description", "max_test_runs", "archived"),
}
_BLANK_ROWS = [["", "higher", ""]] * 3
_GRADER_CONTROLS = ("grader_name", "grader_direction", "grader_description")


def form_of(subject: str, record: Mapping[str, Any]) -> Form:
    entries = {name: Entry(_text(name, record.get(name))) for name in _FIELDS[subject]}
    return Form(merging.untouched(entries), merging.revision_of(record["updated_at"]) if record else "")


def _text(name: str, value: Any) -> str:
    """As a browser sends it back if nobody touches it. The graders are rows of three controls."""
    if name == "graders":
        return json.dumps([_grader_row(grader) for grader in value or ()] + _BLANK_ROWS)
    if name == "archived":
        return "yes" if value else ""
    return re.sub(r"\r\n?|\n", "" if name == "name" else "\n", "" if value is None else str(value))


def _grader_row(grader: Mapping[str, Any]) -> list[str]:
    direction = "higher" if grader["higher_is_better"] else "lower"
    return [_text("name", grader["name"]), direction, _text("description", grader["description"])]


def submitted(subject: str, sent: FormData) -> Form:
    fields = merging.by_plain_name(sent)
    entries = {name: merging.entry_of(fields, name) for name in _FIELDS[subject]}
    if "graders" in entries:
        rows = zip(*map(fields.getlist, _GRADER_CONTROLS), strict=False)
        entries["graders"] = replace(entries["graders"], text=json.dumps(list(rows)))
    return Form(entries, str(fields.get("revision", "")))


def grader_rows(form: Form) -> list[list[str]]:
    rows: list[list[str]] = json.loads(form.entries["graders"].text) if "graders" in form.entries else []
    return rows


def changed_values(form: Form) -> dict[str, Any]:
    return {name: _value(name, form) for name in form.changed}


def _value(name: str, form: Form) -> Any:
    if name == "graders":
        return [
            {"name": grader.strip(), "higher_is_better": direction != "lower", "description": about.strip() or None}
            for grader, direction, about in grader_rows(form)
            if grader.strip()
        ]
    text = form.entries[name].text.strip()
    return bool(text) if name == "archived" else text if name == "name" else text or None
