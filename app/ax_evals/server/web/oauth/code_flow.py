"""The authorization code grant (RFC 6749 4.1), always with PKCE (RFC 7636)."""

from dataclasses import dataclass
from typing import Any

from authlib.oauth2.rfc6749 import AccessDeniedError, AuthorizationCodeGrant, OAuth2Request
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oauth2.rfc9207 import IssuerParameter

from ax_evals.server.identity.tokens import new_token, token_digest
from ax_evals.server.web.oauth.discovery import AUTH_METHODS
from ax_evals.server.web.oauth.models import Client, Grant
from ax_evals.server.web.oauth.server import FormRequest, Server

_CODE_SECONDS = 120


@dataclass(frozen=True)
class Consent:
    session_id: str
    org_id: str
    scopes: list[str]


class CodeFlow(AuthorizationCodeGrant[Client, Any, Grant]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS
    server: Server
    request: FormRequest

    def validate_authorization_request_payload(self, redirect_uri: str) -> None:
        self.request.check_resource()
        super().validate_authorization_request_payload(redirect_uri)

    def generate_authorization_code(self) -> str:
        return new_token("axg")

    def save_authorization_code(self, code: str, request: OAuth2Request[Client, Any]) -> None:
        consent: Consent = request.user
        saved = self.server.execute(
            "oauth_consent",
            **vars(consent),
            client_id=request.client.client_id,
            digest=token_digest(code),
            code_challenge=request.form["code_challenge"],
            redirect_uri=request.payload.redirect_uri,
            seconds=_CODE_SECONDS,
        )
        if not saved:
            raise AccessDeniedError("That organization does not admit this client.", redirect_uri=self.redirect_uri)

    def query_authorization_code(self, code: str, client: Client) -> Grant | None:
        """Locks the grant, so that of several racing redemptions one is first and the others are replays."""
        grant = self.server.find_grant("oauth_grant_by_code", digest=token_digest(code))
        if grant is None or not grant.check_client(client):  # RFC 6749 4.1.3
            return None
        if grant.redeemed:  # RFC 6749 4.1.2: a replayed code revokes what it issued.
            self.server.end_grant(grant, "Its authorization code was used twice.")
            return None
        return grant if self.server.is_usable(grant) else None

    def authenticate_user(self, authorization_code: Grant) -> Grant:
        return authorization_code

    def save_token(self, token: dict[str, Any]) -> None:
        grant, family = self.request.authorization_code, new_token("axr")
        self.server.execute("oauth_code_redeem", credential_id=grant.credential_id, digest=token_digest(family))
        token["refresh_token"] = self.server.issue_refresh_token(grant, family)
        super().save_token(token)

    def delete_authorization_code(self, authorization_code: Grant) -> None:
        """The code is only marked as redeemed, so that a replay is recognized."""


class _AlwaysS256(CodeChallenge):
    SUPPORTED_CODE_CHALLENGE_METHOD = ["S256"]  # noqa: RUF012  RFC 9700 2.1.1; no method means plain (RFC 7636 4.3).

    def is_code_challenge_required(self, request: OAuth2Request[Any, Any]) -> bool:
        return True  # PKCE is required of confidential clients too (OAuth 2.1 4.1.1).


class _Issuer(IssuerParameter):
    def __init__(self, issuer: str) -> None:
        self.issuer = issuer

    def get_issuer(self) -> str:
        return self.issuer


def add_code_flow(server: Server) -> None:
    server.register_grant(CodeFlow, [_AlwaysS256()])
    server.register_extension(_Issuer(server.public_url))  # RFC 9207 2: on errors too.
