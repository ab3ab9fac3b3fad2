"""How people sign in."""

import re
from functools import cache
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator
from pydantic_settings import NoDecode

from ax_evals.server.settings import Environment, is_loopback, read_environment

_ANY_ENTRA_TENANT = re.compile(r"https://login\.microsoftonline\.\w+/(common|organizations)(/|$)", re.IGNORECASE)


class SignInSettings(Environment):
    password_sign_in: bool = True
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(None, repr=False)
    oidc_owned_domains: Annotated[frozenset[str], NoDecode] = frozenset()
    oidc_require_auth_time: bool | None = None

    @property
    def is_google(self) -> bool:
        return urlsplit(self.oidc_issuer or "").hostname == "accounts.google.com"

    @field_validator("oidc_issuer")
    @classmethod
    def _safe_for_secrets(cls, value: str | None) -> str | None:
        url = urlsplit(value or "")
        if value and not (url.hostname and url.scheme in ("https", "http" if is_loopback(url.hostname) else "https")):
            raise ValueError("must be an https URL, such as https://accounts.google.com")
        if _ANY_ENTRA_TENANT.match(value or ""):
            raise ValueError("must name your own tenant, as in https://login.microsoftonline.com/TENANT_ID/v2.0")
        return value

    @field_validator("oidc_owned_domains", mode="before")
    @classmethod
    def _whole_domains(cls, value: Any) -> Any:
        domains = value.lower().replace(",", " ").split() if isinstance(value, str) else value
        if not all(re.fullmatch(r"[\w-]+(\.[\w-]+)+", domain) for domain in domains):
            raise ValueError("must be whole domains separated by commas, such as example.com,eu.example.com")
        return domains

    @model_validator(mode="after")
    def _some_way_in(self) -> Self:
        if bool(self.oidc_issuer) != bool(self.oidc_client_id):
            raise ValueError("single sign-on needs both AX_OIDC_ISSUER and AX_OIDC_CLIENT_ID")
        if not (self.password_sign_in or self.oidc_issuer):
            raise ValueError("AX_PASSWORD_SIGN_IN can be false only with AX_OIDC_ISSUER set")
        if self.oidc_owned_domains and self.is_google:
            raise ValueError("remove AX_OIDC_OWNED_DOMAINS: anyone can open a Google account under any address")
        return self


@cache
def sign_in_settings() -> SignInSettings:
    return read_environment(SignInSettings)
