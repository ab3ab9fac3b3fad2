"""Reads JSON from a caller, and refuses values that could not come back as they went in."""

import json
from contextlib import suppress
from math import isfinite
from typing import Any

import msgspec

from ax_evals.errors import InvalidArgument
from ax_evals.server.core.value_count import ValueCount
from ax_evals.server.settings import Settings

encode = msgspec.json.Encoder().encode
encode_lines = msgspec.json.Encoder().encode_lines
decode = msgspec.json.Decoder().decode

# Parsers stop at 4,300 digits, but only some of them count the sign. What one lets in, all must read back.
_TOO_NEGATIVE = -(10**4299)
_TOO_LONG = "holds an integer of more than 4,300 characters. Send it as a string"


def too_deep(settings: Settings) -> str:
    return f"is nested deeper than the limit of {settings.max_json_depth} levels (AX_MAX_JSON_DEPTH)"


def parse(text: bytes | str, what: str, settings: Settings) -> Any:
    if len(text) > settings.max_request_values:
        ValueCount(what, settings).add(text.encode(errors="replace") if isinstance(text, str) else text)
    return parse_counted(text, what, settings)


def parse_counted(text: bytes | str, what: str, settings: Settings) -> Any:
    """For text that a `ValueCount` has been through."""
    with suppress(ValueError, RecursionError):
        return decode(text)
    # The slower parser lets NaN and lone surrogates through, so that `check_storable` can name the field with them.
    try:
        return parse_leniently(text)
    except RecursionError:
        raise InvalidArgument(f"{what} {too_deep(settings)}.") from None
    except json.JSONDecodeError as error:
        raise InvalidArgument(f"{what} is not valid JSON: {error.msg} at character {error.pos + 1}.") from None
    except UnicodeDecodeError:
        raise InvalidArgument(f"{what} is not valid UTF-8.") from None
    except ValueError:
        raise InvalidArgument(f"{what} {_TOO_LONG}.") from None


def parse_leniently(text: bytes | str) -> Any:
    # Given bytes, json.loads would also read UTF-16, in which values cannot be counted.
    return json.loads(text if isinstance(text, str) else text.decode("utf-8-sig", "surrogatepass"))


def check_unicode(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("holds a lone surrogate, which is not valid Unicode") from None


def check_storable(value: Any, settings: Settings) -> None:
    """Walks a parsed value one level at a time."""
    level, depth = [value], 0
    while level:
        below: list[Any] = []
        for item in level:
            kind = type(item)
            if kind is str:
                if not item.isascii():
                    check_unicode(item)
            elif kind is dict or kind is list:
                if depth == settings.max_json_depth:
                    raise ValueError(too_deep(settings))
                below += item
                if kind is dict:
                    below += item.values()
            elif kind is float and not isfinite(item):
                raise ValueError("holds NaN or an infinite number, which JSON cannot store")
            elif kind is int and item <= _TOO_NEGATIVE:
                raise ValueError(_TOO_LONG)
        level, depth = below, depth + 1


def too_large(what: str, setting: str, limit: int) -> str:
    return f"{what} is larger than the limit of {limit:,} bytes (AX_{setting.upper()})."


def check_size(size: int, what: str, setting: str, settings: Settings) -> None:
    limit: int = getattr(settings, setting)
    if size > limit:
        raise InvalidArgument(too_large(what, setting, limit))
