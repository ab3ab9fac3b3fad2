"""Whether the identity provider's claims show that an email address is the person's own."""

from collections.abc import Collection, Mapping
from typing import Any

from ax_evals.server.identity.emails import plain_email

Claims = Mapping[str, Any]


def _is_true(claim: object) -> bool:
    return str(claim).lower() in ("true", "1")


def _address(claims: Claims) -> str | None:
    # Never `preferred_username` or `upn`, which only look like addresses.
    email = claims.get("email")
    return plain_email(email) if isinstance(email, str) else None


def _from_entra(id_token: Claims) -> bool:
    return "tid" in id_token


def _is_entra_guest(id_token: Claims) -> bool:
    """Another directory signed them in, so this one's administrators may not have chosen their address."""
    signed_in_elsewhere = id_token.get("idp", id_token["iss"]) != id_token["iss"]
    return _from_entra(id_token) and (signed_in_elsewhere or _is_true(id_token.get("acct")))


def _domain_counts(id_token: Claims) -> bool:
    return "xms_edov" not in id_token and not _is_entra_guest(id_token)


def verified_email(id_token: Claims, profile: Claims, owned_domains: Collection[str]) -> str | None:
    """`profile` is the ID token again, or the userinfo answer. A claim vouches only for the address beside it."""
    if not (email := _address(profile)):
        return None
    # Microsoft Entra ID has no `email_verified`. Its `xms_edov` says that the domain's owner stands behind the address.
    if _is_true(profile.get("email_verified")) or _is_true(profile.get("xms_edov")):
        return email
    return email if _domain_counts(id_token) and email.rpartition("@")[2] in owned_domains else None


def why_unverified(id_token: Claims, profile: Claims) -> str:
    """For the person who is refused, to pass on to the operator."""
    if not (email := _address(profile)):
        return (
            "The identity provider sent no email address for you. Ask its administrator to give your account one, "
            "and to send it as the claim email."
        )
    domain = email.rpartition("@")[2]
    remedies = []
    if "xms_edov" in id_token:
        remedies.append(f"verify {domain} in the Entra ID tenant that holds your account")
    elif _from_entra(id_token):
        remedies.append("add the optional claim xms_edov to this application's ID token in Entra ID")
    else:
        remedies.append("have the address verified there")
    if _domain_counts(id_token):
        remedies.append(f"add {domain} to AX_OIDC_OWNED_DOMAINS if only the provider's administrators set addresses")
    return (
        f"The identity provider has not verified {email}, so it cannot be matched to anything here. "
        f"The operator can {', or '.join(remedies)}."
    )
