"""The audit log."""

from typing import Annotated, Any

from pydantic import Field

from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import InOrg, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import page_by_time
from ax_evals.server.core.shapes import Page, Shape


class AuditRecord(Shape):
    id: str
    action: str
    user_id: Annotated[str | None, Field(description="Null for the operator")]
    user_name: Annotated[str | None, Field(description="An email address, or a service account's name")]
    client_id: str | None
    details: dict[str, Any]
    dataset: Annotated[str | None, Field(description="The agent, eval and dataset concerned, as now named")]
    created_at: str


class AuditList(Paged, InOrg):
    action: Annotated[Label | None, Field(description="Only this action, such as version_revealed")] = None


@operation(Scope.ADMIN, Page[AuditRecord], tool=False, within="organization")
async def audit_list(call: Call, args: AuditList) -> Payload:
    """Lists the audit log, newest first: reveals, publishes, cases leaving the test split, and changes to members,
    clients and tokens. No operation changes or deletes a record."""
    query = "audit_page/one_action" if args.action else "audit_page/any_action"
    return await page_by_time(call, args, query, action=args.action)
