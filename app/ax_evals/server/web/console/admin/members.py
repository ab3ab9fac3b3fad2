"""Members, invitations and the organization's settings."""

from functools import partial
from typing import Any

from starlette.responses import Response

from ax_evals.errors import AxError
from ax_evals.server.core.access import Caller
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.account.forms import CORRECTABLE, field, page_org, shown_at
from ax_evals.server.web.console.pages import page, redirect, render
from ax_evals.server.web.state import Request


async def _show(
    request: Request, caller: Caller, error: AxError | None = None, issued: Payload | None = None
) -> Response:
    call, query = partial(request.state["service"].call, caller, org_id=page_org(request, caller)), request.query_params
    return render(
        shown_at(request, "/admin/members"),
        "admin/members.html",
        error.status if error else 200,
        members=await call("member_list", page_token=query.get("page")),
        invitations=await call("invitation_list", page_token=query.get("invitations")),
        organization=(await call("organization_get"))["record"],
        error=error,
        issued=issued,
    )


async def _change(request: Request, caller: Caller, operation: str, **arguments: Any) -> Response:
    try:
        done = await request.state["service"].call(caller, operation, org_id=page_org(request, caller), **arguments)
    except CORRECTABLE as error:
        return await _show(request, caller, error)
    record = done["record"]
    if "url" in record:
        return await _show(request, caller, issued=record)
    stepped_down = record["id"] == caller.user_id and record.get("role") != "admin"
    return redirect("/account" if stepped_down else "/admin/members")


@page
async def members(request: Request, caller: Caller) -> Response:
    return await _show(request, caller)


@page
async def change_role(request: Request, caller: Caller) -> Response:
    values = {"role": field(request, "role")}
    return await _change(request, caller, "member_update", member_id=field(request, "id"), values=values)


@page
async def remove(request: Request, caller: Caller) -> Response:
    return await _change(request, caller, "member_remove", member_id=field(request, "id"))


@page
async def invite(request: Request, caller: Caller) -> Response:
    values = {"email": field(request, "email"), "role": field(request, "role")}
    return await _change(request, caller, "invitation_create", values=values)


@page
async def withdraw_invitation(request: Request, caller: Caller) -> Response:
    return await _change(request, caller, "invitation_revoke", invitation_id=field(request, "id"))


@page
async def restrict_clients(request: Request, caller: Caller) -> Response:
    values = {"own_clients_only": field(request, "own_clients_only")}
    return await _change(request, caller, "organization_update", values=values)
