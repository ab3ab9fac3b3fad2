"""Console sessions, and the secrets that only their browser can work out.

One cookie does both jobs. Before sign-in it holds a random value that the database does not know, which is enough
to tie a form to its browser. Signing in replaces it.

Browsers send a cookie to every port of a host, and on a loopback address the other ports belong to other programs.
The cookie's path keeps it from an OAuth client's callback, but a program could still lead the browser to that path
on its own port. So there a session has a second secret, the tab key, which travels in the console's addresses and
reaches no other port. Without it the session is locked: it sees no test case and changes nothing.
"""

import hmac
from dataclasses import dataclass, field
from datetime import timedelta
from secrets import token_urlsafe
from urllib.parse import urlsplit

from starlette.responses import Response

from ax_evals.server.core.access import Caller, Scope
from ax_evals.server.core.db.session import Session
from ax_evals.server.identity.redirects import CONSOLE_PATH, is_in_console_path
from ax_evals.server.identity.tokens import authenticate, new_token, token_digest
from ax_evals.server.settings import Settings, is_loopback
from ax_evals.server.web.sign_in.addresses import tab_key
from ax_evals.server.web.state import Request, state_of

SESSION_LIFETIME = timedelta(days=14)
# Changes are refused before they reach an operation, so org:admin only lets the Settings pages be read.
_LOCKED_SCOPES = [Scope.READ, Scope.ADMIN]


@dataclass(frozen=True)
class NewSession:
    cookie: str = field(repr=False)
    tab_key: str | None = field(repr=False)


def shares_host(settings: Settings) -> bool:
    return is_loopback(urlsplit(settings.public_url).hostname or "")


def _cookie_name(settings: Settings) -> str:
    """The prefix stops a sibling subdomain from planting the cookie. It is allowed only with the path `/`."""
    return "ax_console" if shares_host(settings) else "__Host-ax_session"


def receives_cookie(settings: Settings, uri: str) -> bool:
    """Whether a browser sent to `uri` would take the cookie along."""
    parts = urlsplit(uri)
    if shares_host(settings):
        return is_in_console_path(parts)
    return parts.scheme == "https" and parts.hostname == urlsplit(settings.public_url).hostname


def sent_cookie(request: Request) -> str | None:
    return request.cookies.get(_cookie_name(request.state["settings"])) or None


def cookie(request: Request) -> str | None:
    """The one that the browser will hold after this request."""
    return state_of(request).get("new_cookie") or sent_cookie(request)


def with_new_cookie(request: Request, response: Response) -> Response:
    if value := state_of(request).get("new_cookie"):
        settings = request.state["settings"]
        response.set_cookie(
            _cookie_name(settings),
            value,
            int(SESSION_LIFETIME.total_seconds()),
            path=CONSOLE_PATH if shares_host(settings) else "/",
            secure=settings.public_url.startswith("https:"),
            httponly=True,
        )
    return response


async def session_caller(request: Request) -> Caller | None:
    database, held, key = request.state["service"].database, cookie(request), tab_key(request)
    if held is None:
        return None
    unlocked = await authenticate(database, f"{held} {key}", "cookie") if key else None
    return unlocked or await authenticate(database, held, "cookie")


def is_locked(caller: Caller) -> bool:
    return Scope.REVEAL not in caller.scopes


async def start_session(request: Request, session: Session, user_id: str, org_id: str | None = None) -> NewSession:
    """Ends the browser's earlier session. Call `adopt` once the transaction is committed."""
    await end_session(request, session)
    new = NewSession(new_token("axs"), token_urlsafe(16) if shares_host(request.state["settings"]) else None)
    whole = token_digest(f"{new.cookie} {new.tab_key}" if new.tab_key else new.cookie)
    await session.execute(
        "session_start", user_id=user_id, org_id=org_id, scopes=sorted(Scope), lifetime=SESSION_LIFETIME, digest=whole
    )
    if new.tab_key:
        await session.execute("session_add_locked", whole=whole, digest=token_digest(new.cookie), scopes=_LOCKED_SCOPES)
    return new


def adopt(request: Request, new: NewSession) -> None:
    """The rest of the request, and its response, belong to the new session."""
    request.state["new_cookie"], request.state["new_tab_key"] = new.cookie, new.tab_key


async def renew(request: Request, caller: Caller) -> None:
    """Replaces all of the user's sessions with a new one for this browser, so that a copied cookie stops working."""
    async with request.state["service"].database.transaction("ax_auth") as session:
        await session.execute("sessions_end_all", user_id=caller.user_id)
        new = await start_session(request, session, caller.user_id, caller.org_id)
    adopt(request, new)


async def end_session(request: Request, session: Session) -> None:
    if held := cookie(request):
        await session.execute("session_end", digest=token_digest(held))


def forget_browser(request: Request) -> str:
    request.state["new_cookie"] = new_token("axb")
    return request.state["new_cookie"]


def browser_secret(request: Request, purpose: str) -> str:
    """A value that only this browser's cookie yields. A browser that has no cookie is given one."""
    held = cookie(request) or forget_browser(request)
    return hmac.new(token_digest(f"browser {held}"), purpose.encode(), "sha256").hexdigest()


def csrf_token(request: Request) -> str:
    return browser_secret(request, "csrf")
