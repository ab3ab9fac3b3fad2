"""The named statements of sql/queries.

A statement starts with `-- name: x`, and each is whole: PostgreSQL can run it by itself. In it, `:value` is a parameter
and `{{other}}` stands for the statement of that name. `{{other a=b}}` is that statement with `b` in place of `a`,
which is one of its parameters or of the statements that it includes.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import NamedTuple

_HEADER = re.compile(r"^-- name: (\w+)\s*$", re.MULTILINE)
_COMMENT = re.compile(r"^\s*--.*\n", re.MULTILINE)
_INCLUDE = re.compile(r"\{\{(\w+)((?: \w+=\w+)*)\}\}")
_STRING_OR_PARAMETER = re.compile(r"'[^']*'|(?<![:\w]):([a-z_]\w*)")


class Query(NamedTuple):
    text: str
    parameters: tuple[str, ...]


def _files(folder: Traversable) -> Iterator[Traversable]:
    for entry in folder.iterdir():
        yield from _files(entry) if entry.is_dir() else [entry]


@cache
def blocks() -> dict[str, str]:
    found: dict[str, str] = {}
    for file in _files(files("ax_evals.sql") / "queries"):
        parts = _HEADER.split(file.read_text(encoding="utf-8"))
        for name, body in zip(parts[1::2], parts[2::2], strict=True):
            if name in found:
                raise ValueError(f"two queries are named {name}")
            found[name] = _COMMENT.sub("", body).strip().removesuffix(";")
    return found


def _expanded(name: str, renamed: dict[str, str]) -> str:
    def parameter(found: re.Match[str]) -> str:
        return f":{renamed[found[1]]}" if found[1] in renamed else found[0]

    def included(found: re.Match[str]) -> str:
        others = {old: new for old, new in renamed.items() if old != found[1]}
        further = {old: renamed.get(new, new) for old, new in (pair.split("=") for pair in found[2].split())}
        return _expanded(renamed.get(found[1], found[1]), others | further)

    return _INCLUDE.sub(included, _STRING_OR_PARAMETER.sub(parameter, blocks()[name]))


@cache
def query(name: str) -> Query:
    parameters: list[str] = []

    def number(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        if match[1] not in parameters:
            parameters.append(match[1])
        return f"${parameters.index(match[1]) + 1}"

    text = _STRING_OR_PARAMETER.sub(number, _expanded(name, {}))
    return Query(text, tuple(parameters))


def sql(name: str) -> str:
    return query(name).text
