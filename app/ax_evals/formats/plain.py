"""Turns the values that Python programs really hold into ones that JSON can."""

import dataclasses
from collections.abc import Awaitable, Mapping
from enum import Enum
from math import isfinite
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import msgspec

# How pydantic, numpy, pandas, torch and the model providers' SDKs give up their data. None of them is imported.
_EXPORT_METHODS = ("model_dump", "tolist", "to_dict", "dict")


def plain(value: Any) -> Any:
    """NaN and the infinities become None, and half a surrogate pair U+FFFD. Its ValueError quotes no content."""
    try:
        return _plain(value)
    except RecursionError:
        raise ValueError("holds itself, or is nested too deeply") from None


def _plain(value: Any) -> Any:
    kind = type(value)
    if kind is str:
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if value is None or kind is int or kind is bool:
        return value
    if kind is float:
        return value if isfinite(value) else None
    if kind is dict:
        return {_key(name): _plain(item) for name, item in value.items()}
    if kind is list:
        return [_plain(item) for item in value]
    return _plain(unwrapped(value))


def _key(name: Any) -> str:
    name = _plain(name)
    return name if type(name) is str else msgspec.json.encode(name).decode()


def unwrapped(value: Any) -> Any:
    """The built-in value that an object stands for. What it holds is left as it is."""
    if value is None or type(value) in (str, int, bool, float, dict, list):
        return value
    if isinstance(value, Enum):
        return value.value
    for builtin in (str, int, float):
        if isinstance(value, builtin):
            return str.__str__(value) if builtin is str else builtin(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (list, tuple)):
        return list(value)
    if isinstance(value, Awaitable):
        raise ValueError(f"holds a {type(value).__name__} that was not awaited")
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}"
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, SimpleNamespace):
        return vars(value)
    try:
        for method in _EXPORT_METHODS:
            if callable(export := getattr(value, method, None)):
                return export()
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return msgspec.to_builtins(value)
    except (TypeError, AttributeError):
        raise ValueError(f"holds a value of type {type(value).__name__}, which JSON cannot hold") from None
