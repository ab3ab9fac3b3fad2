"""The content hash. It is a stored format: the same cases must give the same hash in every release."""

import json
from collections.abc import Iterable
from hashlib import sha256
from math import isfinite
from typing import Any

import msgspec

_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_PLAIN = (str, int, bool, type(None))


def canon(value: Any) -> bytes:
    """`json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()`, several times faster."""
    return _encode_sorted(_with_floats_spelled(value))


def _with_floats_spelled(value: Any) -> Any:
    """The two encoders differ only in floats: 1e+16 against 1e16."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else _with_floats_spelled(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [item if type(item) is str else _with_floats_spelled(item) for item in value]
    if type(value) is float and isfinite(value):
        return msgspec.Raw(repr(value))
    return value if isinstance(value, _PLAIN) else msgspec.Raw(json.dumps(value, allow_nan=False))


def body_digest(canon_input: bytes, canon_expected: bytes, canon_metadata: bytes) -> bytes:
    """Takes the three parts as `canon` gives them, so a caller that needs one again encodes it once."""
    return sha256(b'{"expected":%b,"input":%b,"metadata":%b}' % (canon_expected, canon_input, canon_metadata)).digest()


def case_digest(case_key: str, split: str, tags: Iterable[str], body: bytes) -> bytes:
    return sha256(canon([case_key, split, sorted(set(tags))]) + body).digest()


def content_digest(train: bytes, validation: bytes, test: bytes) -> bytes:
    """Each argument is the SHA-256 of that split's case digests, in the byte order of their keys."""
    return sha256(train + validation + test).digest()


def shown(digest: bytes) -> str:
    return f"sha256:{digest.hex()}"
