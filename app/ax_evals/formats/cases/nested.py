"""Rows that lie inside other rows, as SQuAD's questions lie inside paragraphs."""

from collections.abc import Iterator, Sequence
from typing import Any

from ax_evals.formats.cases.columns import listed
from ax_evals.formats.cases.source import BadRow


def nested_rows(row: Any, path: Sequence[str]) -> Iterator[Any]:
    """The rows at the end of the path, each with the fields of its parents that it does not have itself."""
    if not path or not isinstance(row, dict):
        yield row
    elif not isinstance(children := row.get(path[0]), list | dict):
        yield BadRow(f"no list {path[0]!r} for --rows; the fields are {listed(row)}")
    else:
        inherited = {name: value for name, value in row.items() if name != path[0]}
        for child in children if isinstance(children, list) else [children]:
            yield from nested_rows(inherited | child if isinstance(child, dict) else child, path[1:])
