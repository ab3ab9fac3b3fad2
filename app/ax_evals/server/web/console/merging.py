"""Forms that edit a record which others may be editing too.

A form carries a fingerprint of what each field first showed. Saving is a three-way merge of that, what was typed and
the record as it now stands, so a field that nobody touched is never written.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import sha256

from starlette.datastructures import FormData

CONFLICT = (
    "Someone else changed this {} while you were editing, so nothing was saved. What you typed is kept below. "
    "Save again to replace their {}."
)
RACE = "Someone else saved at the same moment, so nothing was saved. Save again."


def fingerprint(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Entry:
    text: str
    is_json: bool = False
    # The fingerprint of what the form first showed.
    original: str = ""

    @property
    def fingerprint(self) -> str:
        return fingerprint(f"{self.is_json}{self.text}")

    @property
    def changed(self) -> bool:
        return self.fingerprint != self.original


@dataclass(frozen=True)
class Form:
    entries: dict[str, Entry]
    # Which state of the record the form was drawn from. It is empty for a new record.
    revision: str

    @property
    def changed(self) -> list[str]:
        return [name for name, entry in self.entries.items() if entry.changed]

    def control(self, name: str) -> str:
        """On Back, a browser loads the page anew and refills its controls by name. With the revision in each name,
        it refills them only if the record is still the one that they were typed over."""
        return f"{name}@{self.revision}" if self.revision else name

    def clashes(self, now: "Form") -> list[str]:
        """The fields that were changed both here and, differently, by someone else."""
        return [
            name
            for name in self.changed
            if self.revision != now.revision
            and now.entries[name].fingerprint not in (self.entries[name].original, self.entries[name].fingerprint)
        ]

    def rebased(self, now: "Form") -> dict[str, Entry]:
        """The entries of `now`, with the changes that were typed here made to them."""
        return {
            name: replace(self.entries[name], original=entry.original) if self.entries[name].changed else entry
            for name, entry in now.entries.items()
        }


def untouched(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    return {name: replace(entry, original=entry.fingerprint) for name, entry in entries.items()}


def revision_of(*state: object) -> str:
    return fingerprint(repr(state))[:12]


def by_plain_name(sent: FormData) -> FormData:
    """Without the revision in the controls' names. Browsers send every line break as CRLF, whatever was typed."""
    return FormData([(name.partition("@")[0], str(text).replace("\r\n", "\n")) for name, text in sent.multi_items()])


def entry_of(fields: FormData, name: str) -> Entry:
    return Entry(str(fields.get(name, "")), fields.get(f"{name}_as") == "json", str(fields.get(f"{name}_was", "")))
