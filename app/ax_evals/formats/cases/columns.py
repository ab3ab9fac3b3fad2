"""Which column is the key, the input, the expected answer, and so on."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ax_evals.formats.cases.source import BadRow, ImportOptions, Source

INPUT_NAMES = ("input", "inputs", "question", "prompt")
EXPECTED_NAMES = ("expected", "answer", "target", "ideal", "expected_output", "expected_answer")
# These count only where none of the above is there: in a file that has both, they are likely something else.
_OTHER_INPUT_NAMES = ("user_input", "messages", "conversations")
_TRUTH_NAMES = ("ground_truth", "ground_truths", "reference_answer", "correct_answer", "gold_answer", "golden_answer")
KEY_NAMES = ("id", "task_id", "case_id")

HOLDS_ASSERTIONS = (
    "holds promptfoo's assertions, not answers. Name the column with --expected to keep them as text for a grader "
    "of your own, or leave it out with --ignore"
)

_SEPARATORS = re.compile(r"[\s_-]+")
_CHOICE = re.compile(r"(option|choice|answer|ending)?([a-j]|\d)")
_CHOICE_LISTS = ("choices", "options", "endings")
# LangSmith's CSV has a column for each field of an example's inputs and outputs. A log's `input_tokens` is not one.
_MEASURES = r"(?:tokens|token.count|ids|length|cost|cost.usd|price)$"
_INPUT_FIELD, _OUTPUT_FIELD = (re.compile(rf"(?i){side}s?[_. ](?!{_MEASURES})(.+)") for side in ("input", "output"))


def plain(name: str) -> str:
    """A column's name without the differences of case and spacing: `Task ID`, `task_id` and `taskId` are one."""
    return _SEPARATORS.sub("", name).casefold()


def has_input(names: Iterable[str], options: ImportOptions) -> bool:
    """Whether one of these columns would be read as the input."""
    wanted = {plain(name) for name in options.inputs or (*INPUT_NAMES, *_OTHER_INPUT_NAMES)}
    return any(plain(name) in wanted or (not options.inputs and _INPUT_FIELD.fullmatch(name)) for name in names)


def known_names(options: ImportOptions) -> set[str]:
    flagged = [options.key, options.split_column, *options.inputs, *options.expected, *options.tags, *options.ignore]
    usual = [
        *INPUT_NAMES,
        *_OTHER_INPUT_NAMES,
        *EXPECTED_NAMES,
        *_TRUTH_NAMES,
        *KEY_NAMES,
        "reference",
        "case_key",
        "split",
        "tags",
    ]
    return {plain(name) for name in (*flagged, *usual) if name}


def is_case(value: object, options: ImportOptions) -> bool:
    return isinstance(value, dict) and (has_input(value, options) or "redactedheldout" in map(plain, value))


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

    def spelled(name: str) -> str:
        """A name inside the case, which must not depend on how a table's header was typed."""
        return name.lower().replace(" ", "_") if source.is_table else name

    def fields(pattern: re.Pattern[str]) -> dict[str, str]:
        found = {
            spelled(match[1]): column
            for column in columns
            if column not in taken and (match := pattern.fullmatch(column))
        }
        taken.update(found.values())
        return found

    def by_name(column: str | None) -> dict[str, str]:
        return {column: column} if column else {}

    inputs, output_fields = {name: required(name, "--input") for name in options.inputs}, {}
    if not inputs:
        inputs = by_name(usual(INPUT_NAMES, "input", "--input") or usual(_OTHER_INPUT_NAMES, "input", "--input"))
        if not inputs and (inputs := fields(_INPUT_FIELD)) and not options.expected:
            output_fields = fields(_OUTPUT_FIELD)
        if not inputs:
            raise BadRow(f"no input column among {listed(columns) or 'none'}; name it with --input")
        # A task is given only the input, so it could not answer a question whose choices were metadata.
        if choices := _choices([column for column in columns if column not in taken]):
            inputs = {spelled(name): column for name, column in inputs.items()} | choices
            taken.update(choices.values())

    def expected_column() -> str | None:
        role = "expected answer"
        found = usual(EXPECTED_NAMES, role, "--expected")
        if found and plain(found) != "answer":
            return found
        # Beside the truth, as in Ragas, `answer` is what a model said. A `reference` may be the truth or a citation.
        if truth := usual(_TRUTH_NAMES, role, "--expected"):
            taken.discard(found)
            return truth
        reference = usual(["reference"], role, "--expected")
        found = only([column for column in (found, reference) if column], role, "--expected")
        return found or (usual(["outputs"], role, "--expected") if "inputs" in by_plain_name else None)

    expected: dict[str, str | None] = {name: named(name) for name in options.expected}
    expected = expected or {**(output_fields or by_name(expected_column()))}
    if assertions := [column for column in columns if column not in taken and column.startswith("__expected")]:
        raise source.unreadable(f"{listed(assertions)} {HOLDS_ASSERTIONS}.")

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
    active = usual(["active"], "active flag") if key == "case_key" else None
    if {"datasetname", "sourcetraceid"} & by_plain_name.keys():  # Langfuse says ACTIVE or ARCHIVED.
        active = active or usual(["status"], "active flag")
    return ColumnMap(
        key=key,
        inputs=inputs,
        expected=expected,
        tags=tags,
        split=split,
        active=active,
        redacted=usual(["redacted_held_out"], "redaction marker"),
        metadata_object=None if source.is_table else usual(["metadata"], "metadata"),
        metadata=[column for column in columns if column not in taken],
    )


def _choices(columns: list[str]) -> dict[str, str]:
    """The columns of a multiple-choice question, by their name in the input: a list, or A, B, ... in any spelling."""
    series: dict[str, dict[str, str]] = {}
    for column in columns:
        if plain(column) in _CHOICE_LISTS:
            return {plain(column): column}
        if (found := _CHOICE.fullmatch(plain(column))) and (found[1] or found[2].isalpha()):
            series.setdefault(found[1], {})[found[2].upper()] = column
    whole = (each for each in series.values() if {"A", "B"} <= each.keys() or {"1", "2"} <= each.keys())
    return dict(sorted(next(whole, {}).items()))


def listed(names: Collection[str], most: int = 12) -> str:
    shown = ", ".join(repr(name[:40]) for name, _ in zip(names, range(most), strict=False))
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown
