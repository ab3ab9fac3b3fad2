"""Single sign-on: sends a browser to the identity provider, and finds the account of the person who comes back."""

import time
from dataclasses import dataclass, field
from datetime import timedelta
from secrets import token_urlsafe

from ax_evals.errors import AxError, NotFound, PermissionDenied
from ax_evals.server.core.db.session import Row, Session
from ax_evals.server.identity.joining import accept_invitation, find_invitation
from ax_evals.server.identity.tokens import token_digest
from ax_evals.server.web.sign_in import oidc, throttle
from ax_evals.server.web.sign_in.sealing import seal, unseal
from ax_evals.server.web.sign_in.sessions import adopt, browser_secret, start_session
from ax_evals.server.web.sign_in.settings import sign_in_settings
from ax_evals.server.web.state import Request

CALLBACK_PATH = "/login/sso/callback"
STARTS_A_MINUTE = 300


@dataclass(frozen=True)
class WaitingForm:
    """A form that goes on once the provider has checked the person afresh."""

    action: str
    fields: list[tuple[str, str]]
    user_id: str | None  # Whose session stays as it is. With None, the visit signs in.
    since: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Arrival:
    next_path: str
    waiting: WaitingForm | None
    user_id: str | None = None
    error: AxError | None = None  # Only with a waiting form, which a refusal must not lose.


def _redirect_uri(request: Request) -> str:
    if not sign_in_settings().oidc_issuer:
        raise NotFound("Single sign-on is not set up here.")
    return request.state["settings"].public_url + CALLBACK_PATH


def _secrets(request: Request, state: str) -> dict[str, str]:
    """Worked out from the browser's cookie, so the database never holds them."""
    return {name: browser_secret(request, f"sso {name} {state}") for name in ("nonce", "code_verifier")}


def _flow_digest(request: Request, state: str) -> bytes:
    return token_digest(browser_secret(request, f"sso flow {state}"))


def _form_secret(request: Request, state: str) -> str:
    return browser_secret(request, f"sso form {state}")


async def begin(
    request: Request,
    next_path: str,
    invitation: Row | None = None,
    linking: str | None = None,
    waiting: WaitingForm | None = None,
) -> str:
    """Returns the provider's address to send the browser to. `linking` is the signed-in user to connect."""
    redirect_uri, state, database = _redirect_uri(request), token_urlsafe(24), request.state["service"].database
    limits = {f"sso from {throttle.client_network(request)}": STARTS_A_MINUTE}
    await throttle.spend(database, limits, timedelta(minutes=1))
    url = await oidc.authorization_url(redirect_uri, state, afresh=waiting is not None, **_secrets(request, state))
    async with database.transaction("ax_auth") as session:
        await session.execute(
            "sso_flow_start",
            digest=_flow_digest(request, state),
            next_path=next_path,
            invitation_digest=invitation and invitation["digest"],
            linking_user_id=linking,
            waiting_form=waiting and seal(_form_secret(request, state), waiting),
        )
    return url


async def finish(request: Request) -> Arrival:
    """Moves the request to a new session, unless the visit only confirmed the present one."""
    redirect_uri, state = _redirect_uri(request), request.query_params.get("state", "")
    async with request.state["service"].database.transaction("ax_auth") as session:
        flow = await session.row("sso_flow_take", digest=_flow_digest(request, state))
    if flow is None:
        raise PermissionDenied("This sign-in has expired, or was started in another browser. Start it again.")
    waiting = flow["waiting_form"] and unseal(_form_secret(request, state), flow["waiting_form"], WaitingForm)
    try:
        if not (code := request.query_params.get("code")):
            raise PermissionDenied("The identity provider did not sign you in.")
        since = waiting.since if waiting else None
        person = await oidc.identify(redirect_uri, code, checked_since=since, **_secrets(request, state))
        return Arrival(flow["next_path"], waiting, await _receive(request, person, flow, waiting))
    except AxError as error:
        if waiting is None:
            raise
        return Arrival(flow["next_path"], waiting, error=error)


async def _receive(request: Request, person: oidc.Person, flow: Row, waiting: WaitingForm | None) -> str:
    async with request.state["service"].database.transaction("ax_auth") as session:
        if waiting and waiting.user_id:
            if waiting.user_id != await session.value("sso_user", issuer=person.issuer, subject=person.subject):
                raise PermissionDenied("You signed in at the identity provider as someone else.")
            return waiting.user_id
        user_id, org_id = await _admit(session, person, flow)
        started = await start_session(request, session, user_id, org_id)
    adopt(request, started)
    return user_id


async def _admit(session: Session, person: oidc.Person, flow: Row) -> tuple[str, str | None]:
    email = person.verified_email
    user_id = await session.value("sso_user", issuer=person.issuer, subject=person.subject)
    linked = user_id is not None
    if not linked:
        if email is None:
            raise PermissionDenied(person.why_unverified)
        user_id = await session.value("account_confirmed", email=email)
    if linking := flow["linking_user_id"]:
        if user_id not in (None, linking):
            raise PermissionDenied("That sign-in already belongs to another account here. Sign out to use it.")
        if not await session.execute("account_confirm", user_id=linking, email=email):
            raise PermissionDenied("Sign in at the identity provider with this account's email address.")
        user_id = linking

    invitation = await _invitation(session, flow["invitation_digest"], person, user_id)
    if user_id is None:
        if invitation is None:
            raise PermissionDenied(
                f"No account here signs in as {email} this way. Open your invitation link; or, if you joined with "
                "a password, sign in with it and connect single sign-on under Settings."
            )
        user_id = await session.value("account_create", email=email, name=person.name, vouching_org_id=None)
    if not linked and not await session.execute(
        "sso_link", issuer=person.issuer, subject=person.subject, user_id=user_id
    ):
        raise PermissionDenied(f"The account of {email} belongs to a different person at the identity provider.")
    return user_id, await accept_invitation(session, invitation, user_id) if invitation else None


async def _invitation(session: Session, digest: bytes | None, person: oidc.Person, user_id: str | None) -> Row | None:
    """The one whose link was opened, or else the only one waiting for someone who is in no organization yet."""
    email = person.verified_email
    if digest is None:
        waiting = await session.rows("invitations_of_newcomer", email=email, user_id=user_id)
        return waiting[0] if len(waiting) == 1 else None
    invitation = await find_invitation(session, digest)
    if email is None:
        raise PermissionDenied(person.why_unverified)
    if email != invitation["email"]:
        raise PermissionDenied(f"This invitation is for {invitation['email']}, but you signed in as {email}.")
    return invitation
