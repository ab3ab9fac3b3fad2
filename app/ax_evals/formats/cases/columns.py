"""Which column is the key, the input, the expected answer, and so on."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ax_evals.formats.cases.source import BadRow, ImportOptions, Source

INPUT_NAMES = ("input", "inputs", "question", "prompt")
EXPECTED_NAMES = ("expected", "answer", "target", "ideal", "expected_output", "expected_answer")
KEY_NAMES = ("id", "task_id", "case_id")

_SEPARATORS = re.compile(r"[\s_-]+")


def plain(name: str) -> str:
    """A column's name without the differences of case and spacing: `Task ID`, `task_id` and `taskId` are one."""
    return _SEPARATORS.sub("", name).casefold()


def input_names(options: ImportOptions) -> set[str]:
    return {plain(name) for name in options.inputs or INPUT_NAMES}


def known_names(options: ImportOptions) -> set[str]:
    flagged = [options.key, options.split_column, *options.inputs, *options.expected, *options.tags, *options.ignore]
    usual = [*INPUT_NAMES, *EXPECTED_NAMES, *KEY_NAMES, "case_key", "split", "tags"]
    return {plain(name) for name in (*flagged, *usual) if name}


def is_case(value: object, options: ImportOptions) -> bool:
    return isinstance(value, dict) and not (input_names(options) | {"redactedheldout"}).isdisjoint(map(plain, value))


@dataclass(frozen=True)
class ColumnMap:
    key: str | None
    inputs: dict[str, str]
    """Maps each column's name as the user typed it, which becomes the input's key, to its name in the file."""
    expected: dict[str, str | None]
    tags: list[str]
    split: str | None
    active: str | None
    redacted: str | None
    metadata_object: str | None
    metadata: list[str]

    @property
    def is_ours(self) -> bool:
        """Whether rows have the shape that this service writes, so that their values need no second look."""
        return self.key == "case_key"

    def is_content(self, column: str | None) -> bool:
        return column is not None and (column in self.inputs.values() or column in self.expected.values())

    def roles(self) -> dict[str, list[str]]:
        """The columns by role, for telling the user."""
        roles: dict[str, Iterable[str | None]] = {
            "key": [self.key],
            "input": self.inputs.values(),
            "expected": self.expected.values(),
            "split": [self.split],
            "tags": self.tags,
            "metadata": [self.metadata_object, *self.metadata],
        }
        return {role: [name for name in names if name is not None] for role, names in roles.items()}


def map_columns(columns: Collection[str], source: Source) -> ColumnMap:
    options = source.options
    by_plain_name: dict[str, list[str]] = {}
    for column in columns:
        by_plain_name.setdefault(plain(column), []).append(column)

    def only(found: Sequence[str], role: str, flag: str) -> str | None:
        if len(found) > 1:
            raise source.unreadable(f"the columns {listed(found)} could each be the {role}. Choose with {flag}.")
        return found[0] if found else None

    def named(name: str) -> str | None:
        found = [name] if name in columns else by_plain_name.get(plain(name), [])
        return only(found, f"column {name!r}", "its exact name")

    def required(name: str, flag: str) -> str:
        if (column := named(name)) is None:
            raise BadRow(f"no column {name!r} for {flag}; the columns are {listed(columns)}")
        return column

    # A --tag column keeps its usual role too: `--tag answer` must not pass the answer off as harmless.
    flagged = [*options.inputs, *options.expected, *options.ignore]
    taken = set(map(named, flagged))

    def usual(names: Iterable[str], role: str, flag: str = "--ignore") -> str | None:
        found = [column for name in names for column in by_plain_name.get(plain(name), []) if column not in taken]
        column = only(found, role, flag)
        taken.add(column)
        return column

    inputs = {name: required(name, "--input") for name in options.inputs}
    if not inputs:
        if (input_column := usual(INPUT_NAMES, "input", "--input")) is None:
            raise BadRow(f"no input column among {listed(columns) or 'none'}; name it with --input")
        inputs = {input_column: input_column}

    expected = {name: named(name) for name in options.expected}
    if not expected and (expected_column := usual(EXPECTED_NAMES, "expected answer", "--expected")):
        expected = {expected_column: expected_column}

    if options.key:
        key: str | None = required(options.key, "--key")
        taken.add(key)
    else:
        key = usual(["case_key"], "key", "--key") or usual(KEY_NAMES, "key", "--key")
        # `name` is the key only in a pydantic-evals file. Elsewhere it may well be part of the case.
        if key is None and "inputs" in columns and not source.is_table:
            key = usual(["name"], "key", "--key")

    if options.split_column:
        split: str | None = required(options.split_column, "--split-column")
    else:
        split = usual(["split"], "split", "--split-column")
    tags = [column for column in dict.fromkeys([*map(named, options.tags), usual(["tags"], "tags")]) if column]
    taken.update([split, *tags])
    return ColumnMap(
        key=key,
        inputs=inputs,
        expected=expected,
        tags=tags,
        split=split,
        active=usual(["active"], "active flag") if key == "case_key" else None,
        redacted=usual(["redacted_held_out"], "redaction marker"),
        metadata_object=None if source.is_table else usual(["metadata"], "metadata"),
        metadata=[column for column in columns if column not in taken],
    )


def listed(names: Collection[str], most: int = 12) -> str:
    shown = ", ".join(repr(name[:40]) for name, _ in zip(names, range(most), strict=False))
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown
