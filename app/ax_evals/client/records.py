"""Records on their way in and out: checking one against its shape in `ax_evals.records`, and writing JSON.

`Case` and `ImportCounts` give two of those shapes attribute access. A test keeps their fields the same.
"""

import json
from typing import Any, TypeVar, cast

import msgspec

from ax_evals.errors import Internal, InvalidArgument

Record = dict[str, Any]
Shape = TypeVar("Shape")


class Case(msgspec.Struct, frozen=True, gc=False):
    """A snapshot row. With `redacted_held_out`, its input, expected and metadata are `None`."""

    # Pulled files hold these fields in this order, and ax.lock holds those files' hashes.

    case_key: str
    split: str
    tags: list[str] = []
    input: Any = None
    expected: Any = None
    metadata: dict[str, Any] | None = None
    redacted_held_out: bool = False


class ImportCounts(msgspec.Struct, frozen=True):
    created: int
    updated: int
    unchanged: int
    deactivated: int
    skipped: int


def checked(value: Any, shape: type[Shape], operation: str) -> Shape:
    """The value itself and not msgspec's copy, which would lose the fields that a newer server adds."""
    try:
        msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise Internal(
            f"The answer to {operation} is not what this client expects: {error}. "
            "Check that the client and the server are of the same release."
        ) from None
    return cast(Shape, value)


# msgspec would write NaN as null, and so change a value without a word.
_encoder = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=msgspec.to_builtins)


def encode(value: Any, what: str) -> bytes:
    try:
        return _encoder.encode(value).encode()
    except UnicodeEncodeError:
        raise InvalidArgument(f"{what} holds a lone surrogate, which is not Unicode text.") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgument(f"{what} cannot be written as JSON: {error}.") from None
