"""Reading a sent form, and telling whether one of this site's pages sent it."""

import hmac
import re
from urllib.parse import unquote_to_bytes

from starlette.datastructures import FormData

from ax_evals.errors import (
    AlreadyExists,
    FailedPrecondition,
    InvalidArgument,
    PermissionDenied,
    ResourceExhausted,
)
from ax_evals.server.core.pacing import paced
from ax_evals.server.settings import KIB, MIB
from ax_evals.server.web.bodies import read_at_most
from ax_evals.server.web.sign_in import sessions
from ax_evals.server.web.state import Request

MAX_PUBLIC_FORM_BYTES = 512 * KIB
# Room for the largest case, typed before the session ended. Anyone may send this much.
MAX_SIGNED_OUT_FORM_BYTES = 4 * MIB
# Room for an eval with all the graders that it may have.
MAX_FIELDS = 1000
_WHOLE_ESCAPES = re.compile(rb".{1,2048}[^%]{0,2}", re.DOTALL)
UNREADABLE = "The form could not be read. Reload the page and try again."

# Refusals that are shown beside the form, since the person can put them right there.
CORRECTABLE = (InvalidArgument, AlreadyExists, FailedPrecondition, ResourceExhausted)


def field(request: Request, name: str) -> str:
    """A field of the sent form, which is empty if it was not sent."""
    return str(request.state["form"].get(name, ""))


def has_typed_name(request: Request, name: str) -> bool:
    """For a form that cannot be undone. A page does not show a name's spacing, so that may differ."""
    return field(request, "name_again").split() == name.split()


def refuse_other_sites(request: Request) -> None:
    if "origin" in request.headers and not _browser_vouches(request):
        raise PermissionDenied("This form was sent from another site, so nothing was done.")


async def read_form(request: Request, max_bytes: int) -> FormData:
    refuse_other_sites(request)
    body = await read_at_most(request, max_bytes)
    if body.count(b"&") >= MAX_FIELDS:
        raise InvalidArgument(UNREADABLE)
    try:
        body.decode()
    except ValueError:
        raise InvalidArgument(UNREADABLE) from None
    pairs = [pair.partition(b"=") for pair in body.replace(b"+", b" ").split(b"&") if pair]
    return FormData([(await _unquoted(name), await _unquoted(value)) for name, _, value in pairs])


async def _unquoted(text: bytes) -> str:
    """In pieces, since a large field decoded at once takes many times its size, and holds up other requests."""
    pieces = [unquote_to_bytes(piece[0]) async for piece in paced(_WHOLE_ESCAPES.finditer(text))]
    return b"".join(pieces).decode(errors="replace")


def has_current_token(request: Request) -> bool:
    """False for a page that was opened before the browser last signed in or out."""
    expected = sessions.sent_cookie(request) and sessions.csrf_token(request)
    return bool(expected and hmac.compare_digest(field(request, "csrf_token").encode(), expected.encode()))


def is_from_own_page(request: Request) -> bool:
    return has_current_token(request) or _browser_vouches(request)


def _browser_vouches(request: Request) -> bool:
    """No page can set these headers."""
    public_url = request.state["settings"].public_url
    as_addressed = f"{public_url.partition(':')[0]}://{request.headers.get('host')}"
    return (
        request.headers.get("origin") in (public_url, as_addressed)
        or request.headers.get("sec-fetch-site") == "same-origin"
    )
