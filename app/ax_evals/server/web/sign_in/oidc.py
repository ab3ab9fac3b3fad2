"""The exchange with the identity provider, by Authlib's client."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from ax_evals.errors import Unavailable
from ax_evals.server.core.logs import log
from ax_evals.server.web.sign_in import freshness
from ax_evals.server.web.sign_in.email_claims import verified_email, why_unverified
from ax_evals.server.web.sign_in.settings import sign_in_settings

_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Person:
    issuer: str
    subject: str
    verified_email: str | None
    why_unverified: str  # What to tell them, if there is no verified address.
    name: str | None


@cache
def _provider() -> Any:
    # Imported on first use: most deployments never need it, and it would slow every start.
    from authlib.integrations.starlette_client import OAuth

    settings = sign_in_settings()
    return OAuth().register(
        "sso",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret,
        server_metadata_url=f"{(settings.oidc_issuer or '').rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "timeout": _TIMEOUT_SECONDS},
    )


@contextmanager
def _asking_the_provider() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Whatever the provider sent, it is not this service's fault. Only the OAuth error code is safe to log.
        log.warning("sso_failed", error=type(error).__name__, code=str(getattr(error, "error", ""))[:80])
        raise Unavailable(
            "The identity provider could not be reached, or its answer was not valid. "
            "Try again; if it lasts, the operator will find the cause in the log under sso_failed."
        ) from None


async def authorization_url(redirect_uri: str, state: str, *, afresh: bool, nonce: str, code_verifier: str) -> str:
    """`afresh` asks the provider to check the person again, though they are signed in there."""
    again = freshness.parameters(sign_in_settings()) if afresh else {}
    with _asking_the_provider():
        asked = await _provider().create_authorization_url(
            redirect_uri, state=state, nonce=nonce, code_verifier=code_verifier, **again
        )
        return str(asked["url"])


async def identify(
    redirect_uri: str, code: str, *, checked_since: float | None, nonce: str, code_verifier: str
) -> Person:
    """With `checked_since`, the person must have proved who they are to the provider after that time."""
    with _asking_the_provider():
        provider = _provider()
        token = await provider.fetch_access_token(redirect_uri, code=code, code_verifier=code_verifier)
        claims = profile = token["userinfo"] = await provider.parse_id_token(token, nonce)
        domains = sign_in_settings().oidc_owned_domains
        # Some providers, such as Okta, keep the address or its verification out of the ID token.
        settled = verified_email(claims, claims, domains) or claims.keys() & {"email_verified", "xms_edov"}
        if not (settled and "email" in claims) and "userinfo_endpoint" in provider.server_metadata:
            profile = await provider.userinfo(token=token)
        name = profile.get("name")
        person = Person(
            issuer=claims["iss"],
            subject=str(claims["sub"]),
            verified_email=verified_email(claims, profile, domains),
            why_unverified=why_unverified(claims, profile),
            name=name[:200] if isinstance(name, str) and name.isprintable() else None,
        )
    if checked_since is not None:
        required = freshness.requires_auth_time(sign_in_settings(), provider.server_metadata)
        freshness.check(claims.get("auth_time"), checked_since, required=required)
    return person
