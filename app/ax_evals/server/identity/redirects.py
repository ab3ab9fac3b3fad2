"""Which addresses may be handed an authorization code."""

import re
from urllib.parse import SplitResult, unquote, urlsplit

from ax_evals.server.identity.oauth_settings import oauth_settings
from ax_evals.server.settings import LOOPBACK_HOSTS, is_loopback

MAX_REDIRECT_URIS = 20
# On a loopback address, browsers send the session's cookie to this path on every port.
CONSOLE_PATH = "/console"
# RFC 3986's characters alone, so that a browser finds the same host as the consent page shows.
_URI = re.compile(r"[\w\-.~:/?#\[\]@!$&'()*+,;=%]{1,2000}", re.ASCII)
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?", re.ASCII)


def split_plain_uri(uri: str) -> SplitResult:
    """Raises ValueError, with a clause that says what is wrong."""
    if not _URI.fullmatch(uri):
        raise ValueError("must be a URI of at most 2,000 characters, without spaces or other special characters")
    if "#" in uri:  # RFC 6749 3.1.2
        raise ValueError("must not have a fragment")
    try:
        parts = urlsplit(uri)
        _ = parts.port
    except ValueError:
        raise ValueError("must have a valid host and port") from None
    if "@" in parts.netloc:  # RFC 9700 4.1.1
        raise ValueError("must not have a user name or password")
    if (parts.netloc or parts.scheme in ("http", "https")) and not _HOST_AND_PORT.fullmatch(parts.netloc):
        raise ValueError("must have a valid host and port")
    return parts


def check_redirect_uri(uri: str) -> str:
    parts, schemes = split_plain_uri(uri), oauth_settings().oauth_redirect_schemes
    if not (parts.scheme == "https" or _is_loopback(parts) or parts.scheme in schemes):  # RFC 9700 2.6, RFC 8252 7
        raise ValueError(
            "must use https, http on 127.0.0.1, [::1] or localhost, or an app's scheme from AX_OAUTH_REDIRECT_SCHEMES"
        )
    if is_in_console_path(parts):
        raise ValueError(f"must not, on a loopback address, be under {CONSOLE_PATH} or have . or .. in its path")
    return uri


def is_in_console_path(parts: SplitResult) -> bool:
    """Also true of a path with dot segments, which a browser may resolve to that path."""
    path = f"{unquote(parts.path)}/"
    in_reach = parts.scheme in ("http", "https") and is_loopback(parts.hostname or "")
    return in_reach and (path.startswith(f"{CONSOLE_PATH}/") or "/./" in path or "/../" in path)


def is_registered(uri: str, registered: list[str]) -> bool:
    """An exact match (RFC 9700 2.1), but for the port of a loopback address (RFC 8252 7.3)."""
    try:
        return _comparable(check_redirect_uri(uri)) in map(_comparable, registered)
    except ValueError:
        return False


def stays_on_device(uri: str) -> bool:
    parts = urlsplit(uri)
    return parts.scheme != "https" or parts.hostname in LOOPBACK_HOSTS


def destination(uri: str) -> str:
    """The part that tells a person where the code goes."""
    parts = urlsplit(uri)
    return parts.netloc.lower() if parts.scheme in ("http", "https") else f"{parts.scheme}://{parts.netloc}"


def _is_loopback(parts: SplitResult) -> bool:
    return parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS


def _comparable(uri: str) -> object:
    parts = urlsplit(uri)
    return (parts.hostname, parts.path or "/", parts.query) if _is_loopback(parts) else uri
