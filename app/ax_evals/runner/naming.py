"""The names by which a run knows its task and its graders."""

from collections.abc import Iterable
from hashlib import sha256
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
    if (name := function_name(grader)) == "<lambda>":
        raise InvalidArgument('A lambda has no name to store its scores under. Give graders as {"name": grader}.')
    return name


def function_name(function: Any) -> str:
    function = getattr(function, "func", function)  # As functools.partial keeps it.
    name: str = getattr(function, "__name__", type(function).__name__)
    return name


def command_name(command: str) -> str:
    """A digest, since a command may hold a key and every reader sees a run's metadata."""
    return f"command {sha256(command.encode(errors='surrogateescape')).hexdigest()[:12]}"
