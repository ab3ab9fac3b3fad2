"""The page where an admin issues, rotates and revokes OAuth clients."""

from typing import Any

from starlette.datastructures import FormData
from starlette.responses import Response
from starlette.routing import Route

from ax_evals.errors import InvalidArgument
from ax_evals.server.core.access import Caller, Scope
from ax_evals.server.identity.scopes import MEANINGS
from ax_evals.server.web.console.account.forms import field, page_org, shown_at
from ax_evals.server.web.console.pages import page, redirect, render
from ax_evals.server.web.state import Request

_PATH = "/admin/clients"


async def _call(request: Request, caller: Caller, operation: str, **arguments: Any) -> Any:
    return await request.state["service"].call(caller, operation, org_id=page_org(request, caller), **arguments)


async def _show(request: Request, caller: Caller, status: int = 200, **context: Any) -> Response:
    shown = {
        "clients": await _call(request, caller, "client_list", page_token=request.query_params.get("page")),
        "organization": (await _call(request, caller, "organization_get"))["record"],
        "meanings": MEANINGS,
        "issued": None,
        "problem": None,
        "entered": FormData(scopes=Scope.READ.value),
    }
    return render(shown_at(request, _PATH), "oauth_clients.html", status, **shown | context)


@page
async def clients(request: Request, caller: Caller) -> Response:
    if request.method != "POST":
        return await _show(request, caller)
    form = request.state["form"]
    try:
        created = await _call(request, caller, "client_create", values=_values(form))
    except InvalidArgument as error:
        return await _show(request, caller, error.status, problem=error.message.replace("values.", ""), entered=form)
    return await _show(request, caller, issued=created["record"])


def _values(form: FormData) -> dict[str, Any]:
    if form.get("test_cases") not in ("hidden", "reveal"):
        raise InvalidArgument("Choose whether test cases stay hidden from this client.")
    if not form.getlist("scopes"):
        raise InvalidArgument("Choose at least one scope.")
    return {
        "name": form.get("name"),
        "kind": form.get("kind"),
        "scopes": [*form.getlist("scopes"), *([Scope.REVEAL] if form["test_cases"] == "reveal" else [])],
        "redirect_uris": str(form.get("redirect_uris", "")).split(),
    }


@page
async def rotate(request: Request, caller: Caller) -> Response:
    rotated = await _call(request, caller, "client_rotate", client_id=field(request, "client_id"))
    return await _show(request, caller, issued=rotated["record"])


@page
async def revoke(request: Request, caller: Caller) -> Response:
    await _call(request, caller, "client_revoke", client_id=field(request, "client_id"))
    return redirect(_PATH)


routes = [
    Route(_PATH, clients, methods=["GET", "POST"]),
    Route(f"{_PATH}/rotate", rotate, methods=["POST"]),
    Route(f"{_PATH}/revoke", revoke, methods=["POST"]),
]
