"""Console sessions, and the checks on every form.

One cookie does both jobs. Before sign-in it holds a random value that the database does not know, which is enough
to tie a form to its browser. Signing in replaces it.
"""

import hmac
import re
from datetime import timedelta
from urllib.parse import parse_qsl, urlencode

from starlette.datastructures import FormData
from starlette.responses import RedirectResponse, Response

from ax_evals.errors import InvalidArgument, PermissionDenied
from ax_evals.server.core.access import Caller, Scope
from ax_evals.server.core.db.session import Session
from ax_evals.server.identity.tokens import authenticate, new_token, token_digest
from ax_evals.server.settings import KIB, Settings
from ax_evals.server.web.bodies import read_at_most
from ax_evals.server.web.state import Request

SESSION_LIFETIME = timedelta(days=14)
MAX_FORM_BYTES = 512 * KIB
MAX_FORM_FIELDS = 200

# Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks before they look.
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,8000}")


def _is_https(settings: Settings) -> bool:
    return settings.public_url.startswith("https:")


def cookie_name(settings: Settings) -> str:
    """The prefix stops a sibling subdomain from planting the cookie."""
    return "__Host-ax_session" if _is_https(settings) else "ax_session"


def _cookie(request: Request) -> str | None:
    return request.cookies.get(cookie_name(request.state["settings"])) or None


def set_cookie(request: Request, response: Response, value: str) -> Response:
    settings = request.state["settings"]
    seconds = int(SESSION_LIFETIME.total_seconds())
    response.set_cookie(cookie_name(settings), value, seconds, secure=_is_https(settings), httponly=True)
    return response


async def session_caller(request: Request) -> Caller | None:
    cookie = _cookie(request)
    return await authenticate(request.state["service"].database, cookie, "cookie") if cookie else None


async def start_session(request: Request, session: Session, user_id: str, org_id: str | None = None) -> str:
    """Ends the browser's earlier session, and returns the new one's cookie."""
    await end_session(request, session)
    cookie = new_token("axs")
    await session.execute(
        "session_start",
        user_id=user_id,
        org_id=org_id,
        scopes=sorted(Scope),
        lifetime=SESSION_LIFETIME,
        digest=token_digest(cookie),
    )
    return cookie


async def end_session(request: Request, session: Session) -> None:
    if cookie := _cookie(request):
        await session.execute("session_end", digest=token_digest(cookie))


def browser_secret(request: Request, purpose: str) -> str:
    """A value that only this browser's cookie yields. A page shown before sign-in must also call `keep_browser`."""
    cookie = _cookie(request) or request.scope.setdefault("ax.new_cookie", new_token("axb"))
    return hmac.new(token_digest(f"browser {cookie}"), purpose.encode(), "sha256").hexdigest()


def keep_browser(request: Request, response: Response) -> Response:
    new_cookie = request.scope.get("ax.new_cookie")
    return set_cookie(request, response, new_cookie) if new_cookie else response


def forget_browser(request: Request, response: Response) -> Response:
    return set_cookie(request, response, new_token("axb"))


def csrf_token(request: Request) -> str:
    return browser_secret(request, "csrf")


async def checked_form(request: Request, max_bytes: int = MAX_FORM_BYTES) -> FormData:
    """The fields of a form that one of this site's pages sent from this browser."""
    if not _is_from_this_site(request):
        raise PermissionDenied("This form was sent from another site, so nothing was done.")
    form = await _read_form(request, max_bytes)
    if not hmac.compare_digest(str(form.get("csrf_token", "")).encode(), csrf_token(request).encode()):
        raise PermissionDenied("This form is out of date, or cookies are off. Go back, reload the page and try again.")
    return form


def _is_from_this_site(request: Request) -> bool:
    public_url = request.state["settings"].public_url
    as_addressed = f"{public_url.partition(':')[0]}://{request.headers.get('host')}"
    return (
        request.headers.get("origin") in (None, public_url, as_addressed)
        or request.headers.get("sec-fetch-site") == "same-origin"
    )


async def _read_form(request: Request, max_bytes: int) -> FormData:
    body = await read_at_most(request, max_bytes)
    try:
        return FormData([*parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=MAX_FORM_FIELDS)])
    except ValueError:
        raise InvalidArgument("The form could not be read. Reload the page and try again.") from None


def local_path(wanted: object) -> str:
    """Where to go after signing in: the path asked for if it is on this site, or else the home page."""
    return wanted if isinstance(wanted, str) and _LOCAL_PATH.fullmatch(wanted) else "/"


def sign_in_redirect(request: Request) -> Response:
    path, query = request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
    wanted = f"{path}?{query}".removesuffix("?").replace("\\", "%5C") if request.method in ("GET", "HEAD") else "/"
    return RedirectResponse(f"/login?{urlencode({'next': local_path(wanted)})}", 303)
