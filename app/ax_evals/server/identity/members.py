"""The people of an organization, and their roles."""

from ax_evals.errors import NotFound
from ax_evals.records.envelopes import Deleted, Page, Record
from ax_evals.records.identity import Member, Role
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import InOrg, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Id
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import OLDEST_FIRST, page_by_age


class MemberChanges(Values):
    role: Role


class MemberList(Paged, InOrg):
    pass


class OnMember(InOrg):
    member_id: Id


class MemberUpdate(OnMember):
    values: MemberChanges


async def _member(call: Call, args: OnMember) -> Member:
    missing = NotFound("member_id matches no member of this organization. member_list shows them.")
    return await call.record(Member, "member_get", missing, member_id=args.member_id)


@operation(Scope.ADMIN, tool=False, within="organization")
async def member_list(call: Call, args: MemberList) -> Page[Member]:
    """Lists the organization's people in the order they joined. Service accounts are in client_list."""
    return await page_by_age(call, args, Member, "member_page", OLDEST_FIRST)


@operation(Scope.ADMIN, effect="changes", idempotent=True, tool=False, within="organization")
async def member_update(call: Call, args: MemberUpdate) -> Record[Member]:
    """Changes a member's role, from their next call on. The last admin cannot be demoted."""
    member = await _member(call, args)
    await call.execute("member_update", member_id=args.member_id, new_role=args.values.role)
    return {"record": {**member, "role": args.values.role}}


@operation(Scope.ADMIN, effect="irreversible", tool=False, within="organization")
async def member_remove(call: Call, args: OnMember) -> Record[Deleted]:
    """Removes a member. Their next call here is refused, and adding them again revives none of their credentials.
    The last admin cannot be removed."""
    await _member(call, args)
    await call.execute("member_remove", member_id=args.member_id)
    return {"record": {"id": args.member_id, "deleted": True}}
