"""What every page shares: the session, the CSRF check, the error page and the response's headers."""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from secrets import token_hex
from typing import Any

from starlette.responses import HTMLResponse, RedirectResponse, Response

from ax_evals.errors import AxError, Internal, ResourceExhausted
from ax_evals.server.core.access import Caller
from ax_evals.server.core.logs import describe, log
from ax_evals.server.web.console.templating import environment
from ax_evals.server.web.sign_in import sessions
from ax_evals.server.web.state import Request

Endpoint = Callable[[Request], Awaitable[Response]]
Handler = Callable[[Request, Caller], Awaitable[Response]]

_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": f"{_POLICY}; form-action 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def render(request: Request, template: str, status: int = 200, *, form_action: bool = True, **context: Any) -> Response:
    """`form_action=False` is for a form whose answer redirects to another site, as sign-in and consent may."""
    shared = {
        "request": request,
        "identity": getattr(request.state, "identity", None),
        "csrf_token": partial(sessions.csrf_token, request),
    }
    headers = HEADERS if form_action else HEADERS | {"Content-Security-Policy": _POLICY}
    return HTMLResponse(environment().get_template(template).render(shared | context), status, headers)


def redirect(url: str) -> Response:
    return RedirectResponse(url, 303, {"Cache-Control": "no-store"})


def error_page(request: Request, error: AxError) -> Response:
    response = render(request, "error.html", error.status, error=error)
    if isinstance(error, ResourceExhausted):
        response.headers["Retry-After"] = str(error.retry_after)
    return response


def public_page(endpoint: Endpoint) -> Endpoint:
    """A page that needs no session. It checks its own forms."""

    @wraps(endpoint)
    async def guarded(request: Request) -> Response:
        try:
            return await endpoint(request)
        except AxError as error:
            return error_page(request, error)
        except Exception as error:
            request_id = token_hex(8)
            log.error("fault", request_id=request_id, **describe(error))
            return error_page(request, Internal(f"The page failed. The operator can look up request {request_id}."))

    return guarded


def page(handler: Handler) -> Endpoint:
    """A page for a signed-in user. It sets `identity` in the request's state and, on a POST, the checked `form`."""

    @public_page
    @wraps(handler)
    async def endpoint(request: Request) -> Response:
        caller = await sessions.session_caller(request)
        if caller is None:
            return sessions.sign_in_redirect(request)
        request.state["service"].rate_limiter.spend(caller.user_id)
        request.state["identity"] = (await request.state["service"].call(caller, "whoami"))["record"]
        if request.method == "POST":
            request.state["form"] = await sessions.checked_form(request, request.state["settings"].max_request_bytes)
        return await handler(request, caller)

    return endpoint
