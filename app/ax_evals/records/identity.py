"""People, organizations and credentials."""

from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from ax_evals.records.meaning import Meaning

Role = Literal["viewer", "member", "admin"]


class User(TypedDict):
    id: str
    email: str | None
    name: str | None
    is_service: bool


class Organization(TypedDict):
    id: str
    name: str
    role: Role
    agent_evals_enabled: bool


class Identity(TypedDict):
    user: User
    current_organization: Organization | None
    organizations: list[Organization]
    scopes: list[str]


class OrganizationSettings(TypedDict):
    id: str
    name: str
    agent_evals_enabled: bool
    own_clients_only: bool
    created_at: str


class Member(TypedDict):
    id: str
    email: str
    name: str | None
    email_confirmed: Annotated[bool, Meaning("False if only an invitation link vouches for the address")]
    role: Role
    created_at: str


class Invitation(TypedDict):
    id: str
    email: str
    role: Role
    invited_by: str
    created_at: str
    expires_at: str


class IssuedInvitation(Invitation):
    url: Annotated[str, Meaning("Shown only now")]


class Credential(TypedDict):
    id: str
    name: str | None
    client_id: str | None
    org_id: str
    org_name: Annotated[str | None, Meaning("Null once you have left it")]
    works_in: Annotated[list[str], Meaning("The names of the organizations that it can act in now")]
    scopes: list[str]
    created_at: str
    expires_at: str | None


class IssuedToken(Credential):
    token: Annotated[str, Meaning("Shown only now")]


class Revoked(TypedDict):
    id: str
    revoked: bool


ClientKind = Literal["public", "confidential", "service"]


class OAuthClient(TypedDict):
    client_id: str
    name: str
    kind: ClientKind
    scopes: list[str]
    redirect_uris: list[str]
    role: Annotated[Role | None, Meaning("A service account's role, while it is a member")]
    created_at: str
    revoked_at: str | None


class ClientWithSecret(OAuthClient):
    client_secret: NotRequired[Annotated[str, Meaning("Shown this once. A public client has none")]]


class AuditRecord(TypedDict):
    id: str
    action: str
    user_id: Annotated[str | None, Meaning("Null for the operator")]
    user_name: Annotated[str | None, Meaning("An email address, or a service account's name")]
    client_id: str | None
    details: dict[str, Any]
    dataset: Annotated[str | None, Meaning("The agent, eval and dataset concerned, as now named")]
    created_at: str
