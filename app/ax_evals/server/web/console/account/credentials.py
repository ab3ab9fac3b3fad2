"""Personal tokens and connected apps."""

from starlette.responses import Response

from ax_evals.errors import AxError, InvalidArgument
from ax_evals.server.core.access import Caller, Scope
from ax_evals.server.core.operation import Payload
from ax_evals.server.identity.scopes import MEANINGS
from ax_evals.server.web.console.account.forms import CORRECTABLE, field
from ax_evals.server.web.console.pages import page, redirect, render
from ax_evals.server.web.state import Request


async def _create_token(request: Request, caller: Caller) -> Payload:
    scopes, days = request.state["form"].getlist("scope"), field(request, "days")
    if not scopes:
        raise InvalidArgument("Choose at least one thing that the token may do.")
    if field(request, "test_cases") == "reveal":
        scopes.append(Scope.REVEAL.value)
    values = {"name": field(request, "name"), "scopes": scopes, "expires_in_days": None if days == "never" else days}
    created = await request.state["service"].call(
        caller, "token_create", org_id=field(request, "org_id"), values=values
    )
    return dict(created["record"])


@page
async def tokens(request: Request, caller: Caller) -> Response:
    issued: Payload | None = None
    error: AxError | None = None
    if request.method == "POST":
        try:
            issued = await _create_token(request, caller)
        except CORRECTABLE as refusal:
            error = refusal
    listed = await request.state["service"].call(caller, "token_list", page_token=request.query_params.get("page"))
    status = error.status if error else 200
    return render(request, "account/tokens.html", status, listed=listed, issued=issued, error=error, meanings=MEANINGS)


@page
async def revoke_token(request: Request, caller: Caller) -> Response:
    await request.state["service"].call(caller, "token_revoke", token_id=field(request, "id"))
    return redirect("/account/tokens")


@page
async def apps(request: Request, caller: Caller) -> Response:
    listed = await request.state["service"].call(caller, "app_list", page_token=request.query_params.get("page"))
    return render(request, "account/apps.html", listed=listed)


@page
async def revoke_app(request: Request, caller: Caller) -> Response:
    await request.state["service"].call(caller, "app_revoke", app_id=field(request, "id"))
    return redirect("/account/apps")
