"""The official SDKs and real Chromium, from the bare URL to a tool call and a refresh."""

import json
import subprocess
import sys
from contextlib import contextmanager
from threading import Timer

import pytest
from mcp import Client
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider

from tests.support import oauth_client
from tests.support.browser import assert_accessible
from tests.support.node import NODE_DIR, node
from tests.support.oauth import EVERYDAY, Flow, Member
from tests.support.people import Person
from tests.support.processes import query, run_async
from tests.support.shim import ShimmedServer
from tests.support.tenants import Org

DOCUMENT = "https://app.example.com/client.json"
COMMANDS = {
    "python": lambda: [sys.executable, oauth_client.__file__],
    "typescript-2": lambda: node(NODE_DIR / "oauth_client.mjs", "client"),
    "typescript-1": lambda: node(NODE_DIR / "oauth_client.mjs", "sdk"),
}


@pytest.fixture(scope="module")
def server(provider):
    with ShimmedServer(provider.env) as running:
        document = {"client_id": DOCUMENT, "client_name": "Notebook", "redirect_uris": ["http://127.0.0.1/callback"]}
        running.publish(DOCUMENT, document)
        yield running


@contextmanager
def started(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        watchdog = Timer(120, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


@pytest.mark.parametrize("way", ["password", "single sign-on", "metadata document", "localhost"])
@pytest.mark.parametrize("sdk", COMMANDS)
def test_from_the_bare_url(server, provider, org, tab, sdk, way):
    person, documents = Person.create(org), [DOCUMENT] if way == "metadata document" else []
    url = server.url.replace("127.0.0.1", "localhost") if way == "localhost" else server.url
    with started([*COMMANDS[sdk](), f"{url}/mcp", *documents]) as client:
        tab.goto(json.loads(client.stdout.readline())["open"])
        if way == "single sign-on":
            provider.sign_in(tab, "Sign in with single sign-on", provider.subject(person.email))
        else:
            person.sign_in(tab)
        assert tab.get_by_role("heading").inner_text() == "Connect Notebook?"
        tab.get_by_label("Keep test cases hidden").check()
        tab.get_by_role("button", name="Allow").click()
        first = json.loads(client.stdout.readline())

        expire = "update ax.tokens set expires_at = now() where digest = sha256($1)"
        query(server.database_url, expire, first["tokens"]["access_token"].encode())
        print(file=client.stdin)
        second = json.loads(client.stdout.readline())

    for answer in (first, second):
        assert (answer["user"]["email"], answer["scopes"]) == (person.email, sorted(EVERYDAY))
    assert (first["client_id"] == DOCUMENT) == bool(documents)
    assert first["tokens"]["refresh_token"] != second["tokens"]["refresh_token"]


def test_the_python_sdk_signs_a_service_account_in(server, org):
    service, url = Member(org, "admin").issue("service", ["evals:read"]), f"{server.url}/mcp"

    async def whoami():
        storage = oauth_client.Storage()
        auth = ClientCredentialsOAuthProvider(url, storage, service.client_id, service.secret, issuer=server.url)
        async with Client(url, auth=auth) as client:
            return (await client.call_tool("whoami", {})).structured_content["record"]

    assert run_async(whoami())["scopes"] == ["evals:read"]


def test_the_consent_page_waits_for_a_choice(server, org, tab):
    member, second = Member(org, "admin"), Org.create(server)
    second.user(email=member.email)
    flow = Flow.registered(member)
    tab.goto(flow.address(scope="evals:read heldout:reveal org:admin"))
    Person(member.email, member.api).sign_in(tab)
    assert_accessible(tab)
    assert tab.locator("input:checked").count() == 0
    tab.get_by_role("button", name="Allow").click()
    assert tab.locator("input:invalid").count() == 2
    assert tab.get_by_role("option").count() == 2


def test_single_sign_on_works_from_localhost(server, provider, org, tab):
    tab.goto(f"http://localhost:{server.port}/account/tokens")
    provider.sign_in(tab, "Sign in with single sign-on", provider.subject(Person.create(org).email))
    tab.wait_for_url(f"{server.url}/console/**/account/tokens")
