"""The page where an admin issues, rotates and revokes OAuth clients."""

from typing import Any

from starlette.datastructures import FormData
from starlette.responses import Response
from starlette.routing import Route

from ax_evals.errors import AxError, InvalidArgument
from ax_evals.server.core.access import Scope
from ax_evals.server.core.operation import Payload
from ax_evals.server.identity.scopes import MEANINGS
from ax_evals.server.web.console.calls import call
from ax_evals.server.web.console.forms.confirming import confirm
from ax_evals.server.web.console.forms.reading import CORRECTABLE, field
from ax_evals.server.web.console.frame import page
from ax_evals.server.web.console.links import org_path, shown_at
from ax_evals.server.web.console.pages import redirect, render_form
from ax_evals.server.web.state import Request

_PATH = "/admin/clients"


async def _show(request: Request, error: AxError | None = None, issued: Payload | None = None) -> Response:
    listed = await call(request, "client_list", page_token=request.query_params.get("page"))
    return render_form(
        shown_at(request, _PATH), "admin/clients.html", error, clients=listed, meanings=MEANINGS, issued=issued
    )


@page
async def clients(request: Request) -> Response:
    if request.method != "POST":
        return await _show(request)
    try:
        values = _values(request.state["form"])
        await confirm(request, f"create the client {values['name']}")
        created = await call(request, "client_create", values=values)
    except CORRECTABLE as error:
        return await _show(request, error)
    return await _show(request, issued=created["record"])


def _values(form: FormData) -> dict[str, Any]:
    redirect_uris = str(form.get("redirect_uris", "")).split()
    if form.get("test_cases") not in ("hidden", "reveal"):
        raise InvalidArgument("Choose whether test cases stay hidden from this client.")
    if not form.getlist("scopes"):
        raise InvalidArgument("Choose at least one scope.")
    if (form.get("kind") == "service") == bool(redirect_uris):
        raise InvalidArgument("A service account takes no redirect URI. Any other client needs at least one.")
    return {
        "name": form.get("name"),
        "kind": form.get("kind"),
        "scopes": [*form.getlist("scopes"), *([Scope.REVEAL] if form["test_cases"] == "reveal" else [])],
        "redirect_uris": redirect_uris,
    }


@page
async def rotate(request: Request) -> Response:
    await confirm(request, "replace a client's secret")
    rotated = await call(request, "client_rotate", client_id=field(request, "client_id"))
    return await _show(request, issued=rotated["record"])


@page
async def revoke(request: Request) -> Response:
    await call(request, "client_revoke", client_id=field(request, "client_id"))
    return redirect(f"{org_path(request)}{_PATH}?done=revoked")


routes = [
    Route(_PATH, clients, methods=["GET", "POST"]),
    Route(f"{_PATH}/rotate", rotate, methods=["POST"]),
    Route(f"{_PATH}/revoke", revoke, methods=["POST"]),
]
