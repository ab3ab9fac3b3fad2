"""The audit log."""

from typing import Annotated

from pydantic import Field

from ax_evals.records.envelopes import Page
from ax_evals.records.identity import AuditRecord
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import InOrg, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import NEWEST_FIRST, page_by_age


class AuditList(Paged, InOrg):
    action: Annotated[Label | None, Field(description="Only this action, such as version_revealed")] = None


@operation(Scope.ADMIN, tool=False, within="organization")
async def audit_list(call: Call, args: AuditList) -> Page[AuditRecord]:
    """Lists the audit log, newest first: reveals, publishes, cases leaving the test split, and changes to members,
    clients and tokens. No operation changes or deletes a record."""
    query = "audit_page_of_action" if args.action else "audit_page"
    return await page_by_age(call, args, AuditRecord, query, NEWEST_FIRST, action=args.action)
