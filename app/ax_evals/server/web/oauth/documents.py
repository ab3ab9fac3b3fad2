"""Clients whose id is the address of their metadata (draft-ietf-oauth-client-id-metadata-document)."""

from urllib.parse import unquote

from authlib.oauth2.rfc6749 import InvalidClientError

from ax_evals.server.identity.oauth_settings import oauth_settings
from ax_evals.server.identity.redirects import split_plain_uri
from ax_evals.server.web.oauth import fetching
from ax_evals.server.web.oauth.registration import ClientMetadata, read_metadata


def names_document(client_id: str) -> bool:
    return "://" in client_id


def check_document_url(url: str) -> None:
    """Applies the Client ID Metadata Document draft's rules for a client_id URL."""
    if not oauth_settings().oauth_metadata_documents:
        raise InvalidClientError("This server reads no client metadata documents, so the client must register.")
    try:
        parts = split_plain_uri(url)
    except ValueError as error:
        raise InvalidClientError(f"A client_id that is an address {error}.") from None
    if parts.scheme != "https" or parts.path in ("", "/") or {".", ".."} & set(unquote(parts.path).split("/")):
        raise InvalidClientError(
            "A client_id that is an address must use https, and have a path without . or .. in it."
        )


async def read_document(url: str) -> ClientMetadata:
    check_document_url(url)
    try:
        metadata = read_metadata(await fetching.fetch_document(url))
    except fetching.FetchError as error:
        raise InvalidClientError(
            f"The client's metadata document could not be fetched: {error}. If this server cannot reach the "
            "internet, its operator can set AX_OAUTH_METADATA_DOCUMENTS=false, and clients will register instead."
        ) from None
    if metadata.client_id != url:  # Or one site could pose as another's client.
        raise InvalidClientError("The client_id in the metadata document is not the document's own address.")
    metadata.auth_method(["none"], "none")  # A public document can hold no shared secret.
    return metadata
