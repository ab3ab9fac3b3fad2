import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ax_evals.client import Client, logins
from ax_evals.client.credentials import server_url
from ax_evals.errors import InvalidArgument, Unauthenticated
from tests.support.scripted_server import CALLER, Reply

REFUSED = Reply(401, {"code": "Unauthenticated", "message": "no"})
OTHER_SERVER = "http://127.0.0.1:1"


def store(url, expires_in):
    with logins.editing() as stored:
        stored.current, stored.servers[url] = url, logins.Tokens("old", "refresh-1", time.time() + expires_in)


def call(*arguments, **options):
    with Client(*arguments, **options) as client:
        client.whoami()


def test_credentials_are_offered_only_to_their_own_server(scripted, monkeypatch):
    store(OTHER_SERVER, 3600)
    monkeypatch.setenv("AX_URL", OTHER_SERVER)
    monkeypatch.setenv("AX_TOKEN", "secret")
    with pytest.raises(Unauthenticated, match="Not signed in"):
        call(scripted.url)
    assert scripted.requests == []


def test_a_token_without_an_address_does_not_go_to_the_last_login(scripted, monkeypatch):
    store(scripted.url, 3600)
    monkeypatch.setenv("AX_TOKEN", "secret")
    with pytest.raises(InvalidArgument, match="Set AX_URL"):
        call()


def test_client_credentials_are_traded_once_and_again_when_refused(scripted):
    scripted.script = [{"access_token": "one"}, CALLER, REFUSED, {"access_token": "two"}, CALLER]
    with Client(scripted.url, client_id="id", client_secret="secret") as client:
        client.whoami()
        client.whoami()
    basic = "Basic aWQ6c2VjcmV0"
    assert [sent.authorization for sent in scripted.requests] == [
        basic,
        "Bearer one",
        "Bearer one",
        basic,
        "Bearer two",
    ]


def test_an_expired_login_is_refreshed_once_however_many_use_it(scripted):
    store(scripted.url, -1)
    fresh = {"access_token": "new", "refresh_token": "refresh-2", "expires_in": 3600}
    scripted.otherwise = lambda request: fresh if request.path == "/oauth/token" else CALLER
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: call(), range(4)))
    assert [request.authorization for request in scripted.requests] == [None, *["Bearer new"] * 4]
    assert logins.read().servers[scripted.url].refresh_token == "refresh-2"
    assert logins.path().stat().st_mode & 0o777 == 0o600


def test_an_ended_login_says_what_to_do(scripted):
    store(scripted.url, -1)
    scripted.script = [Reply(400, {"error": "invalid_grant"})]
    with pytest.raises(Unauthenticated, match="Run `ax login`"):
        call()


@pytest.mark.parametrize(
    "typed", ["HTTPS://Evals.Example.com/", "https://evals.example.com/mcp", " https://evals.example.com:443"]
)
def test_spellings_of_one_address_are_one_server(typed):
    assert server_url(typed) == "https://evals.example.com"


@pytest.mark.parametrize("typed", ["evals.example.com", "ftp://x", "http://user:secret@x", "http://", "http://x:y"])
def test_a_bad_address_is_refused_without_being_quoted(typed):
    with pytest.raises(InvalidArgument, match=r"^The server's address must look like"):
        server_url(typed)
