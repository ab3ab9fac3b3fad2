"""Asking who is at the keyboard before a form is carried out.

The page that asks holds the form's fields, and sends them to the same address again with the password, or with the
proof of a visit to the identity provider. So the answer counts for that one form, and leaves nothing in the cookie.
"""

import json
from secrets import token_urlsafe
from typing import Literal

from ax_evals.errors import AxError
from ax_evals.server.core.access import Caller
from ax_evals.server.core.db.session import Row
from ax_evals.server.identity.tokens import token_digest
from ax_evals.server.web.console.forms.keeping import Fields, safe_to_show
from ax_evals.server.web.console.forms.reading import CORRECTABLE, field, has_current_token
from ax_evals.server.web.sign_in import password_sign_in, sessions, single_sign_on
from ax_evals.server.web.sign_in.addresses import asked_for, in_console
from ax_evals.server.web.sign_in.settings import sign_in_settings
from ax_evals.server.web.state import Request, state_of


class Held(Exception):
    """The form waits for the person. It is no AxError, so that a page's own error handling lets it through."""

    def __init__(
        self, needs: Literal["sign_in", "confirm", "resend"], purpose: str = "", error: AxError | None = None
    ) -> None:
        self.needs, self.purpose, self.error = needs, purpose, error


async def sender(request: Request, *, may_be_locked: bool = False) -> Caller:
    """Who sent the form. Someone whose session has ended, or is locked, signs in on the way."""
    caller = state_of(request).get("caller")
    if caller is None or (sessions.is_locked(caller) and not may_be_locked):
        return await _sign_in(request)
    if not has_current_token(request):
        # The page may have been shown to someone else, so the person sees in whose name it would act.
        raise Held("resend")
    return caller


async def _sign_in(request: Request) -> Caller:
    if "confirm_email" not in request.state["form"]:
        raise Held("sign_in")
    try:
        await password_sign_in.sign_in(request, field(request, "confirm_email"), field(request, "confirm_password"))
    except CORRECTABLE as error:
        raise Held("sign_in", error=error) from None
    caller = await sessions.session_caller(request)
    if caller is None:
        raise Held("sign_in")
    request.state["caller"], request.state["confirmed"] = caller, True
    return caller


async def confirm(request: Request, purpose: str) -> None:
    """Returns only if the person proved who they are with this very form. `purpose` ends "You are about to ..."."""
    if state_of(request).get("confirmed"):
        return None
    user = request.state["identity"]["user"]
    if password := field(request, "confirm_password"):
        try:
            return await password_sign_in.check_password(request, user, password)
        except CORRECTABLE as error:
            raise Held("confirm", purpose, error) from None
    if proof := field(request, "confirm_proof"):
        digest = _proof_digest(proof, user["id"], asked_for(request), safe_to_show(request.state["form"]))
        async with request.state["service"].database.transaction("ax_auth") as session:
            if await session.execute("confirmation_take", digest=digest):
                return None
    raise Held("confirm", purpose)


async def ways_of(request: Request, user_id: str) -> Row:
    """Whether the user can answer with a `password`, and with `sso`."""
    ways = sign_in_settings()
    async with request.state["service"].database.transaction("ax_auth", writes=False) as session:
        (has,) = await session.rows("sign_in_methods", user_id=user_id, issuer=ways.oidc_issuer)
    return {"password": has["password"] and ways.password_sign_in, "sso": has["sso"]}


async def leave_for_provider(request: Request) -> str:
    """Puts the form aside, and returns the identity provider's address."""
    caller = state_of(request).get("caller")
    stays = caller is not None and not sessions.is_locked(caller)
    waiting = single_sign_on.WaitingForm(
        action=in_console(request, asked_for(request)),
        fields=safe_to_show(request.state["form"]),
        user_id=caller.user_id if caller and stays else None,
    )
    return await single_sign_on.begin(request, "/", waiting=waiting)


async def issue_proof(request: Request, user_id: str, path: str, fields: Fields) -> str:
    """Good once, for a few minutes, and only with these fields at this address."""
    proof = token_urlsafe(32)
    async with request.state["service"].database.transaction("ax_auth") as session:
        await session.execute("confirmation_add", digest=_proof_digest(proof, user_id, path, fields))
    return proof


def _proof_digest(proof: str, user_id: str, path: str, fields: Fields) -> bytes:
    return token_digest(json.dumps([proof, user_id, path, fields]))
