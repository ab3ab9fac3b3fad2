"""Who the caller is."""

from ax_evals.records.envelopes import Record
from ax_evals.records.identity import Identity, Organization, User
from ax_evals.server.core.arguments import Arguments
from ax_evals.server.core.call import Call
from ax_evals.server.core.operation import operation


@operation(None, within="account")
async def whoami(call: Call, args: Arguments) -> Record[Identity]:
    """Shows who you are signed in as: user, current organization, all your organizations with your role in each,
    and this credential's scopes. Use it when a call is denied."""
    organizations = await call.records(Organization, "own_organizations")
    return {
        "record": {
            "user": await call.record(User, "own_user"),
            "current_organization": next((org for org in organizations if org["id"] == call.caller.org_id), None),
            "organizations": organizations,
            "scopes": sorted(call.caller.scopes),
        }
    }
