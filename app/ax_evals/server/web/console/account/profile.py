"""A person's own account: their organizations and how they sign in."""

from starlette.responses import Response

from ax_evals.errors import AxError
from ax_evals.server.core.access import Caller
from ax_evals.server.web.console.account.forms import CORRECTABLE, field
from ax_evals.server.web.console.pages import page, redirect, render
from ax_evals.server.web.sign_in import password_sign_in, sessions, single_sign_on
from ax_evals.server.web.sign_in.settings import sign_in_settings
from ax_evals.server.web.state import Request


async def _show(request: Request, caller: Caller, error: AxError | None = None) -> Response:
    ways = sign_in_settings()
    async with request.state["service"].database.transaction("ax_auth", writes=False) as session:
        has = await session.row("sign_in_methods", user_id=caller.user_id, issuer=ways.oidc_issuer)
    status = error.status if error else 200
    return render(
        request, "account/profile.html", status, form_action=not ways.oidc_issuer, error=error, ways=ways, has=has
    )


@page
async def account(request: Request, caller: Caller) -> Response:
    if request.method != "POST":
        return await _show(request, caller)
    try:
        cookie = await password_sign_in.change_password(
            request,
            request.state["identity"]["user"],
            field(request, "current"),
            field(request, "password"),
            revoke_all=bool(field(request, "revoke_all")),
        )
    except CORRECTABLE as error:
        return await _show(request, caller, error)
    return sessions.set_cookie(request, redirect("/account?changed=password"), cookie)


@page
async def connect_sso(request: Request, caller: Caller) -> Response:
    return redirect(await single_sign_on.begin(request, "/account", linking=caller.user_id))


@page
async def switch_organization(request: Request, caller: Caller) -> Response:
    await request.state["service"].call(caller, "organization_switch", org_id=field(request, "org_id"))
    return redirect("/")
