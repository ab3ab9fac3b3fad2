import pytest

from ax_evals.errors import InvalidArgument
from ax_evals.server.settings import load_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AX_RATE_LIMIT", "many"),
        ("AX_POOL_SIZE", "0"),
        ("AX_DATABASE_URL", "mysql://user:hunter2@db/ax"),
        ("AX_PUBLIC_URL", "http://evals.example.com"),
        ("AX_PUBLIC_URL", "https://evals.example.com/ax"),
        ("AX_PUBLIC_URL", "https://evals.example.com:port"),
        ("AX_TRUSTED_PROXIES", "*"),
    ],
)
def test_a_bad_setting_is_named_and_secrets_are_not(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidArgument, match=name) as refused:
        load_settings()
    assert "hunter2" not in refused.value.message


def test_the_public_url_has_one_spelling():
    assert load_settings(public_url="HTTPS://Evals.Example.com:443/").public_url == "https://evals.example.com"
