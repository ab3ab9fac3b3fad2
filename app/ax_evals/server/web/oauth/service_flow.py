"""Client credentials (RFC 6749 4.4), by which a service account signs in."""

from typing import Any

from authlib.oauth2.rfc6749 import ClientCredentialsGrant, InvalidGrantError

from ax_evals.server.web.oauth.discovery import AUTH_METHODS
from ax_evals.server.web.oauth.models import Client
from ax_evals.server.web.oauth.server import Server


class ServiceFlow(ClientCredentialsGrant[Client, Any]):
    TOKEN_ENDPOINT_AUTH_METHODS = [method for method in AUTH_METHODS if method != "none"]  # noqa: RUF012  RFC 6749 4.4.2
    server: Server

    def validate_token_request(self) -> None:
        super().validate_token_request()
        client = self.request.client
        grant = self.server.find_grant(
            "oauth_service_grant", user_id=client.service_user_id, client_id=client.client_id
        )
        if grant is None or not self.server.is_usable(grant):
            raise InvalidGrantError("This service account was removed from its organization.")
        self.request.user = grant
