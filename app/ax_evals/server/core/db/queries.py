"""The named statements of sql/queries.

A block starts with `-- name: x`. In it, `:value` is a parameter, and `{{other}}` stands for the block of that name.
"""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_HEADER = re.compile(r"^-- name: (\w+)\s*$", re.MULTILINE)
_COMMENT = re.compile(r"^\s*--.*\n", re.MULTILINE)
_INCLUDE = re.compile(r"\{\{(\w+)\}\}")
_STRING_OR_PARAMETER = re.compile(r"'[^']*'|(?<![:\w]):([a-z_]\w*)")


class Query(NamedTuple):
    text: str
    parameters: tuple[str, ...]


@cache
def blocks() -> dict[str, str]:
    found: dict[str, str] = {}
    for file in (files("ax_evals.sql") / "queries").iterdir():
        parts = _HEADER.split(file.read_text(encoding="utf-8"))
        for name, body in zip(parts[1::2], parts[2::2], strict=True):
            if name in found:
                raise ValueError(f"two queries are named {name}")
            found[name] = _COMMENT.sub("", body).strip().removesuffix(";")
    return found


@cache
def query(name: str) -> Query:
    """`outer/inner` is the block `outer`, with the block `inner` as its `{{source}}`."""
    outer, _, source = name.partition("/")
    parameters: list[str] = []

    def expand(block: str) -> str:
        return _INCLUDE.sub(lambda include: expand(include[1]), blocks()[source if block == "source" else block])

    def number(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        if match[1] not in parameters:
            parameters.append(match[1])
        return f"${parameters.index(match[1]) + 1}"

    text = _STRING_OR_PARAMETER.sub(number, expand(outer))
    return Query(text, tuple(parameters))


def sql(name: str) -> str:
    return query(name).text
