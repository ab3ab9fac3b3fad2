"""Signing in and out, and accepting an invitation."""

from typing import Any

from starlette.responses import Response

from ax_evals.errors import AxError, ResourceExhausted
from ax_evals.server.core.arguments import Values, validate
from ax_evals.server.core.fields import Label
from ax_evals.server.identity.joining import find_invitation
from ax_evals.server.identity.tokens import token_digest
from ax_evals.server.web.console.account.forms import CORRECTABLE, field
from ax_evals.server.web.console.links import link
from ax_evals.server.web.console.pages import public_page, redirect, render
from ax_evals.server.web.origins import addressed_origin
from ax_evals.server.web.sign_in import password_sign_in, sessions, single_sign_on
from ax_evals.server.web.sign_in.settings import sign_in_settings
from ax_evals.server.web.state import Request


class Newcomer(Values):
    name: Label | None


def _show(request: Request, template: str, error: AxError | None = None, **context: Any) -> Response:
    status = error.status if error else 200
    response = render(request, template, status, form_action=False, error=error, ways=sign_in_settings(), **context)
    if isinstance(error, ResourceExhausted):
        response.headers["Retry-After"] = str(error.retry_after)
    return sessions.keep_browser(request, response)


@public_page
async def login(request: Request) -> Response:
    if request.method != "POST":
        next_path = sessions.local_path(request.query_params.get("next"))
        public_url = request.state["settings"].public_url
        if sign_in_settings().oidc_issuer and addressed_origin(request.headers, public_url) != public_url:
            # The provider sends the browser back to the public host, so the cookie must be there.
            return redirect(link(f"{public_url}/login", next=next_path))
        return _show(request, "account/login.html", next=next_path, email="")
    request.state["form"] = await sessions.checked_form(request)
    next_path, email = sessions.local_path(field(request, "next")), field(request, "email")
    if field(request, "way") == "sso":
        return redirect(await single_sign_on.begin(request, next_path))
    try:
        cookie = await password_sign_in.sign_in(request, email, field(request, "password"))
    except CORRECTABLE as error:
        return _show(request, "account/login.html", error, next=next_path, email=email)
    return sessions.set_cookie(request, redirect(next_path), cookie)


@public_page
async def sso_callback(request: Request) -> Response:
    cookie, next_path = await single_sign_on.finish(request)
    return sessions.set_cookie(request, redirect(next_path), cookie)


@public_page
async def invitation(request: Request) -> Response:
    """Joining always signs in afresh, since an organization refuses sessions from before it removed the person."""
    if request.method == "POST":
        request.state["form"] = await sessions.checked_form(request)
    token = request.query_params.get("token", "")
    async with request.state["service"].database.transaction("ax_auth", writes=False) as session:
        invited = await find_invitation(session, token_digest(token))
    if request.method != "POST":
        return _show(request, "account/invitation.html", invitation=invited)
    way, password = field(request, "way"), field(request, "password")
    if way == "sso":
        return redirect(await single_sign_on.begin(request, "/", invited))
    try:
        if way == "new":
            newcomer = validate(Newcomer, {"name": field(request, "name").strip() or None}, request.state["settings"])
            cookie = await password_sign_in.sign_up(request, invited, newcomer.name, password)
        else:
            cookie = await password_sign_in.sign_in(request, invited["email"], password, invited)
    except CORRECTABLE as error:
        return _show(request, "account/invitation.html", error, invitation=invited)
    return sessions.set_cookie(request, redirect("/"), cookie)


@public_page
async def logout(request: Request) -> Response:
    await sessions.checked_form(request)
    async with request.state["service"].database.transaction("ax_auth") as session:
        await sessions.end_session(request, session)
    return sessions.forget_browser(request, redirect("/login"))
