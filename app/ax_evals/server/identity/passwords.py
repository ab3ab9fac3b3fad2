"""Argon2id, off the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from unicodedata import normalize

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from ax_evals.errors import InvalidArgument

SHORTEST, LONGEST = 8, 1024

_hasher = PasswordHasher()
# A hash takes 64 MiB, so a burst of sign-ins queues here and leaves memory and the shared threads alone.
_threads = ThreadPoolExecutor(2, "argon2")


def check_new_password(password: str) -> None:
    if not SHORTEST <= len(password) <= LONGEST:
        raise InvalidArgument(f"A password needs {SHORTEST} to {LONGEST:,} characters.")


def _as_typed_anywhere(password: str) -> bytes:
    """Keyboards differ in how they spell an accented letter."""
    return normalize("NFKC", password[: LONGEST + 1]).encode(errors="surrogateescape")


async def hash_password(password: str) -> str:
    check_new_password(password)
    return await asyncio.wrap_future(_threads.submit(_hasher.hash, _as_typed_anywhere(password)))


async def matches(stored_hash: str | None, password: str) -> bool:
    """Takes as long with no hash as with one, so that timing does not tell whether an account exists."""
    return await asyncio.wrap_future(_threads.submit(_matches, stored_hash, _as_typed_anywhere(password)))


def _matches(stored_hash: str | None, password: bytes) -> bool:
    if stored_hash is None:
        _hasher.hash(password)
        return False
    try:
        return _hasher.verify(stored_hash, password)
    except VerifyMismatchError:
        return False
