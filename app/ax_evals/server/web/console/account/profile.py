"""A person's own account: their organizations and how they sign in."""

from starlette.responses import Response

from ax_evals.errors import AxError
from ax_evals.server.web.console.calls import call
from ax_evals.server.web.console.forms.confirming import ways_of
from ax_evals.server.web.console.forms.reading import CORRECTABLE, field
from ax_evals.server.web.console.frame import account_page
from ax_evals.server.web.console.links import org_path
from ax_evals.server.web.console.pages import redirect, render_form
from ax_evals.server.web.sign_in import password_sign_in, single_sign_on
from ax_evals.server.web.sign_in.addresses import without_root
from ax_evals.server.web.sign_in.settings import sign_in_settings
from ax_evals.server.web.state import Request


async def _show(request: Request, error: AxError | None = None) -> Response:
    ways, has = sign_in_settings(), await ways_of(request, request.state["caller"].user_id)
    return render_form(request, "account/profile.html", error, form_action=not ways.oidc_issuer, ways=ways, has=has)


@account_page
async def account(request: Request) -> Response:
    if request.method != "POST":
        return await _show(request)
    try:
        await password_sign_in.change_password(
            request,
            request.state["identity"]["user"],
            field(request, "current"),
            field(request, "password"),
            revoke_all=bool(field(request, "revoke_all")),
        )
    except CORRECTABLE as error:
        return await _show(request, error)
    return redirect(f"{org_path(request)}/account?done=password")


@account_page
async def connect_sso(request: Request) -> Response:
    back = without_root(f"{org_path(request)}/account")
    return redirect(await single_sign_on.begin(request, back, linking=request.state["caller"].user_id))


@account_page
async def switch_organization(request: Request) -> Response:
    chosen = await call(request, "organization_switch", org_id=field(request, "org_id"))
    return redirect(f"{org_path(request, chosen['record']['id'])}/")
