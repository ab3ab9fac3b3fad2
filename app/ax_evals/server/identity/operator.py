"""What the operator does, straight in the database and as its owner."""

from collections.abc import Iterable

from ax_evals.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound
from ax_evals.records.identity import Role
from ax_evals.server.core.db.session import Row, Session
from ax_evals.server.identity.emails import plain_email
from ax_evals.server.identity.passwords import hash_password, matches
from ax_evals.server.identity.tokens import new_token, revoke_everything, token_digest


async def create_organization(session: Session, name: str) -> str:
    org_id: str | None = await session.value("operator_org_create", name=name)
    if org_id is None:
        raise AlreadyExists(f"There is already an organization named {name!r}.")
    await session.execute("operator_audit", org_id=org_id, action="organization_created", details={"name": name})
    return org_id


async def find_organization(session: Session, org: str) -> str:
    org_id: str | None = await session.value("operator_org_find", org=org)
    if org_id is None:
        raise NotFound(f"There is no organization {org!r}. Create it with `ax admin org-create`.")
    return org_id


async def set_entitlement(session: Session, org_id: str, agent_evals: bool) -> None:
    if await session.execute("operator_org_entitle", org_id=org_id, agent_evals=agent_evals):
        details = {"agent_evals": agent_evals}
        await session.execute("operator_audit", org_id=org_id, action="entitlement_changed", details=details)


def _address(email: str) -> str:
    if address := plain_email(email):
        return address
    raise InvalidArgument(f"{email!r} is not an email address, such as name@example.com.")


async def accounts(session: Session, email: str, org_id: str | None = None) -> list[Row]:
    return await session.rows("operator_accounts", email=_address(email), org_id=org_id)


async def _member(session: Session, org_id: str, email: str) -> Row | None:
    return next((account for account in await accounts(session, email, org_id) if account["role"]), None)


async def find_member(session: Session, org_id: str, email: str) -> str:
    member = await _member(session, org_id, email)
    if member is None:
        raise NotFound(f"{email} is not a member of that organization. `ax admin user-add` adds one.")
    return str(member["id"])


async def find_account(session: Session, email: str) -> str:
    found = await accounts(session, email)
    if not found:
        raise NotFound(f"No account has the address {email}.")
    if len(found) > 1:
        raise FailedPrecondition(f"{len(found)} accounts use {email}. Say which with --org.")
    return str(found[0]["id"])


async def add_user(session: Session, org_id: str, email: str, role: Role | None) -> str:
    """Adds the address's confirmed account, never one that merely claimed it through another's invitation.

    With no role, a member keeps theirs and a newcomer becomes a `member`.
    """
    member = await _member(session, org_id, email)
    user_id: str = member["id"] if member else await session.value("operator_user_confirmed", email=_address(email))
    if role or not member:
        await session.execute("operator_member_set", org_id=org_id, user_id=user_id, role=role or "member")
    return user_id


async def remove_user(session: Session, org_id: str, user_id: str) -> None:
    await session.execute("operator_member_remove", org_id=org_id, user_id=user_id)


async def set_password(session: Session, user_id: str, password: str) -> bool:
    """Replacing a password with a different one is a reset. Returns whether this was."""
    earlier = await session.value("password_of_user", user_id=user_id)
    if earlier is None:
        await session.execute("password_set", user_id=user_id, hash=await hash_password(password))
    elif not await matches(earlier, password):
        await reset_password(session, user_id, password)
        return True
    return False


async def reset_password(session: Session, user_id: str, password: str) -> None:
    """Whoever knew the old password keeps nothing that they got with it."""
    await session.execute("password_set", user_id=user_id, hash=await hash_password(password))
    await session.execute("operator_sso_unlink", user_id=user_id)
    await revoke_everything(session, user_id)
    await session.execute("operator_audit_reset", user_id=user_id)


async def create_token(session: Session, org_id: str, user_id: str, scopes: Iterable[str]) -> str:
    token = new_token()
    await session.execute(
        "operator_token_issue", user_id=user_id, org_id=org_id, scopes=sorted(set(scopes)), digest=token_digest(token)
    )
    return token


async def delete_user(session: Session, user_id: str) -> None:
    await session.execute("operator_user_delete", user_id=user_id)


async def organization_holds(session: Session, org_id: str) -> Row:
    return await session.row("operator_org_holds", org_id=org_id) or {}


async def delete_organization(session: Session, org_id: str) -> None:
    await session.execute("operator_org_delete", org_id=org_id)
