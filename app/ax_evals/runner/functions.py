"""A user's function as a task or a grader: checking its signature, calling it, and reading what it returns."""

import inspect
import traceback
from collections.abc import Awaitable, Callable
from functools import cached_property
from time import perf_counter
from typing import Any

import msgspec

from ax_evals.errors import InvalidArgument
from ax_evals.formats.plain import plain
from ax_evals.runner.fingerprints import fingerprint
from ax_evals.runner.outcome import Arguments, Outcome, Role, as_json
from ax_evals.runner.verdicts import read_verdict

GRADER_PARAMETERS = ("input", "expected", "output", "metadata", "events")
_OWN_FOLDER = __file__.removesuffix("functions.py")
_LONGEST_ERROR = 2000
_LONGEST_TRACEBACK = 64 * 1024

_decode = msgspec.json.Decoder().decode


class Failure(Exception):
    """A call went wrong in a way that the message explains in full, so it needs no traceback."""


class Function:
    def __init__(self, function: Any, role: Role, label: str) -> None:
        if not callable(function):
            raise InvalidArgument(f"The {role} {label} is not a function.")
        self._role = role
        self._function: Callable[..., Any] = _instance(function, label) if role == "grader" else function
        self.parameters = (_task_parameters if role == "task" else _grader_parameters)(self._function, label)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self._function)

    def call(self, arguments: Arguments, wait: Callable[[Awaitable[Any]], Any]) -> Outcome:
        """`wait` gives the result of an async function. Only Ctrl-C is raised; any other exception is the outcome."""
        values = {name: _decode(arguments[name]) for name in self.parameters}
        started, ended = perf_counter(), None
        try:
            value = self._function(values["input"]) if self._role == "task" else self._function(**values)
            if inspect.isawaitable(value):
                value = wait(value)
            ended = perf_counter()
            outcome = Outcome(as_json(_output(value) if self._role == "task" else read_verdict(value)))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            outcome = failed(error)
        outcome.latency_ms = round(1000 * ((ended or perf_counter()) - started), 3)
        return outcome


def _output(value: Any) -> Any:
    try:
        return plain(value)
    except ValueError as error:
        raise Failure(f"The output {error}.") from None


def failed(error: BaseException) -> Outcome:
    if isinstance(error, Failure):
        return Outcome(error=str(error))
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OWN_FOLDER)]
    summary = "".join(report.format_exception_only()).strip()[:_LONGEST_ERROR]
    event = {"type": "exception", "name": type(error).__name__, "data": "".join(report.format())[-_LONGEST_TRACEBACK:]}
    return Outcome(error=plain(summary), events=[plain(event)])


def _instance(grader: Any, label: str) -> Any:
    """Libraries such as autoevals give classes, whose instances do the grading."""
    if not isinstance(grader, type):
        return grader
    try:
        instance = grader()
    except Exception as error:
        raise InvalidArgument(
            f"The grader {label} is a class that could not be made without arguments ({error}). Give an instance."
        ) from None
    if not callable(instance):
        raise InvalidArgument(f"The grader {label} is a class whose instances cannot be called.")
    return instance


def _task_parameters(task: Callable[..., Any], label: str) -> tuple[str, ...]:
    try:
        inspect.signature(task).bind("input")
    except TypeError as error:
        raise InvalidArgument(f"The task {label} must take one argument, the case's input: {error}.") from None
    except ValueError:
        pass  # Some built-in functions, such as `str`, state no signature.
    return ("input",)


def _grader_parameters(grader: Callable[..., Any], label: str) -> tuple[str, ...]:
    choices = f"A grader takes any of {', '.join(GRADER_PARAMETERS)}, by name."
    try:
        parameters = inspect.signature(grader).parameters.values()
    except ValueError:
        raise InvalidArgument(f"The grader {label} does not state its parameters. {choices}") from None
    wanted: set[str] = set()
    for parameter in parameters:
        if parameter.kind is parameter.VAR_KEYWORD:
            wanted.update(GRADER_PARAMETERS)
        elif parameter.name in GRADER_PARAMETERS and parameter.kind is not parameter.POSITIONAL_ONLY:
            wanted.add(parameter.name)
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise InvalidArgument(f"The grader {label} has a parameter that cannot be given: {parameter}. {choices}")
    return tuple(name for name in GRADER_PARAMETERS if name in wanted)
