"""Connects to a database URL as providers hand it out, and explains a failure.

asyncpg sends each parameter that it does not know to the server, which refuses it. So those of libpq and of other
drivers are translated or dropped here. One that asks for protection is never just dropped.
"""

import os
import re
import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import asyncpg

from ax_evals.errors import AxError, InvalidArgument, Unavailable

CONNECT_SECONDS = 10
CONNECT_ERRORS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.TargetServerAttributeNotMatched)
NO_CHANNEL_BINDING = "sslmode=verify-full is used in place of channel_binding=require, which the driver lacks."

# These tune another driver's pool, sockets or schema.
_IGNORED = {
    *("schema", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size"),
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"),
    *("client_encoding", "fallback_application_name", "load_balance_hosts", "sslcompression", "sslsni"),
    *("supa", "uselibpqcompat"),
}
# What asyncpg cannot do, each with the values that ask for nothing.
_UNSUPPORTED = {
    "gssencmode": ("disable", "prefer"),
    "sslcertmode": ("allow",),
    **dict.fromkeys(["hostaddr", "require_auth", "requirepeer", "requiressl", "sslcrldir", "sslidentity"], ()),
}
# Its transaction mode has no prepared statements, and its URLs do not say so.
_SUPABASE_POOLER = re.compile(r"\.supabase\.com?:6543\b")
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_OTHER_DRIVERS_MODES = {"true": "require", "no-verify": "require", "false": "disable"}
_MALFORMED = "write it as postgresql://USER:PASSWORD@HOST/DATABASE, with the password percent-encoded."
_NAME_THE_CA = "Download the provider's CA certificate, and add sslrootcert=/path/ca.pem."


@dataclass(frozen=True)
class DatabaseUrl:
    dsn: str = field(repr=False)
    connect_seconds: int | None
    behind_pooler: bool
    asks_for_channel_binding: bool


def _invalid(problem: str) -> InvalidArgument:
    return InvalidArgument(f"AX_DATABASE_URL: {problem}")


def read_url(url: str) -> DatabaseUrl:
    given = _parameters(url)
    for name, harmless in _UNSUPPORTED.items():
        if name in given and given.pop(name) not in harmless:
            raise _invalid(f"the driver cannot honour {name}. Remove it; sslmode=verify-full authenticates the server.")
    seconds = given.pop("connect_timeout", str(CONNECT_SECONDS))
    if not seconds.isdecimal():
        raise _invalid("connect_timeout must be a whole number of seconds.")
    behind_pooler = _take(given, "pgbouncer", ("true", "false")) == "true" or bool(_SUPABASE_POOLER.search(url))
    binding = _take(given, "channel_binding", ("disable", "prefer", "require")) or os.getenv("PGCHANNELBINDING")
    strict = _take(given, "sslaccept", ("strict", "accept_invalid_certs")) == "strict"
    # asyncpg has no channel binding. Checking the certificate and the host name also keeps out a false server.
    _settle_tls(given, must_verify=strict or binding == "require")
    kept = {name: value for name, value in given.items() if name not in _IGNORED}
    return DatabaseUrl(
        f"{url.partition('?')[0]}?{urlencode(kept)}", int(seconds) or None, behind_pooler, binding == "require"
    )


def _parameters(url: str) -> dict[str, str]:
    try:
        parts = urlsplit(url)
        given = dict(parse_qsl(parts.query, strict_parsing=True))
    except ValueError:  # Its text can quote the password.
        raise _invalid(_MALFORMED) from None
    # An unescaped @ / ? or # would make part of the password a host or a database, which errors quote.
    after_host = [parts.path, *(pair for pair in parts.query.split("&") if not pair.startswith(("user=", "password=")))]
    if parts.netloc.count("@") > 1 or any("@" in part for part in after_host) or parts.fragment:
        raise _invalid(_MALFORMED)
    return given


def _take(given: dict[str, str], name: str, allowed: tuple[str, ...]) -> str | None:
    if (value := given.pop(name, None)) not in (None, *allowed):
        raise _invalid(f"{name} must be one of {', '.join(allowed)}.")
    return value


def _settle_tls(given: dict[str, str], *, must_verify: bool) -> None:
    """Leaves `sslmode` and `sslrootcert` as asyncpg understands them, and at least as strict as was asked."""
    spellings = (*_SSL_MODES, *_OTHER_DRIVERS_MODES)
    short = _take(given, "ssl", spellings)
    mode = _take(given, "sslmode", spellings) or short or os.getenv("PGSSLMODE") or ""
    mode = _OTHER_DRIVERS_MODES.get(mode, mode)
    authority = given.get("sslrootcert") or os.getenv("PGSSLROOTCERT")
    if must_verify or authority == "system":
        if mode == "disable":
            raise _invalid("it turns TLS off, and also asks for the server to be checked. Use sslmode=verify-full.")
        mode = "verify-full"
    elif "sslrootcert" in given and not mode:
        mode = "verify-ca"  # By default asyncpg would not look at the file.
    if mode:
        given["sslmode"] = mode
    if mode.startswith("verify-") and not authority and not _has_usual_ca_file():
        if mode == "verify-ca":  # Anyone can get a certificate from a public authority, for a name of their own.
            raise _invalid(f"sslmode=verify-ca needs a CA file. {_NAME_THE_CA} For a public one, use verify-full.")
        authority = "system"
    if authority == "system":
        if not (bundle := ssl.get_default_verify_paths().cafile):
            raise _invalid(f"this machine has no file of public certificate authorities. {_NAME_THE_CA}")
        given["sslrootcert"] = bundle


def _has_usual_ca_file() -> bool:
    try:
        return (Path.home() / ".postgresql/root.crt").exists()
    except (RuntimeError, OSError):  # A container's user may have no home.
        return False


async def connect(dsn: str | None = None, **options: Any) -> "asyncpg.Connection[asyncpg.Record]":
    """Every connection is made here. It keeps prepared statements only if asked to, and never behind a pooler."""
    target = read_url(dsn or "postgresql://")
    options["timeout"] = target.connect_seconds
    if target.behind_pooler or "statement_cache_size" not in options:
        options["statement_cache_size"] = 0
    connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(target.dsn, **options)
    return connection


def explain(error: Exception, url: str) -> AxError:
    """Why `connect` failed. It can name hosts and files, so it is for the operator and not for callers."""
    # A failed certificate check is a ValueError too, but an OSError first.
    if isinstance(error, ValueError | OverflowError) and not isinstance(error, OSError):
        return _invalid(f"{error}." if isinstance(error, asyncpg.ClientConfigurationError) else _MALFORMED)
    for name, path in _parameters(url).items():
        if name in ("sslrootcert", "sslcert", "sslkey", "sslcrl") and path != "system" and not os.access(path, os.R_OK):
            return _invalid(f"cannot read the file {path}, which {name} names. In a container, mount it.")
    cause = getattr(error, "verify_message", None) or str(error) or "timed out"
    advice = _advice(error)
    if isinstance(error, ssl.SSLCertVerificationError) and read_url(url).asks_for_channel_binding:
        advice += f" {NO_CHANNEL_BINDING}"
    return Unavailable(f"AX_DATABASE_URL: could not connect to PostgreSQL ({cause.rstrip('.')}). {advice}".strip())


def _advice(error: Exception) -> str:
    match error:
        case ssl.SSLCertVerificationError() if "mismatch" in error.verify_message:
            return "Use the host name that its certificate has, or sslmode=verify-ca with a CA that signs no other."
        case ssl.SSLCertVerificationError() if "expired" in error.verify_message:
            return "Renew the server's certificate, or the CA file."
        case ssl.SSLCertVerificationError():
            return f"Its certificate is not from a trusted authority. {_NAME_THE_CA}"
        case ssl.SSLError():
            return "sslrootcert takes the CA's certificate, and sslcert and sslkey the client's, all as PEM files."
        case ConnectionError() if "rejected SSL" in str(error):
            return "The URL asks for TLS, which the server does not offer."
        case asyncpg.InvalidPasswordError():
            return "Check the user and the password, which must be percent-encoded."
        case asyncpg.UndefinedObjectError():
            return "Remove that parameter from the URL."
        case socket.gaierror():
            return "Check the host name."
        case OSError():
            return "Check the host and the port, and that the database admits this machine's address."
    return ""
