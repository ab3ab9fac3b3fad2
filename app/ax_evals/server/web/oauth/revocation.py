"""Token revocation (RFC 7009). Authlib refuses another client's token (2.1), and accepts an unknown one (2.2)."""

from typing import Any

from authlib.oauth2.rfc6749 import OAuth2Request
from authlib.oauth2.rfc7009 import RevocationEndpoint

from ax_evals.server.identity.tokens import token_digest
from ax_evals.server.web.oauth.models import Client, Grant
from ax_evals.server.web.oauth.server import Server, family_of


class Revocation(RevocationEndpoint[Client, Any, Grant]):
    def __init__(self, server: Server) -> None:
        super().__init__(server)
        self.store = server

    def query_token(self, token_string: str, token_type_hint: str) -> Grant | None:
        if token_type_hint == "refresh_token":
            return self.store.find_grant("oauth_grant_by_family", digest=token_digest(family_of(token_string)))
        return self.store.find_grant("oauth_grant_by_access_token", digest=token_digest(token_string))

    def revoke_token(self, token: Grant, request: OAuth2Request[Client, Any]) -> None:
        if request.refresh_token:  # RFC 7009 2.1: its access tokens go with it.
            self.store.end_grant(token, "The client signed out.")
        else:
            self.store.execute("oauth_access_token_revoke", digest=token_digest(request.form["token"]))
