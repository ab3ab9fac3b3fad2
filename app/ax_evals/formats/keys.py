"""Case keys for rows that have no id. They are stored, so the same input must give the same key in every release."""

import re
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from ax_evals.hashing import canon

_KEY_BYTES = 8
_MADE_KEY = re.compile(r"([0-9a-f]{16})(-\d+)?")
_SHORTEST_QUOTE = 8


def input_digest(value: Any) -> bytes:
    """Equal for equal JSON values, whatever the order of their keys."""
    return sha256(canon(value)).digest()


def hashed_key(value: Any) -> str:
    """A key that shows nothing of the value."""
    return input_digest(value)[:_KEY_BYTES].hex()


def is_hashed_key(key: str) -> bool:
    return _MADE_KEY.fullmatch(key) is not None


def quotes_content(key: str, *content: Any, even_one_word: bool = False) -> bool:
    """Whether an id was made from its case: it is one of the case's texts, or either holds the other as a phrase."""
    # A row number or a letter equals an answer only by chance.
    if key.isdecimal() or len(key) < 3:
        return False

    def is_quoted(part: str, whole: str) -> bool:
        return len(part) >= _SHORTEST_QUOTE and (even_one_word or " " in part or not part.isascii()) and part in whole

    return any(key == text or is_quoted(text, key) or is_quoted(key, text) for text in _texts(content))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


class KeyTable:
    """A map from keys to positive numbers that takes 20 bytes an entry, where a dict would take about 150."""

    def __init__(self) -> None:
        self._buckets: dict[bytes, bytearray] = {}

    def add(self, key: str, number: int) -> int:
        """Stores the number and returns 0, unless the key has one already: then that is returned."""
        bucket, name, at = self._find(key)
        if at:
            return int.from_bytes(bucket[at : at + 8])
        bucket += name + number.to_bytes(8)
        return 0

    def has(self, key: str) -> bool:
        return bool(self._find(key)[2])

    def count(self, key: str) -> int:
        """Raises the key's number by one, and returns it."""
        bucket, name, at = self._find(key)
        if not at:
            bucket += name + (1).to_bytes(8)
            return 1
        number = int.from_bytes(bucket[at : at + 8]) + 1
        bucket[at : at + 8] = number.to_bytes(8)
        return number

    def _find(self, key: str) -> tuple[bytearray, bytes, int]:
        """The key's bucket, its name there, and the offset of its number (0 if it has none)."""
        digest = sha256(key.encode()).digest()
        bucket = self._buckets.get(digest[:2])
        if bucket is None:
            bucket = self._buckets[digest[:2]] = bytearray()
        name = digest[2:14]
        at = bucket.find(name)
        return bucket, name, 0 if at < 0 else at + len(name)


class KeyMaker:
    """Gives each value its hashed key, and its repeats `-2`, `-3` and so on."""

    def __init__(self) -> None:
        self._uses = KeyTable()

    def key_for(self, value: Any) -> str:
        key = hashed_key(value)
        use = self._uses.count(key)
        return key if use == 1 else f"{key}-{use}"

    def made(self, key: str) -> bool:
        found = _MADE_KEY.fullmatch(key)
        return found is not None and self._uses.has(found[1])

    def first_of(self, key: str) -> str:
        """For the key of a repeat, the key of the value's first use. Any other key is its own."""
        return key.partition("-")[0] if self.made(key) else key
