"""An organization's own settings, and which organization a console session works in."""

from ax_evals.records.envelopes import Record
from ax_evals.records.identity import OrganizationSettings
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import Arguments, InOrg, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Name, Reference
from ax_evals.server.core.operation import operation


class OrganizationName(Values):
    name: Name


class OrganizationChanges(Values):
    own_clients_only: bool


class OrganizationUpdate(InOrg):
    values: OrganizationChanges


class OrganizationSwitch(Arguments):
    org_id: Reference


@operation(None, tool=False, within="organization")
async def organization_get(call: Call, args: InOrg) -> Record[OrganizationSettings]:
    """Gets the organization's settings."""
    return {"record": await call.record(OrganizationSettings, "organization_get")}


@operation(Scope.ADMIN, effect="changes", idempotent=True, tool=False, within="organization")
async def organization_update(call: Call, args: OrganizationUpdate) -> Record[OrganizationSettings]:
    """With own_clients_only, the only OAuth clients that can act in the organization are those its admins issued.
    Personal tokens and the console are not affected."""
    if await call.execute("organization_update", **args.values.given()):
        await call.audit("organization_changed", **args.values.given())
    return await organization_get(call, args)


@operation(None, effect="changes", idempotent=True, tool=False, within="organization")
async def organization_switch(call: Call, args: OrganizationSwitch) -> Record[OrganizationSettings]:
    """Makes this the current organization of a console session. A token keeps the one that it was issued for."""
    await call.execute("organization_switch")
    return {"record": await call.record(OrganizationSettings, "organization_get")}
