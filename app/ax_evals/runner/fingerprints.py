"""A digest of a grader: its code, and the helpers, prompts and settings that the code names.

Comments, layout, paths and the rest of the grader's file are left out, so editing a task beside it changes nothing.
"""

import ast
import inspect
import re
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_SCALARS = (bytes, int, float, complex, Decimal, Enum, type(None))
_CREDENTIAL = re.compile(r"(^|_)(api_?key|access_key|token|secret|password)$", re.IGNORECASE)
_CHANGING_METHODS = {"append", "appendleft", "add", "clear", "extend", "insert", "pop", "setdefault", "update"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DEEPEST = 60


def fingerprint(grader: Any) -> str:
    inner = grader.func if isinstance(grader, partial) else grader
    description = _Description(_package(inner))
    description.add(grader, 0)
    return sha256("\0".join(description.parts).encode(errors="backslashreplace")).hexdigest()


def _package(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


class _Description:
    def __init__(self, package: str) -> None:
        self.parts: list[str] = []
        self._package = package
        self._seen: dict[int, Any] = {}

    def add(self, value: Any, depth: int) -> None:
        if isinstance(value, str):
            self.parts.append("a path" if _is_a_path(value) else repr(value))
        elif isinstance(value, _SCALARS):
            self.parts.append(repr(value))
        elif isinstance(value, re.Pattern):
            self.parts.append(repr((value.pattern, value.flags)))
        elif isinstance(value, set | frozenset):
            self.parts.extend(sorted(map(fingerprint, value)))
        elif id(value) not in self._seen and depth < _DEEPEST:
            self._seen[id(value)] = value
            self.parts.append("(")
            for part in self._parts_of(value):
                self.add(part, depth + 1)
            self.parts.append(")")

    def _parts_of(self, value: Any) -> Iterator[Any]:
        if isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, dict):
            yield from _without_credentials(value)
        elif isinstance(value, partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, FunctionType) and self._is_own(value.__code__.co_filename, _package(value)):
            yield from self._parts_of_function(value)
        elif isinstance(value, type) and self._is_own_class(value):
            members = vars(value).items()
            yield value.__bases__
            yield {name: each for name, each in members if name in ("__init__", "__call__") or name[:2] != "__"}
        elif isinstance(value, staticmethod | classmethod):
            yield value.__func__
        elif callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            yield value.__wrapped__
        elif inspect.isroutine(value) or isinstance(value, type | ModuleType):
            yield value.__name__
        else:
            yield type(value)
            if callable(value) or self._is_own_class(type(value)):
                changing = _changing_names(value.__class__)
                attributes = getattr(value, "__dict__", {}).items()
                yield {name: each for name, each in attributes if name not in changing}

    def _parts_of_function(self, function: FunctionType) -> Iterator[Any]:
        yield from (_source(function), function.__defaults__, function.__kwdefaults__)
        names, changing = sorted(_names(function.__code__)), _changing_names(function)
        named = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                named[name] = cell.cell_contents
        for module in [each for each in named.values() if isinstance(each, ModuleType)]:
            if self._is_own(getattr(module, "__file__", None), module.__name__.partition(".")[0]):
                named |= {f".{name}": vars(module)[name] for name in names if name in vars(module)}
        yield {name: each for name, each in named.items() if name not in changing and name[:2] != "__"}

    def _is_own_class(self, kind: type) -> bool:
        return self._is_own(getattr(inspect.getmodule(kind), "__file__", None), _package(kind))

    def _is_own(self, file: str | None, package: str) -> bool:
        """Whether code is the user's, or in the grader's own package. Of any other only the name counts."""
        if package == self._package and package != "builtins":
            return True
        libraries = (sysconfig.get_path("stdlib"), "<frozen")
        return file is not None and not file.startswith(libraries) and "-packages" not in file


def _is_a_path(text: str) -> bool:
    """One that differs from machine to machine."""
    try:
        return len(text) > 1 and Path(text).is_absolute() and Path(text).exists()
    except OSError:
        return False


def _without_credentials(mapping: Mapping[Any, Any]) -> Iterator[Any]:
    for name, value in list(mapping.items()):
        if not (isinstance(name, str) and isinstance(value, str | None) and _CREDENTIAL.search(name)):
            yield from (name, value)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _source(function: FunctionType) -> Any:
    found = [
        ast.unparse(node)
        for node in _definitions(function)
        if min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) == function.__code__.co_firstlineno
    ]
    return found or _bytecode(function.__code__)


def _bytecode(code: CodeType) -> list[Any]:
    """For a function whose source is gone, such as one typed at a prompt."""
    return [code.co_code, code.co_names, [_bytecode(c) if isinstance(c, CodeType) else c for c in code.co_consts]]


def _changing_names(owner: FunctionType | type) -> set[str]:
    """Variables that functions in the owner's file change as they run, such as caches and counters."""
    functions = vars(owner).values() if isinstance(owner, type) else [owner]
    function = next((each for each in functions if isinstance(each, FunctionType)), None)
    return _parsed(_file_text(function))[1] if function else set()


def _definitions(function: FunctionType) -> list[Any]:
    return _parsed(_file_text(function))[0]


def _file_text(function: FunctionType) -> str:
    try:
        return "".join(inspect.findsource(function.__code__)[0])
    except OSError:
        return ""


@lru_cache(maxsize=32)
def _parsed(text: str) -> tuple[list[Any], set[str]]:
    try:
        definitions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, _DEFINITIONS)]
    except SyntaxError:
        return [], set()
    running = (each for each in definitions if getattr(each, "name", "") != "__init__")
    return definitions, {name for each in running for node in ast.walk(each) for name in _changed_by(node)}


def _changed_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Global(names) | ast.Nonlocal(names):
            return names
        case ast.AugAssign(target=ast.Attribute(attr=name)):
            return [name]
        case ast.Subscript(value=ast.Name(id=name) | ast.Attribute(attr=name), ctx=ast.Store()):
            return [name]
        case ast.Attribute(value=ast.Name(id=name) | ast.Attribute(attr=name), attr=method):
            return [name] if method in _CHANGING_METHODS else []
    return []
