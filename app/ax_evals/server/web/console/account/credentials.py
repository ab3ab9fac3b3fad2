"""Personal tokens and connected apps."""

from starlette.responses import Response

from ax_evals.errors import AxError, InvalidArgument
from ax_evals.server.core.access import Scope
from ax_evals.server.core.operation import Payload
from ax_evals.server.identity.scopes import MEANINGS
from ax_evals.server.web.console.calls import call
from ax_evals.server.web.console.forms.confirming import confirm
from ax_evals.server.web.console.forms.reading import CORRECTABLE, field
from ax_evals.server.web.console.frame import account_page
from ax_evals.server.web.console.links import org_path
from ax_evals.server.web.console.pages import redirect, render, render_form
from ax_evals.server.web.sign_in import sessions
from ax_evals.server.web.state import Request


async def _create_token(request: Request) -> Payload:
    scopes, days, name = request.state["form"].getlist("scope"), field(request, "days"), field(request, "name")
    if not scopes:
        raise InvalidArgument("Choose at least one thing that the token may do.")
    if field(request, "test_cases") == "reveal":
        scopes.append(Scope.REVEAL.value)
    await confirm(request, f"create the token {name}")
    values = {
        "name": name,
        "scopes": scopes,
        "expires_in_days": None if days == "never" else days,
        "one_organization": field(request, "works_in") != "all",
    }
    return dict((await call(request, "token_create", values=values))["record"])


@account_page
async def tokens(request: Request) -> Response:
    issued: Payload | None = None
    error: AxError | None = None
    if request.method == "POST":
        try:
            issued = await _create_token(request)
        except CORRECTABLE as refusal:
            error = refusal
    listed = await call(request, "token_list", page_token=request.query_params.get("page"))
    return render_form(request, "account/tokens.html", error, listed=listed, issued=issued, meanings=MEANINGS)


@account_page
async def revoke_token(request: Request) -> Response:
    await call(request, "token_revoke", token_id=field(request, "id"))
    return redirect(f"{org_path(request)}/account/tokens?done=revoked")


@account_page
async def apps(request: Request) -> Response:
    listed = await call(request, "app_list", page_token=request.query_params.get("page"))
    return render(request, "account/apps.html", listed=listed)


@account_page
async def revoke_app(request: Request) -> Response:
    await call(request, "app_revoke", app_id=field(request, "id"))
    if sessions.shares_host(request.state["settings"]):
        # An app on this machine may have got hold of the cookie, which must not outlast its grant.
        await sessions.renew(request, request.state["caller"])
    return redirect(f"{org_path(request)}/account/apps?done=disconnected")
