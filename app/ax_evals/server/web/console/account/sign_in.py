"""Signing in and out, and accepting an invitation."""

from typing import Any

from starlette.responses import Response

from ax_evals.errors import AxError, FailedPrecondition
from ax_evals.server.core.arguments import Values, validate
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.fields import Label
from ax_evals.server.identity.joining import accept_invitation, find_invitation
from ax_evals.server.identity.tokens import token_digest
from ax_evals.server.web.console.forms import confirming
from ax_evals.server.web.console.forms.reading import CORRECTABLE, field
from ax_evals.server.web.console.frame import identify, public_page
from ax_evals.server.web.console.links import link, org_path
from ax_evals.server.web.console.pages import redirect, render_form
from ax_evals.server.web.origins import addressed_origin
from ax_evals.server.web.sign_in import password_sign_in, sessions, single_sign_on
from ax_evals.server.web.sign_in.addresses import in_console, local_path, without_root
from ax_evals.server.web.sign_in.settings import sign_in_settings
from ax_evals.server.web.state import Request, state_of


class Newcomer(Values):
    name: Label | None


def _show(request: Request, template: str, error: AxError | None = None, **context: Any) -> Response:
    return render_form(request, template, error, form_action=False, ways=sign_in_settings(), **context)


@public_page
async def login(request: Request) -> Response:
    if request.method != "POST":
        next_path = local_path(request.query_params.get("next"))
        public_url = request.state["settings"].public_url
        if sign_in_settings().oidc_issuer and addressed_origin(request.headers, public_url) != public_url:
            # The provider sends the browser back to the public host, so the cookie must be there.
            return redirect(link(f"{public_url}/login", next=next_path))
        return _show(request, "account/login.html", next=next_path)
    next_path = local_path(field(request, "next"))
    try:
        if not sessions.sent_cookie(request):
            raise FailedPrecondition("This browser sent no cookie. Allow cookies for this site, and try again.")
        if field(request, "way") == "sso":
            return redirect(await single_sign_on.begin(request, next_path))
        await password_sign_in.sign_in(request, field(request, "email"), field(request, "password"))
    except CORRECTABLE as error:
        return _show(request, "account/login.html", error, next=next_path)
    return redirect(in_console(request, next_path))


@public_page
async def sso_callback(request: Request) -> Response:
    back = await single_sign_on.finish(request)
    if back.waiting is None:
        return redirect(in_console(request, back.next_path))
    action, fields = back.waiting.action, back.waiting.fields
    proof = back.user_id and await confirming.issue_proof(request, back.user_id, without_root(action), fields)
    if state_of(request).get("new_tab_key"):
        action = in_console(request, action)
    return _show(request, "confirmed_form.html", back.error, action=action, fields=fields, proof=proof)


@public_page
async def invitation(request: Request) -> Response:
    token = request.query_params.get("token", "")
    async with request.state["service"].database.transaction("ax_auth", writes=False) as session:
        invited = await find_invitation(session, token_digest(token))
    if caller := state_of(request).get("caller"):
        await identify(request, caller)
    is_own = caller is not None and request.state["identity"]["user"]["email"] == invited["email"]
    error = None
    if request.method == "POST":
        try:
            return await (_join_signed_in if is_own else _join)(request, invited)
        except CORRECTABLE as refusal:
            error = refusal
    return _show(request, "account/invitation.html", error, invitation=invited, is_own=is_own)


async def _join(request: Request, invited: Row) -> Response:
    way, password = field(request, "way"), field(request, "password")
    if way == "sso":
        return redirect(await single_sign_on.begin(request, "/", invited))
    if way == "new":
        newcomer = validate(Newcomer, {"name": field(request, "name").strip() or None}, request.state["settings"])
        await password_sign_in.sign_up(request, invited, newcomer.name, password)
    elif way == "existing":
        await password_sign_in.sign_in(request, invited["email"], password, invited)
    else:
        raise FailedPrecondition(f"You are no longer signed in as {invited['email']}. Choose how to join.")
    return redirect(f"{org_path(request, invited['org_id'])}/")


async def _join_signed_in(request: Request, invited: Row) -> Response:
    if field(request, "way") != "signed_in":
        raise FailedPrecondition("You have signed in with this address since, so you need no second account.")
    caller = request.state["caller"]
    async with request.state["service"].database.transaction("ax_auth") as session:
        org_id = await accept_invitation(session, invited, caller.user_id)
    await identify(request, caller)
    if any(org["id"] == org_id for org in request.state["identity"]["organizations"]):
        return redirect(f"{org_path(request, org_id)}/")
    # An organization refuses sessions from before it removed the person.
    return redirect(link(in_console(request, "/login"), next=without_root(f"{org_path(request, org_id)}/")))


@public_page
async def logout(request: Request) -> Response:
    async with request.state["service"].database.transaction("ax_auth") as session:
        await sessions.end_session(request, session)
    sessions.forget_browser(request)
    return redirect("/login")
