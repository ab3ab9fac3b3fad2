"""Who the caller is."""

from ax_evals.server.core.access import Role
from ax_evals.server.core.arguments import Arguments
from ax_evals.server.core.call import Call
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.shapes import Record, Shape


class User(Shape):
    id: str
    email: str | None
    name: str | None
    is_service: bool


class Organization(Shape):
    id: str
    name: str
    role: Role
    agent_evals_enabled: bool


class Identity(Shape):
    user: User
    current_organization: Organization | None
    organizations: list[Organization]
    scopes: list[str]


@operation(None, Record[Identity], within="account")
async def whoami(call: Call, args: Arguments) -> Payload:
    """Shows who you are signed in as: user, current organization, all your organizations with your role in each,
    and this credential's scopes. Use it when a call is denied."""
    organizations = await call.rows("own_organizations")
    return {
        "record": {
            "user": await call.one("own_user"),
            "current_organization": next((org for org in organizations if org["id"] == call.caller.org_id), None),
            "organizations": organizations,
            "scopes": sorted(call.caller.scopes),
        }
    }
