"""`ax admin`: the operator's commands. Server modules are imported only when one of them runs."""

import sys
from collections.abc import Awaitable, Callable
from getpass import getpass
from secrets import token_urlsafe
from typing import TYPE_CHECKING, Annotated, TypeVar

from cyclopts import App, Parameter

from ax_evals.cli.confirming import Yes, confirm
from ax_evals.cli.output import plural, say, warn
from ax_evals.errors import InvalidArgument
from ax_evals.records.identity import Role
from ax_evals.server.core.access import Scope

if TYPE_CHECKING:
    from ax_evals.server.core.db.session import Session

app = App(name="admin", help="Manage organizations, users and tokens, straight in the database.")

T = TypeVar("T")
Org = Annotated[str, Parameter(help="The organization's name or id.")]
PasswordStdin = Annotated[bool, Parameter(negative=(), help="Read the password from standard input.")]

_REVOKED = "Their sessions, tokens and connected apps are revoked."


@app.command
def org_create(name: str, /) -> None:
    """Create an organization, with agent evals enabled."""
    from ax_evals.server.core.arguments import validate
    from ax_evals.server.identity import operator
    from ax_evals.server.identity.organization import OrganizationName
    from ax_evals.server.settings import load_settings

    validate(OrganizationName, {"name": name}, load_settings())
    org_id = _in_database(lambda session: operator.create_organization(session, name))
    say(f"Created organization {name} ({org_id}).")


@app.command
def org_set(name: str, /, *, agent_evals: bool) -> None:
    """Enable or disable agent evals for an organization.

    Args:
        agent_evals: Takes effect on the next call. No data is deleted.
    """
    from ax_evals.server.identity import operator

    async def change(session: "Session") -> None:
        await operator.set_entitlement(session, await operator.find_organization(session, name), agent_evals)

    _in_database(change)
    say(f"Agent evals are {'enabled' if agent_evals else 'disabled'} for {name}.")


@app.command
def user_add(email: str, /, *, org: Org, role: Role | None = None, password_stdin: PasswordStdin = False) -> None:
    """Add a person to an organization, or change their role.

    Args:
        role: By default a newcomer is a member, and a member keeps their role.
    """
    from ax_evals.server.identity import operator

    password = _read_password() if password_stdin else None

    async def add(session: "Session") -> list[str]:
        org_id = await operator.find_organization(session, org)
        user_id = await operator.add_user(session, org_id, email, role)
        accounts = {account["id"]: account["role"] for account in await operator.accounts(session, email, org_id)}
        lines = [f"{email} is in {org} as {accounts[user_id]}."]
        if password is not None and await operator.set_password(session, user_id, password):
            lines.append(f"This replaced their password. {_REVOKED}")
        if len(accounts) > 1:
            lines.append("Another account uses this address. It stays separate, and its password must differ.")
        return lines

    for line in _in_database(add):
        say(line)


@app.command
def user_remove(email: str, /, *, org: Org) -> None:
    """Remove a person from an organization. Their next call there is refused."""
    from ax_evals.server.identity import operator

    async def remove(session: "Session") -> None:
        org_id = await operator.find_organization(session, org)
        await operator.remove_user(session, org_id, await operator.find_member(session, org_id, email))

    _in_database(remove)
    say(f"Removed {email} from {org}.")


@app.command
def user_delete(email: str, /, *, org: str | None = None, yes: Yes = False) -> None:
    """Delete a person's account from the service. What they recorded stays, with no name or address.

    Args:
        org: One of their organizations. Needed only if several accounts use the address.
    """
    from ax_evals.server.identity import operator

    user_id = _in_database(lambda session: _account(session, email, org))
    confirm(f"This deletes the account of {email}, with its memberships, tokens and connected apps.", email, yes=yes)
    _in_database(lambda session: operator.delete_user(session, user_id))
    say(f"Deleted the account of {email}.")


@app.command
def org_delete(name: str, /, *, yes: Yes = False) -> None:
    """Delete an organization with all of its data, and the people whom no other organization knows."""
    from ax_evals.server.identity import operator

    org_id = _in_database(lambda session: operator.find_organization(session, name))
    holds = _in_database(lambda session: operator.organization_holds(session, org_id))
    held = ", ".join(plural(count, kind.removesuffix("s")) for kind, count in holds.items())
    confirm(f"This deletes the organization {name}, with {held} and its audit log.", name, yes=yes)
    _in_database(lambda session: operator.delete_organization(session, org_id))
    say(f"Deleted the organization {name}.")


@app.command
def password_reset(email: str, /, *, org: str | None = None, password_stdin: PasswordStdin = False) -> None:
    """Print a new random password for a person, and revoke their sessions, tokens and connected apps.

    Args:
        org: One of their organizations. Needed only if several accounts use the address.
    """
    from ax_evals.server.identity import operator

    password = _read_password() if password_stdin else token_urlsafe(15)

    async def reset(session: "Session") -> None:
        await operator.reset_password(session, await _account(session, email, org), password)

    _in_database(reset)
    warn(f"Reset the password of {email}. {_REVOKED}")
    if not password_stdin:
        say(password)


@app.command
def token_create(
    email: str, /, *, org: Org, scope: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
) -> None:
    """Print a new personal token for a member.

    Args:
        scope: May be repeated. By default, every scope but org:admin.
    """
    from ax_evals.server.identity import operator

    if unknown := sorted(set(scope) - set(Scope)):
        raise InvalidArgument(f"There is no scope {unknown[0]!r}. The scopes are {', '.join(Scope)}.")

    async def create(session: "Session") -> str:
        org_id = await operator.find_organization(session, org)
        user_id = await operator.find_member(session, org_id, email)
        return await operator.create_token(session, org_id, user_id, scope or set(Scope) - {Scope.ADMIN})

    say(_in_database(create))


async def _account(session: "Session", email: str, org: str | None) -> str:
    from ax_evals.server.identity import operator

    if org is None:
        return await operator.find_account(session, email)
    return await operator.find_member(session, await operator.find_organization(session, org), email)


def _read_password() -> str:
    from ax_evals.server.identity.passwords import check_new_password

    password = getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    check_new_password(password)
    return password


def _in_database(action: Callable[["Session"], Awaitable[T]]) -> T:
    """Runs the action in one transaction, on a database that is up to date."""
    import asyncio

    from ax_evals.server.core.db import embedded, migrate
    from ax_evals.server.core.db.pool import Database
    from ax_evals.server.settings import load_settings

    async def run(url: str) -> T:
        await migrate.migrate(url)
        async with (
            Database.open(load_settings(database_url=url)) as database,
            database.transaction("none", bulk=True) as session,
        ):
            return await action(session)

    settings = load_settings()
    with embedded.database_url(settings.database_url, settings.data_dir) as url:
        return asyncio.run(run(url))
