"""Encrypts what must wait in the database, under a secret that the database never holds."""

from base64 import urlsafe_b64encode
from typing import TYPE_CHECKING, TypeVar

import msgspec

from ax_evals.server.identity.tokens import token_digest

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

T = TypeVar("T")


def _cipher(secret: str) -> "Fernet":
    # Imported on first use, since it would slow every start.
    from cryptography.fernet import Fernet

    return Fernet(urlsafe_b64encode(token_digest(f"seal {secret}")))


def seal(secret: str, value: object) -> bytes:
    return _cipher(secret).encrypt(msgspec.msgpack.encode(value))


def unseal(secret: str, sealed: bytes, shape: type[T]) -> T:
    return msgspec.msgpack.decode(_cipher(secret).decrypt(sealed), type=shape)
