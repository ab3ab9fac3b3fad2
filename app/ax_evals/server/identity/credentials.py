"""A person's own tokens and connected apps."""

from typing import Annotated

from pydantic import Field

from ax_evals.errors import NotFound, PermissionDenied
from ax_evals.records.envelopes import Page, Record
from ax_evals.records.identity import Credential, IssuedToken, Revoked
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import Arguments, InOrg, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Id, Label, NoBoolean
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import NEWEST_FIRST, page_by_age
from ax_evals.server.identity.tokens import new_token, token_digest


class NewToken(Values):
    name: Label
    scopes: Annotated[list[Scope], Field(min_length=1, fail_fast=True)]
    expires_in_days: Annotated[
        Annotated[int, Field(ge=1, le=3650), NoBoolean] | None, Field(description="Null for no expiry")
    ] = 90
    one_organization: Annotated[bool, Field(description="True keeps it out of your other organizations")] = False


class TokenCreate(InOrg):
    values: NewToken


class OnToken(Arguments):
    token_id: Id


class OnApp(Arguments):
    app_id: Id


@operation(None, tool=False, within="account")
async def token_list(call: Call, args: Paged) -> Page[Credential]:
    """Lists your personal tokens that are neither revoked nor expired, newest first. A token with any limit sees only
    itself and those that it issued."""
    return await page_by_age(call, args, Credential, "own_credential_page", NEWEST_FIRST, kind="personal")


@operation(None, effect="adds", tool=False, within="organization")
async def token_create(call: Call, args: TokenCreate) -> Record[IssuedToken]:
    """Issues a personal token. One issued by another token has no more scopes or organizations, expires no later,
    and is revoked with it. An OAuth client cannot issue any."""
    new, token = args.values, new_token()
    if lacking := sorted(set(new.scopes) - call.caller.scopes):
        raise PermissionDenied(f"This credential lacks {lacking[0]}, so it cannot issue a token with it.", lacking[0])
    issued = await call.value(
        "own_token_issue",
        name=new.name,
        scopes=sorted(set(new.scopes)),
        days=new.expires_in_days,
        one_organization=new.one_organization,
        digest=token_digest(token),
    )
    credential = await call.record(Credential, "own_credential_get", id=issued)
    return {"record": {**credential, "token": token}}


@operation(None, effect="irreversible", idempotent=True, tool=False, within="account")
async def token_revoke(call: Call, args: OnToken) -> Record[Revoked]:
    """Revokes one of your personal tokens, with the tokens and invitations that it issued."""
    missing = NotFound("token_id matches none of your tokens. token_list shows them.")
    return {"record": await call.record(Revoked, "own_credential_revoke", missing, id=args.token_id, kind="personal")}


@operation(None, tool=False, within="account")
async def app_list(call: Call, args: Paged) -> Page[Credential]:
    """Lists the OAuth clients that you have connected, newest first. It takes the console, or a personal token with
    no limit, to see them all."""
    return await page_by_age(call, args, Credential, "own_credential_page", NEWEST_FIRST, kind="oauth")


@operation(None, effect="irreversible", idempotent=True, tool=False, within="account")
async def app_revoke(call: Call, args: OnApp) -> Record[Revoked]:
    """Disconnects an app. Its access and refresh tokens stop working at once."""
    missing = NotFound("app_id matches none of your connected apps. app_list shows them.")
    return {"record": await call.record(Revoked, "own_credential_revoke", missing, id=args.app_id, kind="oauth")}
