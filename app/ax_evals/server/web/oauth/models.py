"""Clients and grants, in the shape that Authlib asks of them."""

from dataclasses import dataclass, field
from hmac import compare_digest
from typing import Literal

from authlib.oauth2.rfc6749 import AuthorizationCodeMixin, ClientMixin, TokenMixin

from ax_evals.server.identity.redirects import is_registered
from ax_evals.server.identity.scopes import known_scopes
from ax_evals.server.identity.tokens import token_digest


@dataclass
class Client(ClientMixin):
    client_id: str
    origin: Literal["issued", "registered", "document", "built_in"]
    org_id: str | None
    kind: Literal["public", "confidential", "service"]
    name: str
    scopes: list[str]
    redirect_uris: list[str]
    service_user_id: str | None
    secret_digest: bytes | None = field(repr=False)

    def may_have(self, scope: str) -> bool:
        return self.origin != "issued" or scope in self.scopes

    def get_client_id(self) -> str:
        return self.client_id

    def get_default_redirect_uri(self) -> str | None:
        return self.redirect_uris[0] if len(self.redirect_uris) == 1 else None  # RFC 6749 3.1.2.3

    def get_allowed_scope(self, scope: str | None) -> str | None:
        """Narrows rather than refuses (RFC 6749 3.3), since MCP clients ask for every scope that they discover."""
        return " ".join(filter(self.may_have, known_scopes(scope) or self.scopes)) or None

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        return is_registered(redirect_uri, self.redirect_uris)

    def check_client_secret(self, client_secret: str) -> bool:
        return self.secret_digest is not None and compare_digest(self.secret_digest, token_digest(client_secret))

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return (method == "none") == (self.kind == "public")  # RFC 6749 3.2.1

    def check_response_type(self, response_type: str) -> bool:
        return self.kind != "service"

    def check_grant_type(self, grant_type: str) -> bool:
        return (grant_type == "client_credentials") == (self.kind == "service")  # RFC 6749 4.4


@dataclass
class Grant(AuthorizationCodeMixin, TokenMixin):
    """What a code or a token stands for."""

    credential_id: str
    client_id: str
    scopes: list[str]
    code_challenge: str | None = None
    redirect_uri: str | None = None
    redeemed: bool = True
    code_challenge_method = "S256"

    def check_client(self, client: Client) -> bool:
        return client.client_id == self.client_id

    def get_redirect_uri(self) -> str | None:
        return self.redirect_uri

    def get_scope(self) -> str:
        return " ".join(self.scopes)
