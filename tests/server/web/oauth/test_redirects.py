import pytest
from hypothesis import given
from hypothesis import strategies as st

from ax_evals.errors import InvalidArgument
from ax_evals.server.identity.oauth_settings import OAuthSettings
from ax_evals.server.identity.redirects import check_redirect_uri, destination, is_registered
from ax_evals.server.settings import read_environment


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://claude.ai/api/mcp/auth_callback", "claude.ai"),
        ("https://App.example.com:8443/cb?tenant=1", "app.example.com:8443"),
        ("http://localhost:3118/callback", "localhost:3118"),
        ("http://[::1]:80", "[::1]:80"),
        ("cursor://anysphere.cursor-mcp/oauth/callback", "cursor://anysphere.cursor-mcp"),
    ],
)
def test_accepted(uri, shown):
    assert destination(check_redirect_uri(uri)) == shown


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("javascript:alert(1)", "must use https"),
        ("JavaScript://localhost/%0aalert(1)", "must use https"),
        ("data:text/html,hello", "must use https"),
        ("unlisted://callback", "must use https"),
        ("http://example.com/cb", "must use https"),
        ("http://localhost.example.com/cb", "must use https"),
        ("//example.com/cb", "must use https"),
        ("https://claude.ai@example.com/cb", "user name"),
        ("http://localhost:80@example.com/cb", "user name"),
        ("https://example.com/cb#", "fragment"),
        ("https://example.com\\.claude.ai/", "special characters"),
        ("https://exаmple.com/", "special characters"),
        ("https://example.com/\n", "special characters"),
        ("https://example.com/" + "a" * 2000, "2,000"),
        ("https:example.com", "host"),
        ("https:///example.com", "host"),
        ("https://%65xample.com/", "host"),
        ("https://*.example.com/", "host"),
        ("http://localhost:99999/", "port"),
    ],
)
def test_refused(uri, cause):
    with pytest.raises(ValueError, match=cause):
        check_redirect_uri(uri)


@pytest.mark.parametrize(
    ("registered", "used", "matches"),
    [
        ("http://127.0.0.1/callback", "http://127.0.0.1:5000/callback", True),
        ("http://localhost:1/callback", "http://localhost:2/callback", True),
        ("http://[::1]:1", "http://[::1]:2/", True),
        ("http://127.0.0.1/callback", "http://localhost/callback", False),
        ("http://127.0.0.1/callback", "http://127.0.0.1/callback?x=1", False),
        ("http://127.0.0.1/callback", "http://user@127.0.0.1/callback", False),
        ("https://localhost:1/cb", "https://localhost:2/cb", False),
        ("https://example.com/cb", "https://example.com:8443/cb", False),
        ("https://example.com/cb", "https://example.com/cb/../cb", False),
    ],
)
def test_only_a_loopback_port_may_differ(registered, used, matches):
    assert is_registered(used, [registered]) == matches


@given(st.text("/\\@:.#?%[]a1 \t", min_size=1, max_size=8), st.integers(0, 22))
def test_no_insertion_makes_another_address_match(extra, place):
    registered = "https://example.com/cb"
    assert not is_registered(registered[:place] + extra + registered[place:], [registered])


def test_a_browser_scheme_cannot_be_allowed(monkeypatch):
    monkeypatch.setenv("AX_OAUTH_REDIRECT_SCHEMES", "cursor, JavaScript")
    with pytest.raises(InvalidArgument, match="AX_OAUTH_REDIRECT_SCHEMES: javascript is not"):
        read_environment(OAuthSettings)
