"""What the operator's commands, the operations and sign-in all need to know about members."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import asyncpg
from pydantic import AfterValidator

from ax_evals.errors import FailedPrecondition

_ADDRESS = re.compile(r"[^@\s<>,;]{1,64}@[^@\s<>,;]{1,189}")


def plain_email(text: str) -> str | None:
    """The form in which an address is stored and compared, or None if this is no address."""
    address = text.strip()
    if not (_ADDRESS.fullmatch(address) and address.isprintable()):
        return None
    # ASCII letters only: str.lower() would turn the Kelvin sign into `k`, and so one address into another.
    return address.encode().lower().decode()


def _an_email(text: str) -> str:
    if address := plain_email(text):
        return address
    raise ValueError("must be one email address, such as name@example.com")


Email = Annotated[str, AfterValidator(_an_email)]


@contextmanager
def keeping_an_admin() -> Iterator[None]:
    try:
        yield
    except asyncpg.CheckViolationError as error:
        if error.constraint_name != "last_admin":
            raise
        raise FailedPrecondition("That is the organization's last admin. Make someone else an admin first.") from None
