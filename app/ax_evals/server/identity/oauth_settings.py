"""The authorization server's settings, each read from the AX_* variable of the same name."""

from functools import cache
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator
from pydantic_settings import NoDecode

from ax_evals.server.settings import Environment, read_environment

_APP_SCHEMES = ["cursor", "vscode", "vscode-insiders", "windsurf"]
# A browser runs or reads these itself, where an app's own scheme hands the code to the app.
_BROWSER_SCHEMES = {"http", "javascript", "vbscript", "data", "file", "blob", "about", "ftp", "ws", "wss"}


class OAuthSettings(Environment):
    oauth_access_token_seconds: int = Field(3600, ge=1, le=86_400)
    oauth_refresh_token_days: int = Field(30, ge=1, le=365)
    oauth_refresh_grace_seconds: NonNegativeInt = 120
    oauth_max_live_tokens: PositiveInt = 1000
    oauth_registrations_per_hour: PositiveInt = 1000
    oauth_metadata_documents: bool = True
    oauth_redirect_schemes: Annotated[list[str], NoDecode] = _APP_SCHEMES

    @field_validator("oauth_redirect_schemes", mode="before")
    @classmethod
    def _schemes_of_apps(cls, value: Any) -> list[str]:
        schemes = value.lower().replace(",", " ").split() if isinstance(value, str) else value
        if unsafe := _BROWSER_SCHEMES.intersection(schemes):
            raise ValueError(f"{min(unsafe)} is not an app's own scheme")
        return schemes


@cache
def oauth_settings() -> OAuthSettings:
    return read_environment(OAuthSettings)
