"""Clients that introduce themselves, by registering (RFC 7591) or in a metadata document.

Authlib's own endpoint is not used: it refuses a whole registration for one grant type or scope that this server lacks,
where RFC 7591 2 lets a server replace values, and real clients list many.
"""

import time
from datetime import timedelta
from typing import Annotated, Any

import msgspec
from authlib.oauth2.rfc7591 import InvalidClientMetadataError, InvalidRedirectURIError

from ax_evals.server.core.db.session import Session
from ax_evals.server.identity.client_ids import new_client_id, new_client_secret
from ax_evals.server.identity.oauth_settings import oauth_settings
from ax_evals.server.identity.redirects import MAX_REDIRECT_URIS, check_redirect_uri
from ax_evals.server.identity.scopes import CHOSEN, EVERYDAY, known_scopes
from ax_evals.server.identity.tokens import token_digest
from ax_evals.server.web.oauth.discovery import AUTH_METHODS
from ax_evals.server.web.sign_in.throttle import spend
from ax_evals.server.web.state import Request

_NAME_LENGTH = 100


class ClientMetadata(msgspec.Struct):
    """What this server uses of RFC 7591 2. Logos and links are never fetched or shown."""

    redirect_uris: Annotated[list[str], msgspec.Meta(max_length=MAX_REDIRECT_URIS)] | None = None
    client_id: str | None = None
    client_name: str | None = None
    scope: str | None = None
    grant_types: list[str] | None = None
    token_endpoint_auth_method: str | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None

    @property
    def name(self) -> str:
        """Drops the invisible characters that could reorder or hide the text around it."""
        visible = "".join(letter if letter.isprintable() else " " for letter in self.client_name or "")
        return " ".join(visible.split())[:_NAME_LENGTH] or "Unnamed client"

    def auth_method(self, usable: list[str], default: str) -> str:
        """Some clients ask for private_key_jwt, which is not supported, but also list methods that are."""
        offered = [self.token_endpoint_auth_method or default, *(self.token_endpoint_auth_methods_supported or ())]
        for method in offered:
            if method in usable:
                return method
        raise InvalidClientMetadataError(f"token_endpoint_auth_method must be {' or '.join(usable)}.")


def read_metadata(body: bytes) -> ClientMetadata:
    try:
        metadata = msgspec.json.decode(body, type=ClientMetadata)
    except msgspec.ValidationError as error:
        raise InvalidClientMetadataError(f"The client's metadata is not valid: {error}.") from None
    except (ValueError, RecursionError):
        raise InvalidClientMetadataError("The client's metadata is not JSON.") from None
    if metadata.grant_types and "authorization_code" not in metadata.grant_types:
        raise InvalidClientMetadataError(
            "grant_types must include authorization_code. For client_credentials, ask an admin for a service account."
        )
    if not metadata.redirect_uris:  # RFC 7591 2
        raise InvalidRedirectURIError("redirect_uris must list at least one address.")
    for index, uri in enumerate(metadata.redirect_uris):
        try:
            check_redirect_uri(uri)
        except ValueError as error:  # RFC 7591 3.2.2
            raise InvalidRedirectURIError(f"redirect_uris[{index}] {error}.") from None
    return metadata


async def count_registration(request: Request, key: str) -> None:
    limits = {key: oauth_settings().oauth_registrations_per_hour}
    await spend(request.state["service"].database, limits, timedelta(hours=1))


async def save_client(
    session: Session, client_id: str, origin: str, metadata: ClientMetadata, secret: str | None = None
) -> None:
    await session.execute(
        "oauth_client_save",
        client_id=client_id,
        origin=origin,
        kind="confidential" if secret else "public",
        name=metadata.name,
        scopes=[scope for scope in known_scopes(metadata.scope) if scope not in CHOSEN] or EVERYDAY,
        redirect_uris=metadata.redirect_uris,
        digest=token_digest(secret) if secret else None,
    )


async def register_client(session: Session, metadata: ClientMetadata) -> dict[str, Any]:
    """The answer of RFC 7591 3.2.1."""
    method = metadata.auth_method(AUTH_METHODS, "client_secret_basic")  # The default of RFC 7591 2.
    client_id, secret = new_client_id(), None if method == "none" else new_client_secret()
    await save_client(session, client_id, "registered", metadata, secret)
    return {
        "client_id": client_id,
        "client_id_issued_at": int(time.time()),
        "client_name": metadata.name,
        "redirect_uris": metadata.redirect_uris,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    } | ({"client_secret": secret, "client_secret_expires_at": 0} if secret else {})
