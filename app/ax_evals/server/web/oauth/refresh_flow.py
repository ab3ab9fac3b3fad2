"""Refresh tokens (RFC 6749 6), which rotate, and whose late reuse ends the grant (RFC 9700 4.14.2)."""

from typing import Any

from authlib.oauth2.rfc6749 import InvalidGrantError, RefreshTokenGrant
from authlib.oauth2.rfc6749.requests import BasicOAuth2Payload

from ax_evals.server.identity.scopes import known_scopes
from ax_evals.server.identity.tokens import token_digest
from ax_evals.server.web.oauth.discovery import AUTH_METHODS
from ax_evals.server.web.oauth.models import Client, Grant
from ax_evals.server.web.oauth.server import FormRequest, Server, family_of


class RefreshFlow(RefreshTokenGrant[Client, Any, Grant]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS
    server: Server
    request: FormRequest

    def validate_token_request(self) -> None:
        form = self.request.form
        self.request.payload = BasicOAuth2Payload({**form, "scope": " ".join(known_scopes(form.get("scope")))})
        super().validate_token_request()  # RFC 6749 6: the same client, and no scope beyond the grant's.
        grant = self.request.refresh_token
        # Clients refresh twice at once, or lose the answer, so a spent token works a little longer.
        in_time = self.server.value(
            "oauth_refresh_token_spend",
            credential_id=grant.credential_id,
            digest=token_digest(form["refresh_token"]),
            grace=self.server.settings.oauth_refresh_grace_seconds,
        )
        if not in_time:  # RFC 9700 4.14.2: a reused token may be stolen, so the whole grant ends.
            self.server.end_grant(grant, "A spent refresh token was used again.")
            raise InvalidGrantError("This refresh token was already used, so the grant has ended. Sign in again.")

    def authenticate_refresh_token(self, refresh_token: str) -> Grant | None:
        grant = self.server.find_grant("oauth_grant_by_family", digest=token_digest(family_of(refresh_token)))
        return grant if grant and self.server.is_usable(grant) else None

    def authenticate_user(self, refresh_token: Grant) -> Grant:
        return refresh_token

    def save_token(self, token: dict[str, Any]) -> None:
        family = family_of(self.request.form["refresh_token"])
        token["refresh_token"] = self.server.issue_refresh_token(self.request.refresh_token, family)
        super().save_token(token)

    def revoke_old_credential(self, refresh_token: Grant) -> None:
        """Nothing to do: the old refresh token was marked as spent when it was validated."""
