"""A case as it is stored: its JSON as text, with the digests that stand in for it where it may not be read."""

from hashlib import sha256
from typing import Any, NamedTuple

from ax_evals.hashing import body_digest, canon
from ax_evals.server.core.json_values import check_size, encode
from ax_evals.server.settings import Settings

# Between the words of different values, so that a search never matches across two.
_BOUNDARY = "\x01"
_SHORT_DIGEST_BYTES = 16


class Content(NamedTuple):
    input: str
    expected: str
    metadata: str
    folded_text: str
    has_metadata: bool
    body_digest: bytes
    input_digest: bytes
    normal_input_digest: bytes
    expected_digest: bytes


def prepare_content(input: Any, expected: Any, metadata: dict[str, Any], what: str, settings: Settings) -> Content:
    canon_input, canon_expected, canon_metadata = canon(input), canon(expected), canon(metadata)
    check_size(len(canon_input) + len(canon_expected) + len(canon_metadata), what, "max_case_bytes", settings)
    input_words = _words(input, [])
    normal_input = _BOUNDARY.join([" ".join(words.split()) for words in input_words])
    return Content(
        encode(input).decode(),
        encode(expected).decode(),
        encode(metadata).decode(),
        _BOUNDARY.join(input_words if expected is None else _words(expected, input_words)),
        bool(metadata),
        body_digest(canon_input, canon_expected, canon_metadata),
        sha256(canon_input).digest()[:_SHORT_DIGEST_BYTES],
        sha256(normal_input.encode()).digest()[:_SHORT_DIGEST_BYTES] + _nesting_digest(input),
        sha256(canon_expected).digest()[:_SHORT_DIGEST_BYTES],
    )


def _nesting_digest(value: Any) -> bytes:
    """Tells [[1,2],[3]] from [[1],[2,3]], whose words are the same. It is stored, so it must not change."""
    return sha256(_nesting(value).encode()).digest()[:8] if isinstance(value, dict | list) else b""


def _nesting(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + "".join([_nesting(value[key]) for key in sorted(value)]) + "}"
    return "[" + "".join(map(_nesting, value)) + "]" if isinstance(value, list) else "."


def fold(text: str) -> str:
    """Without letter case, and without the one character that PostgreSQL text cannot hold."""
    return text.casefold().replace("\0", "\ufffd")


def _words(value: Any, found: list[str]) -> list[str]:
    """Appends each key and each plain value, folded, and with none of JSON's escapes."""
    if isinstance(value, str):
        found.append(fold(value))
    elif isinstance(value, dict):
        for key in sorted(value):
            found.append(fold(key))
            _words(value[key], found)
    elif isinstance(value, list):
        for item in value:
            _words(item, found)
    else:
        found.append(encode(value).decode())
    return found
