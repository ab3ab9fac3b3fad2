"""What every reader of case files shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TextIO

from ax_evals.errors import InvalidArgument

# Far above the server's limit on a case. It only keeps one endless row from filling memory.
MAX_ROW_CHARACTERS = 16 * 2**20
TOO_LONG = f"the row is longer than {MAX_ROW_CHARACTERS:,} characters"


class BadRow(Exception):
    """Why one row cannot be imported. The message quotes no case content, since it may land in a CI log."""


Row = tuple[int, Any]
"""A line number, and the row's value or a `BadRow`."""


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    key: str | None = None
    inputs: Sequence[str] = ()
    expected: Sequence[str] = ()
    tags: Sequence[str] = ()
    ignore: Sequence[str] = ()
    columns: Sequence[str] = ()
    split: str | None = None
    split_column: str | None = None
    split_ratio: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    rows: str | None = None
    """The path to nested rows, such as `data.paragraphs.qas`."""


@dataclass
class Source:
    """One file, and what its reader has to say about it."""

    name: str
    options: ImportOptions
    is_table: bool = False
    notes: list[str] = field(default_factory=list)
    header_advice: str = (
        "Name the input column with --input or, if the file has no header, all its columns with --columns."
    )

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def unreadable(self, problem: str, line: int | None = None) -> InvalidArgument:
        return InvalidArgument(f"{self.name}{f' line {line}' if line else ''}: {problem}")

    def lines(self, text: TextIO) -> Iterator[str]:
        number = 0
        while line := text.readline(MAX_ROW_CHARACTERS):
            number += 1
            if len(line) == MAX_ROW_CHARACTERS:
                raise self.unreadable(f"{TOO_LONG}.", number)
            yield line
