"""How people sign in."""

from functools import cache
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from ax_evals.server.settings import Environment, is_loopback, read_environment


class SignInSettings(Environment):
    password_sign_in: bool = True
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(None, repr=False)

    @field_validator("oidc_issuer")
    @classmethod
    def _safe_for_secrets(cls, value: str | None) -> str | None:
        url = urlsplit(value or "")
        if value and not (url.hostname and url.scheme in ("https", "http" if is_loopback(url.hostname) else "https")):
            raise ValueError("must be an https URL, such as https://accounts.google.com")
        return value

    @model_validator(mode="after")
    def _some_way_in(self) -> Self:
        if bool(self.oidc_issuer) != bool(self.oidc_client_id):
            raise ValueError("single sign-on needs both AX_OIDC_ISSUER and AX_OIDC_CLIENT_ID")
        if not (self.password_sign_in or self.oidc_issuer):
            raise ValueError("AX_PASSWORD_SIGN_IN can be false only with AX_OIDC_ISSUER set")
        return self


@cache
def sign_in_settings() -> SignInSettings:
    return read_environment(SignInSettings)
