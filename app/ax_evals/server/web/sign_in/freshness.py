"""Asking the identity provider to check a person again, and telling whether it did (OIDC Core 3.1.2.1)."""

import time
from collections.abc import Mapping
from typing import Any

from ax_evals.errors import PermissionDenied
from ax_evals.server.web.sign_in.settings import SignInSettings

_CLOCKS_DIFFER_SECONDS = 60


def parameters(settings: SignInSettings) -> dict[str, str]:
    # Google checks nobody again on request. The most that it offers is a click on the account.
    return {"prompt": "select_account"} if settings.is_google else {"prompt": "login", "max_age": "0"}


def requires_auth_time(settings: SignInSettings, discovery: Mapping[str, Any]) -> bool:
    """`max_age` obliges a provider to send the claim. One is excused if it says that it has none, as Dex does."""
    if settings.oidc_require_auth_time is not None:
        return settings.oidc_require_auth_time
    return not settings.is_google and "auth_time" in (discovery.get("claims_supported") or ["auth_time"])


def check(auth_time: float | None, asked_at: float, *, required: bool) -> None:
    """The request passes through the browser, which can drop its parameters. So only the signed claim counts."""
    if auth_time is None:
        if required:
            raise PermissionDenied(
                "The identity provider did not say when you signed in. If that lasts, the operator can have it put "
                "the claim auth_time in ID tokens or, if it cannot, set AX_OIDC_REQUIRE_AUTH_TIME=false."
            )
    elif not asked_at - _CLOCKS_DIFFER_SECONDS <= auth_time <= time.time() + _CLOCKS_DIFFER_SECONDS:
        raise PermissionDenied(
            "The identity provider did not ask you to sign in again, or its clock is wrong. "
            "Sign out there, and try again."
        )
