"""Authlib's authorization server, which is synchronous, bridged to one asyncpg transaction."""

import logging
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from secrets import token_urlsafe
from typing import Any, TypeVar
from urllib.parse import parse_qs

from anyio import from_thread, to_thread
from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import AuthorizationServer, InvalidRequestError, OAuth2Request
from authlib.oauth2.rfc6749.requests import BasicOAuth2Payload
from authlib.oauth2.rfc6749.util import extract_basic_authorization
from starlette.responses import JSONResponse, Response

from ax_evals.server.core.db.session import Session
from ax_evals.server.identity.oauth_settings import oauth_settings
from ax_evals.server.identity.tokens import new_token, token_digest
from ax_evals.server.web.oauth.discovery import is_own_resource
from ax_evals.server.web.oauth.models import Client, Grant
from ax_evals.server.web.state import Request

T = TypeVar("T")

# Authlib's debug lines hold whole tokens.
logging.getLogger("authlib").setLevel(logging.INFO)


class FormRequest(OAuth2Request[Client, Any]):
    """Parameters from one place alone: the query of an authorization request, or the body of any other."""

    def __init__(self, request: Request, encoded: bytes) -> None:
        public_url = request.state["settings"].public_url
        super().__init__(request.method, public_url + request.url.path, headers=request.headers)
        given = parse_qs(encoded.decode(errors="replace"))  # It drops empty values, as RFC 6749 3.1 asks.
        resources = given.pop("resource", [])  # The one parameter that may repeat (RFC 8707 2).
        self.names_other_resource = not all(is_own_resource(resource, public_url) for resource in resources)
        if any(len(values) > 1 for values in given.values()):  # RFC 6749 3.1, 3.2
            raise InvalidRequestError("A parameter is given more than once.")
        if any("\0" in value for (value,) in given.values()):
            raise InvalidRequestError("A parameter holds a NUL character.")
        self.payload = BasicOAuth2Payload({name: value for name, (value,) in given.items()})

    def take_public_client_from_header(self) -> None:
        """Some libraries send a client without a secret by HTTP Basic too, with an empty password (RFC 6749 2.3.1)."""
        client_id, secret = extract_basic_authorization(self.headers)
        if client_id and not secret:
            self.payload = BasicOAuth2Payload({"client_id": client_id, **self.form})

    @property
    def form(self) -> Mapping[str, str]:
        return self.payload.data

    def check_resource(self) -> None:
        """Tokens are good for this server alone, so it is the default and the only choice (RFC 8707 2)."""
        if self.names_other_resource:
            raise OAuth2Error("The resource is not this server's MCP address.", error="invalid_target")


class Server(AuthorizationServer[Client, Any, Response]):
    """Lives for one request, in a worker thread, and sends its queries back to the event loop."""

    defer_anonymous_errors = False

    def __init__(self, session: Session, public_url: str) -> None:
        super().__init__()
        self.session = session
        self.public_url = public_url
        self.settings = oauth_settings()
        self.register_token_generator("default", self._new_access_token)

    @classmethod
    async def run(cls, request: Request, work: Callable[["Server"], T]) -> T:
        """A refusal that `work` returns is committed, with any revocation that it caused. One that it raises is not."""
        service = request.state["service"]
        async with service.database.transaction("ax_auth", share="oauth") as session:
            return await to_thread.run_sync(work, cls(session, service.settings.public_url))

    def wait(self, query: Callable[..., Coroutine[Any, Any, T]], name: str, /, **parameters: Any) -> T:
        return from_thread.run(partial(query, name, **parameters))

    def value(self, name: str, /, **parameters: Any) -> Any:
        return self.wait(self.session.value, name, **parameters)

    def execute(self, name: str, /, **parameters: Any) -> int:
        return self.wait(self.session.execute, name, **parameters)

    def query_client(self, client_id: str) -> Client | None:
        row = None if "\0" in client_id else self.wait(self.session.row, "oauth_client", client_id=client_id)
        if row is None:
            return None
        # Read after the client's row is locked, so that it is never a secret from before a rotation.
        secret = None if row["kind"] == "public" else self.value("oauth_client_secret", client_id=client_id)
        return Client(**row, secret_digest=secret)

    def find_grant(self, name: str, /, **parameters: Any) -> Grant | None:
        row = self.wait(self.session.row, name, **parameters)
        return Grant(**row) if row else None

    def is_usable(self, grant: Grant) -> bool:
        """False once no organization accepts the grant, so that its client asks the person to sign in again."""
        return bool(self.value("oauth_grant_usable", credential_id=grant.credential_id))

    def end_grant(self, grant: Grant, reason: str) -> None:
        self.execute("oauth_grant_end", credential_id=grant.credential_id, reason=reason)

    def _new_access_token(self, scope: str, request: FormRequest, **_: Any) -> dict[str, Any]:
        seconds = self.settings.oauth_access_token_seconds
        return {"access_token": new_token("axa"), "token_type": "Bearer", "expires_in": seconds, "scope": scope}

    def save_token(self, token: dict[str, Any], request: OAuth2Request[Client, Any]) -> None:
        """Each flow leaves its `Grant` as the request's user."""
        self.execute(
            "oauth_access_token_issue",
            credential_id=request.user.credential_id,
            digest=token_digest(token["access_token"]),
            scopes=token["scope"].split(),
            seconds=token["expires_in"],
            most=self.settings.oauth_max_live_tokens,
        )

    def issue_refresh_token(self, grant: Grant, family: str) -> str:
        token = f"{family}.{token_urlsafe(32)}"
        self.execute(
            "oauth_refresh_token_issue",
            credential_id=grant.credential_id,
            digest=token_digest(token),
            days=self.settings.oauth_refresh_token_days,
            grace=self.settings.oauth_refresh_grace_seconds,
            most=self.settings.oauth_max_live_tokens,
        )
        self.execute("oauth_client_used", client_id=grant.client_id)
        return token

    def create_oauth2_request(self, request: FormRequest) -> FormRequest:
        return request

    def handle_response(self, status: int | None, body: Any, headers: list[tuple[str, str]]) -> Response:
        return respond(status or 200, body, headers)

    def send_signal(self, name: str, *args: Any, **kwargs: Any) -> None:
        """Authlib requires this method, but its signals are not used here."""


def respond(status: int, body: Any, headers: list[tuple[str, str]]) -> Response:
    kind = JSONResponse if isinstance(body, dict) else Response
    return kind(body, status, dict(headers) | {"Cache-Control": "no-store"})  # RFC 6749 5.1


def family_of(refresh_token: str) -> str:
    return refresh_token.partition(".")[0]
