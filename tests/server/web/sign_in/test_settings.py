import pytest

from ax_evals.errors import InvalidArgument
from ax_evals.server.settings import read_environment
from ax_evals.server.web.sign_in.settings import SignInSettings


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"oidc_issuer": "http://id.example.com", "oidc_client_id": "ax"}, "AX_OIDC_ISSUER: must be an https URL"),
        ({"oidc_issuer": "id.example.com", "oidc_client_id": "ax"}, "AX_OIDC_ISSUER: must be an https URL"),
        ({"oidc_issuer": "https://id.example.com"}, "AX_OIDC_CLIENT_ID"),
        ({"password_sign_in": False}, "AX_PASSWORD_SIGN_IN"),
    ],
)
def test_settings_that_would_lock_people_out_or_leak_are_refused(given, cause):
    with pytest.raises(InvalidArgument, match=cause):
        read_environment(SignInSettings, **given)
