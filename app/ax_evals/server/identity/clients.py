"""The OAuth clients and service accounts that an organization's admins issue."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from ax_evals.errors import NotFound, PermissionDenied
from ax_evals.records.envelopes import Page, Record
from ax_evals.records.identity import ClientKind, ClientWithSecret, OAuthClient, Role
from ax_evals.server.core.access import LEAST_ROLE, Scope
from ax_evals.server.core.arguments import InOrg, Paged, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import as_shape
from ax_evals.server.core.fields import Label
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import NEWEST_FIRST, Pager
from ax_evals.server.identity.client_ids import new_client_id, new_client_secret
from ax_evals.server.identity.redirects import MAX_REDIRECT_URIS, check_redirect_uri
from ax_evals.server.identity.scopes import in_order
from ax_evals.server.identity.tokens import token_digest


class NewClient(Values):
    name: Label
    kind: ClientKind
    scopes: Annotated[list[Scope], Field(min_length=1, fail_fast=True, description="The most that it can be given")]
    redirect_uris: Annotated[
        list[Annotated[str, AfterValidator(check_redirect_uri)]],
        Field(max_length=MAX_REDIRECT_URIS, description="Needed unless it is a service account"),
    ] = Field([])
    role: Annotated[Role | None, Field(description="Of a service account. Default: the least for its scopes")] = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "service" and self.redirect_uris:
            raise ValueError("a service account signs in by itself, so it takes no redirect_uris")
        if self.kind != "service" and not self.redirect_uris:
            raise ValueError(f"a {self.kind} client needs redirect_uris, where a person returns after signing in")
        if self.kind != "service" and self.role:
            raise ValueError(f"a {self.kind} client acts with the role of whoever signs in, so it takes no role")
        return self


class ClientList(Paged, InOrg):
    pass


class ClientCreate(InOrg):
    values: NewClient


class OnClient(InOrg):
    client_id: Label


@operation(Scope.ADMIN, tool=False, within="organization")
async def client_list(call: Call, args: ClientList) -> Page[OAuthClient]:
    """Lists the organization's OAuth clients and service accounts, newest first, with the revoked ones."""
    pager = Pager.of(call, args)
    after_time, after_client = pager.after or NEWEST_FIRST
    rows = await call.records(
        OAuthClient, "client_page", after_time=after_time, after_client=after_client, limit=pager.limit
    )
    return pager.page(rows, lambda row: (row["created_at"], row["client_id"]))


@operation(Scope.ADMIN, effect="adds", tool=False, within="organization")
async def client_create(call: Call, args: ClientCreate) -> Record[ClientWithSecret]:
    """Issues an OAuth client, held to this organization and to the given scopes, all of which the caller must have.
    A public or confidential client signs in for a person; a service account signs in with client credentials."""
    values, client_id = args.values, new_client_id()
    scopes = in_order(values.scopes)
    await _check_authority(call, values.kind, scopes)
    role = values.role or max((LEAST_ROLE[scope] for scope in values.scopes), key=get_args(Role).index)
    secret = None if values.kind == "public" else new_client_secret()
    await call.execute(
        "client_create",
        client_id=client_id,
        kind=values.kind,
        name=values.name,
        scopes=scopes,
        redirect_uris=list(dict.fromkeys(values.redirect_uris)),
        role=role,
        digest=token_digest(secret) if secret else None,
    )
    client = await _find(call, client_id)
    await _audit(call, "client_created", client, "kind", "scopes", "redirect_uris", "role")
    return {"record": {**client, "client_secret": secret} if secret else as_shape(ClientWithSecret, dict(client))}


@operation(Scope.ADMIN, effect="changes", tool=False, within="organization")
async def client_rotate(call: Call, args: OnClient) -> Record[ClientWithSecret]:
    """Replaces a client's secret. The old secret and the client's access tokens stop at once; people's grants go on
    with the new secret. The caller must have every scope that the client has."""
    client, secret = await _find(call, args.client_id), new_client_secret()
    await _check_authority(call, client["kind"], client["scopes"])
    await call.execute("client_rotate", client_id=args.client_id, digest=token_digest(secret))
    await _audit(call, "client_rotated", client)
    return {"record": {**client, "client_secret": secret}}


@operation(Scope.ADMIN, effect="irreversible", idempotent=True, tool=False, within="organization")
async def client_revoke(call: Call, args: OnClient) -> Record[OAuthClient]:
    """Ends a client's access for good, with every token that it holds. A service account leaves the organization."""
    client = await _find(call, args.client_id)
    if await call.value("client_revoke", client_id=args.client_id):
        await _audit(call, "client_revoked", client)
    return {"record": await _find(call, args.client_id)}


async def _find(call: Call, client_id: str) -> OAuthClient:
    missing = NotFound("client_id matches no client of this organization. client_list shows them.")
    return await call.record(OAuthClient, "client_get", missing, client_id=client_id)


async def _audit(call: Call, action: str, client: Mapping[str, Any], *fields: str) -> None:
    await call.audit(action, **{field: client[field] for field in ("client_id", "name", *fields) if client[field]})


async def _check_authority(call: Call, kind: ClientKind, scopes: Iterable[str]) -> None:
    """Whoever holds a secret has the client's access, so it must be no more than the caller's own."""
    for scope in scopes:
        if scope not in call.caller.scopes:
            raise PermissionDenied(f"This credential lacks the scope {scope}, so it cannot give it to a client.", scope)
    if kind == "service" and await call.value("client_caller_expires"):
        raise PermissionDenied(
            "A token that expires cannot get a service account's secret, which would outlast it. "
            "Use the console or `ax login --admin`."
        )
