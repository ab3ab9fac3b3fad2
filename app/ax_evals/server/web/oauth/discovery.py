"""What a client reads after its first 401: where to sign in (RFC 9728), and how (RFC 8414)."""

from typing import Any
from urllib.parse import urlsplit

from ax_evals.server.core.access import Scope
from ax_evals.server.identity.oauth_settings import oauth_settings
from ax_evals.server.identity.scopes import EVERYDAY
from ax_evals.server.web.origins import own_origins

AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"]
GRANT_TYPES = ["authorization_code", "refresh_token", "client_credentials"]


def resource_metadata(public_url: str, addressed_as: str) -> dict[str, Any]:
    return {
        "resource": f"{addressed_as}/mcp",
        "resource_name": "ax-evals",
        "authorization_servers": [public_url],
        # Clients ask for everything listed here.
        "scopes_supported": EVERYDAY,
        "bearer_methods_supported": ["header"],
    }


def server_metadata(public_url: str) -> dict[str, Any]:
    return {
        "issuer": public_url,
        "authorization_endpoint": f"{public_url}/oauth/authorize",
        "token_endpoint": f"{public_url}/oauth/token",
        "registration_endpoint": f"{public_url}/oauth/register",
        "revocation_endpoint": f"{public_url}/oauth/revoke",
        "scopes_supported": list(Scope),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "authorization_response_iss_parameter_supported": True,
        "client_id_metadata_document_supported": oauth_settings().oauth_metadata_documents,
    }


def is_own_resource(resource: str, public_url: str) -> bool:
    """Clients name this server with or without /mcp, a last slash or the default port, and in any letter case."""
    try:
        parts = urlsplit(resource)
    except ValueError:
        return False
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return (
        f"{parts.scheme}://{host}" in own_origins(public_url)
        and parts.path in ("", "/", "/mcp", "/mcp/")
        and not (parts.query or "#" in resource)
    )
