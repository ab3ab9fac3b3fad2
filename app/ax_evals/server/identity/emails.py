"""Email addresses, in the one form in which they are stored and compared."""

import re
from typing import Annotated

from pydantic import AfterValidator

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
