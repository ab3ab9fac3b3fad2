import time

import pytest

from ax_evals.errors import PermissionDenied
from ax_evals.server.web.sign_in import freshness
from ax_evals.server.web.sign_in.settings import SignInSettings

GOOGLE, OTHER = "https://accounts.google.com", "https://id.example.com"


def settings(issuer, required=None):
    return SignInSettings(oidc_issuer=issuer, oidc_client_id="ax", oidc_require_auth_time=required)


@pytest.mark.parametrize(
    ("issuer", "discovery", "setting", "required"),
    [
        (OTHER, {"claims_supported": ["sub", "auth_time"]}, None, True),
        (OTHER, {}, None, True),
        (OTHER, {"claims_supported": []}, None, True),
        (OTHER, {"claims_supported": ["sub", "email"]}, None, False),
        (OTHER, {"claims_supported": ["sub", "email"]}, True, True),
        (OTHER, {"claims_supported": ["sub", "auth_time"]}, False, False),
        (GOOGLE, {"claims_supported": ["sub", "auth_time"]}, None, False),
        (GOOGLE, {}, True, True),
    ],
)
def test_only_a_provider_that_has_no_auth_time_is_excused(issuer, discovery, setting, required):
    assert freshness.requires_auth_time(settings(issuer, setting), discovery) is required


def test_google_is_sent_only_a_prompt_that_it_knows():
    assert freshness.parameters(settings(GOOGLE)) == {"prompt": "select_account"}


@pytest.mark.parametrize("required", [False, True])
def test_a_sign_in_counts_from_when_it_was_asked_for(required):
    asked_at = time.time() - 600
    for after in (-59, 0, 5, 600):  # A second factor may take minutes after the password.
        freshness.check(asked_at + after, asked_at, required=required)
    for auth_time in (0, asked_at - 61, asked_at * 1000):
        with pytest.raises(PermissionDenied, match="did not ask you"):
            freshness.check(auth_time, asked_at, required=required)
