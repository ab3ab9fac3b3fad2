"""Responses: a template with what every page shares, and a redirect."""

from functools import partial
from typing import Any

from starlette.responses import HTMLResponse, RedirectResponse, Response

from ax_evals.errors import AxError, ResourceExhausted
from ax_evals.server.web.console import links
from ax_evals.server.web.console.forms.keeping import Refill
from ax_evals.server.web.console.templating import environment
from ax_evals.server.web.sign_in import sessions
from ax_evals.server.web.sign_in.addresses import in_console, tab_key
from ax_evals.server.web.state import Request, state_of

_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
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
    caller = state_of(request).get("caller")
    locked = caller is not None and sessions.is_locked(caller)
    shared = {
        "request": request,
        "identity": state_of(request).get("identity"),
        "csrf_token": partial(sessions.csrf_token, request),
        "refill": Refill(request, refused=status >= 400),
        "locked": locked,
        "tab_key": tab_key(request) if caller and not locked else None,
        "console_path": in_console(request),
        "org_path": links.org_path(request),
        "eval_path": partial(links.eval_path, request),
    }
    headers = HEADERS if form_action else HEADERS | {"Content-Security-Policy": _POLICY}
    response = HTMLResponse(environment().get_template(template).render(shared | context), status, headers)
    if isinstance(error := context.get("error"), ResourceExhausted):
        response.headers["Retry-After"] = str(error.retry_after)
    return response


def render_form(request: Request, template: str, error: AxError | None, **context: Any) -> Response:
    """A page with a form, which `error` refused."""
    return render(request, template, error.status if error else 200, error=error, **context)


def redirect(url: str) -> Response:
    return RedirectResponse(url, 303, {"Cache-Control": "no-store"})
