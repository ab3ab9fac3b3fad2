"""The names under which graders' scores are stored."""

from collections.abc import Iterable
from typing import Any, TypeVar

from ax_evals.errors import InvalidArgument
from ax_evals.records.limits import DEFAULT_MAX_GRADERS, DEFAULT_MAX_NAME_LENGTH

Grader = TypeVar("Grader")


def by_name(graders: Iterable[tuple[str, Grader]]) -> dict[str, Grader]:
    named: dict[str, Grader] = {}
    for name, grader in graders:
        if name in named:
            raise InvalidArgument(f"Two graders are named {name}, so their scores could not be told apart.")
        if not name.strip() or not name.isprintable() or len(name) > DEFAULT_MAX_NAME_LENGTH:
            raise InvalidArgument(f"{name!r} cannot be a grader's name.")
        named[name] = grader
    if not 1 <= len(named) <= DEFAULT_MAX_GRADERS:
        raise InvalidArgument(f"A run needs from 1 to {DEFAULT_MAX_GRADERS} graders.")
    return named


def name_of(grader: Any) -> str:
    if isinstance(grader, str):
        return grader
    function = getattr(grader, "func", grader)  # As functools.partial keeps it.
    name: str = getattr(function, "__name__", type(function).__name__)
    if name == "<lambda>":
        raise InvalidArgument('A lambda has no name to store its scores under. Give graders as {"name": grader}.')
    return name
