"""Members, invitations and the organization's settings."""

from typing import Any

from starlette.responses import Response

from ax_evals.errors import AxError
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.calls import call
from ax_evals.server.web.console.forms.confirming import confirm
from ax_evals.server.web.console.forms.reading import CORRECTABLE, field
from ax_evals.server.web.console.frame import page
from ax_evals.server.web.console.links import link, org_path, shown_at
from ax_evals.server.web.console.pages import redirect, render_form
from ax_evals.server.web.state import Request

_PATH = "/admin/members"


async def _show(request: Request, error: AxError | None = None, issued: Payload | None = None) -> Response:
    query = request.query_params
    return render_form(
        shown_at(request, _PATH),
        "admin/members.html",
        error,
        members=await call(request, "member_list", page_token=query.get("page")),
        invitations=await call(request, "invitation_list", page_token=query.get("invitations")),
        organization=(await call(request, "organization_get"))["record"],
        issued=issued,
    )


async def _change(request: Request, operation: str, done: str, **arguments: Any) -> Response:
    """`done` names the confirmation that the next page shows."""
    try:
        record = (await call(request, operation, **arguments))["record"]
    except CORRECTABLE as error:
        return await _show(request, error)
    stepped_down = record["id"] == request.state["caller"].user_id and record.get("role") != "admin"
    path = org_path(request) + ("/account" if stepped_down else _PATH)
    return redirect(link(path, done=done, page=None if stepped_down else request.query_params.get("page")))


@page
async def members(request: Request) -> Response:
    return await _show(request)


@page
async def change_role(request: Request) -> Response:
    values = {"role": field(request, "role")}
    return await _change(request, "member_update", "role", member_id=field(request, "id"), values=values)


@page
async def remove(request: Request) -> Response:
    return await _change(request, "member_remove", "removed", member_id=field(request, "id"))


@page
async def invite(request: Request) -> Response:
    values = {"email": field(request, "email"), "role": field(request, "role")}
    await confirm(request, f"invite {values['email']}")
    try:
        created = await call(request, "invitation_create", values=values)
    except CORRECTABLE as error:
        return await _show(request, error)
    return await _show(request, issued=created["record"])


@page
async def withdraw_invitation(request: Request) -> Response:
    return await _change(request, "invitation_revoke", "withdrawn", invitation_id=field(request, "id"))


@page
async def restrict_clients(request: Request) -> Response:
    values = {"own_clients_only": field(request, "own_clients_only")}
    return await _change(request, "organization_update", "setting", values=values)
