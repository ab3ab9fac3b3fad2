"""Invitations: links that an admin passes on, each good for one address, once."""

from typing import Annotated

from pydantic import Field

from ax_evals.errors import AlreadyExists, NotFound
from ax_evals.records.envelopes import Deleted, Page, Record
from ax_evals.records.identity import Invitation, IssuedInvitation, Role
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import InOrg, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Id, NoBoolean
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import NEWEST_FIRST, page_by_age
from ax_evals.server.identity.emails import Email
from ax_evals.server.identity.tokens import new_token, token_digest


class NewInvitation(Values):
    email: Email
    role: Role = "member"
    expires_in_days: Annotated[int, Field(ge=1, le=30), NoBoolean] = 7


class InvitationList(Paged, InOrg):
    pass


class InvitationCreate(InOrg):
    values: NewInvitation


class OnInvitation(InOrg):
    invitation_id: Id


@operation(Scope.ADMIN, tool=False, within="organization")
async def invitation_list(call: Call, args: InvitationList) -> Page[Invitation]:
    """Lists the invitations that can still be accepted, newest first."""
    return await page_by_age(call, args, Invitation, "invitation_page", NEWEST_FIRST)


@operation(Scope.ADMIN, effect="adds", tool=False, within="organization")
async def invitation_create(call: Call, args: InvitationCreate) -> Record[IssuedInvitation]:
    """Makes a single-use link for you to send, replacing any earlier one for that address. Whoever holds the link
    can open an account, so this needs the console, or a personal token with no limit."""
    await call.execute("require_inviter")
    new, token = args.values, new_token("axi")
    if await call.row("member_by_email", email=new.email):
        raise AlreadyExists(f"{new.email} is already a member.")
    await call.execute("invitation_replace", email=new.email)
    invitation = await call.record(
        Invitation,
        "invitation_create",
        email=new.email,
        new_role=new.role,
        days=new.expires_in_days,
        digest=token_digest(token),
    )
    await call.audit("invitation_created", email=new.email, role=new.role)
    return {"record": {**invitation, "url": f"{call.settings.public_url}/invitation?token={token}"}}


@operation(Scope.ADMIN, effect="irreversible", tool=False, within="organization")
async def invitation_revoke(call: Call, args: OnInvitation) -> Record[Deleted]:
    """Withdraws an invitation, so that its link no longer works."""
    missing = NotFound("invitation_id matches no pending invitation of this organization. invitation_list shows them.")
    await call.audit("invitation_revoked", **await call.one("invitation_revoke", missing, id=args.invitation_id))
    return {"record": {"id": args.invitation_id, "deleted": True}}
