"""Signing in, joining and changing one's password. Each moves the request to a new session.

Several accounts may use one address (see `users.vouching_org_id`), and the password tells them apart. No connection
is held while a hash is worked out.
"""

from datetime import timedelta

from ax_evals.errors import InvalidArgument, PermissionDenied
from ax_evals.server.core.db.pool import Database
from ax_evals.server.core.db.session import Row, Session
from ax_evals.server.identity.emails import plain_email
from ax_evals.server.identity.joining import accept_invitation
from ax_evals.server.identity.passwords import check_new_password, hash_password, matches
from ax_evals.server.identity.tokens import revoke_everything
from ax_evals.server.web.sign_in import throttle
from ax_evals.server.web.sign_in.sessions import adopt, start_session
from ax_evals.server.web.sign_in.settings import sign_in_settings
from ax_evals.server.web.state import Request

PERIOD = timedelta(minutes=15)
# The first is lowest, so that a guesser on one network cannot lock the owner out on another.
FAILURES_BY_EMAIL_AND_NETWORK, FAILURES_BY_EMAIL, FAILURES_BY_NETWORK = 10, 50, 200

_WRONG = "That email address and password do not match an account."


async def sign_in(request: Request, email: str, password: str, invitation: Row | None = None) -> None:
    account = await _account_with(request, plain_email(email) or "", password)
    if account is None:
        raise InvalidArgument(_WRONG)
    await _enter(request, account, invitation)


async def check_password(request: Request, user: Row, password: str) -> None:
    """For someone who is signed in already. Wrong guesses count as they do at sign-in."""
    account = await _account_with(request, user["email"], password, only=user["id"])
    if account is None:
        raise InvalidArgument("That password is not right.")


async def sign_up(request: Request, invitation: Row, name: str | None, password: str) -> None:
    """Only the inviting organization vouches for the address, so other accounts that use it are not touched."""
    check_new_password(password)
    email = invitation["email"]
    if account := await _account_with(request, email, password):
        await _enter(request, account, invitation)
        return
    hashed = await hash_password(password)
    async with _database(request).transaction("ax_auth") as session:
        user_id = await session.value("account_create", email=email, name=name, vouching_org_id=invitation["org_id"])
        await session.execute("password_set", user_id=user_id, hash=hashed)
        started = await start_session(request, session, user_id, await accept_invitation(session, invitation, user_id))
    adopt(request, started)


async def change_password(request: Request, user: Row, current: str, new: str, *, revoke_all: bool) -> None:
    check_new_password(new)
    # This counts even when it succeeds, since a new password is also a guess at other accounts with this address.
    await _spend_attempt(request, user["email"])
    async with _database(request).transaction("ax_auth", writes=False) as session:
        hashes = {row["user_id"]: row["hash"] for row in await session.rows("passwords_of_email", email=user["email"])}
    earlier = hashes.pop(user["id"], None)
    if not await matches(earlier, current):
        raise InvalidArgument("The current password is not right.")
    for other in hashes.values():
        if await matches(other, new):
            raise InvalidArgument("Another account with this address has that password. Choose one to tell them apart.")
    hashed = await hash_password(new)
    async with _database(request).transaction("ax_auth") as session:
        await _hold(session, {"user_id": user["id"], "hash": earlier})
        await session.execute("password_set", user_id=user["id"], hash=hashed)
        await session.execute("sessions_end_all", user_id=user["id"])
        if revoke_all:
            await session.execute("acting_as", user_id=user["id"])
            await revoke_everything(session, user["id"])
        started = await start_session(request, session, user["id"])
    adopt(request, started)


def _database(request: Request) -> Database:
    return request.state["service"].database


async def _spend_attempt(request: Request, email: str) -> dict[str, int]:
    """Counted before the check, so that guesses sent together cannot all slip under the limit."""
    if not sign_in_settings().password_sign_in:
        raise PermissionDenied("Passwords are turned off here. Use single sign-on.")
    network = throttle.client_network(request)
    limits = {
        f"password from {network}": FAILURES_BY_NETWORK,
        f"password of {email}": FAILURES_BY_EMAIL,
        f"password of {email} from {network}": FAILURES_BY_EMAIL_AND_NETWORK,
    }
    await throttle.spend(_database(request), limits, PERIOD)
    return limits


async def _account_with(request: Request, email: str, password: str, only: str | None = None) -> Row | None:
    limits = await _spend_attempt(request, email)
    async with _database(request).transaction("ax_auth", writes=False) as session:
        accounts = await session.rows("passwords_of_email", email=email)
    for account in [each for each in accounts if only in (None, each["user_id"])] or [{"hash": None}]:
        if await matches(account["hash"], password):
            await throttle.refund(_database(request), limits)
            return account
    return None


async def _hold(session: Session, account: Row) -> None:
    if not await session.value("password_hold", **account):
        raise InvalidArgument(_WRONG)


async def _enter(request: Request, account: Row, invitation: Row | None) -> None:
    async with _database(request).transaction("ax_auth") as session:
        await _hold(session, account)
        org_id = await accept_invitation(session, invitation, account["user_id"]) if invitation else None
        started = await start_session(request, session, account["user_id"], org_id)
    adopt(request, started)
