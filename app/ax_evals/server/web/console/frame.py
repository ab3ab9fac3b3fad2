"""What happens around every page: the session, the organization, the checks on a form, and errors."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial, wraps
from secrets import token_hex
from uuid import uuid4

from starlette.responses import Response

from ax_evals.errors import AxError, Internal, PermissionDenied
from ax_evals.server.core.access import Caller
from ax_evals.server.core.logs import describe, log
from ax_evals.server.web.console.forms import confirming, files, reading
from ax_evals.server.web.console.forms.keeping import safe_to_show
from ax_evals.server.web.console.forms.once import once
from ax_evals.server.web.console.links import sign_in_path
from ax_evals.server.web.console.pages import redirect, render, render_form
from ax_evals.server.web.sign_in import sessions
from ax_evals.server.web.sign_in.addresses import asked_for, in_console
from ax_evals.server.web.sign_in.settings import sign_in_settings
from ax_evals.server.web.state import Request, state_of

Endpoint = Callable[[Request], Awaitable[Response]]


def public_page(endpoint: Endpoint, max_form_bytes: int = reading.MAX_PUBLIC_FORM_BYTES) -> Endpoint:
    """A page that needs no session. The request's state has its `caller`, if any, and on a POST its `form`."""

    async def act(request: Request) -> Response:
        return sessions.with_new_cookie(request, await _guarded(endpoint, request, not_done=True))

    async def respond(held: ExitStack, request: Request) -> Response:
        caller, failure = None, None
        try:
            caller = await sessions.session_caller(request)
        except Exception as error:
            if request.method != "POST" or files.sends_file(request, endpoint):
                raise
            failure = error  # Raised once the form is read, so that the error page can keep it.
        if caller:
            request.state["caller"] = caller
        if request.method != "POST":
            return await endpoint(request)
        limit = request.state["settings"].max_request_bytes if caller else max_form_bytes
        has_file = files.sends_file(request, endpoint)
        request.state["form"] = await (
            files.read_form(request, held) if has_file else reading.read_form(request, limit)
        )
        if not reading.is_from_own_page(request):
            del state_of(request)["form"]  # No page offers to send it again.
            raise PermissionDenied("This form is out of date, or cookies are off. Reload its page and try again.")
        if failure:
            raise failure
        if reading.field(request, "confirm_way") == "sso":
            return redirect(await confirming.leave_for_provider(request))
        return await once(request, partial(act, request))

    @wraps(endpoint)
    async def framed(request: Request) -> Response:
        with ExitStack() as held:
            response = await _guarded(partial(respond, held), request)
        return response if "set-cookie" in response.headers else sessions.with_new_cookie(request, response)

    return framed


def account_page(endpoint: Endpoint) -> Endpoint:
    """A page for any signed-in person. It sets `identity`, whose current organization is the one in the address."""

    @wraps(endpoint)
    async def signed_in(request: Request) -> Response:
        caller = await confirming.sender(request) if request.method == "POST" else state_of(request).get("caller")
        if caller is None:
            return redirect(sign_in_path(request))
        await identify(request, caller)
        return await endpoint(request)

    return public_page(signed_in, reading.MAX_SIGNED_OUT_FORM_BYTES)


def page(endpoint: Endpoint) -> Endpoint:
    """A page for the members of the organization in its address."""

    @account_page
    @wraps(endpoint)
    async def for_members(request: Request) -> Response:
        if request.state["identity"]["current_organization"] is None:
            raise PermissionDenied("You are not a member of this organization.")
        return await endpoint(request)

    return for_members


async def identify(request: Request, caller: Caller) -> None:
    service = request.state["service"]
    service.rate_limiter.spend(caller.user_id)
    identity = (await service.call(caller, "whoami"))["record"]
    if wanted := request.path_params.get("org_id"):
        current = next((org for org in identity["organizations"] if org["id"] == wanted), None)
        identity["current_organization"] = current
        request.state["caller"] = replace(caller, org_id=current["id"] if current else None)
    request.state["identity"] = identity


async def _guarded(endpoint: Endpoint, request: Request, *, not_done: bool = False) -> Response:
    """`not_done` says that an error means that the form has not taken effect, now or earlier."""
    try:
        try:
            return await endpoint(request)
        except confirming.Held as held:
            return await _ask(request, held)
    except AxError as error:
        return _error_page(request, error, not_done)
    except Exception as error:
        request_id = token_hex(8)
        log.error("fault", request_id=request_id, **describe(error))
        fault = Internal(f"The page failed. The operator can look up request {request_id}.")
        return _error_page(request, fault, not_done)


def _error_page(request: Request, error: AxError, not_done: bool) -> Response:
    form = state_of(request).get("form")
    # With a new id it can be sent again, even if an outage kept the old one from being released.
    fields = [
        (name, str(uuid4()) if name == "form_id" and not_done else value)
        for name, value in (safe_to_show(form) if form else ())
    ]
    action = in_console(request, asked_for(request))
    return render_form(request, "error.html", error, form_action=form is None, action=action, fields=fields)


async def _ask(request: Request, held: confirming.Held) -> Response:
    settings, caller = sign_in_settings(), state_of(request).get("caller")
    ways = {"password": settings.password_sign_in, "sso": bool(settings.oidc_issuer)}
    if caller and "identity" not in state_of(request):
        await identify(request, caller)
    if caller and held.needs == "confirm":
        ways = await confirming.ways_of(request, caller.user_id)
    return render(
        request,
        "held_form.html",
        max(403, held.error.status if held.error else 0),
        form_action=False,
        needs=held.needs,
        purpose=held.purpose,
        error=held.error,
        ways=ways,
        action=in_console(request, asked_for(request)),
        fields=safe_to_show(request.state["form"]),
    )
