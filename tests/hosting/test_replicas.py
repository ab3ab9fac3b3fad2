"""Two replicas behind Caddy, over TLS. Caddy gives each request to the other one, so no step can rely on the last."""

import re
from html import unescape
from urllib.parse import urlsplit

import httpx2
import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.hosting import Site
from tests.support.oauth import CALLBACK, issued, returned
from tests.support.people import PASSWORD, Person
from tests.support.processes import Server, create_database, run_async
from tests.support.tenants import HTTP, Api, Org, case

VERIFIER = "v" * 64


@pytest.fixture(scope="module")
def site():
    with Site(create_database(), "https", {"AX_OAUTH_REFRESH_GRACE_SECONDS": 0}) as running:
        yield running


@pytest.fixture
def web(site):
    with httpx2.Client(base_url=site.url, verify=site.tls(), trust_env=False, timeout=60) as client:
        yield client


def submit(web, page, action, **fields):
    csrf_token = re.search(r'name="csrf_token" value="(\w+)"', page.text)[1]
    address = unescape(re.search(rf'action="(/console{action}[^"]*)"', page.text)[1])
    return web.post(address, data={"csrf_token": csrf_token, **fields}, headers={"Origin": str(web.base_url)})


def connect(web, org, person):
    """From a refusal to tokens, finding every address as an MCP client does. Returns them with a way to the server."""
    challenge = web.post("/mcp", json={}).headers["WWW-Authenticate"]
    resource = web.get(re.search(r'resource_metadata="([^"]+)"', challenge)[1]).json()
    issuer = resource["authorization_servers"][0].rstrip("/")
    endpoints = web.get(f"{issuer}/.well-known/oauth-authorization-server").json()
    assert {urlsplit(url).scheme for name, url in endpoints.items() if name.endswith("_endpoint")} == {"https"}
    metadata = {"client_name": "Agent", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
    client = {"client_id": web.post(endpoints["registration_endpoint"], json=metadata).json()["client_id"]}

    request = client | {"redirect_uri": CALLBACK, "resource": resource["resource"]}
    proof = {"code_challenge": create_s256_code_challenge(VERIFIER), "code_challenge_method": "S256"}
    authorize = httpx2.URL(endpoints["authorization_endpoint"], params=request | proof | {"response_type": "code"})
    submit(web, web.get(authorize, follow_redirects=True), "/login", email=person.email, password=PASSWORD)
    assert [cookie.secure for cookie in web.cookies.jar] == [True]
    page = web.get(authorize, follow_redirects=True)
    answer = {"decision": "allow", "org_id": org.id, "test_cases": "hidden", "confirm_password": PASSWORD}
    consent = submit(web, page, "/oauth/authorize", **answer)

    def post(endpoint, **form):
        return web.post(endpoints[f"{endpoint}_endpoint"], data=client | form)

    code = returned(consent)["code"]
    return issued(post("token", grant_type="authorization_code", code=code, code_verifier=VERIFIER, **request)), post


def statuses(site, tokens):
    """What each replica, asked directly, says to this access token."""
    return [Api(replica.url, tokens["access_token"]).post("whoami").status_code for replica in site.replicas]


def test_oauth_and_the_tools_work_across_replicas(site, web):
    org = Org.create(site.replicas[0])
    person = Person.create(org)
    ids = person.api.with_dataset([case("a"), case("b", "test")], publish=True).ids
    tokens, _ = connect(web, org, person)

    async def read():
        headers = {"Authorization": f"Bearer {tokens['access_token']}"}
        async with (
            httpx2.AsyncClient(verify=site.tls(), headers=headers, trust_env=False) as http,
            Client(streamable_http_client(f"{site.url}/mcp", http_client=http)) as client,
        ):
            return [await client.call_tool("dataset_version_cases", ids | {"version": 1}) for _ in range(4)]

    for result in run_async(read()):
        assert [row.get("input") for row in result.structured_content["rows"]] == ["question a", None]
    assert all('"operation":"dataset_version_cases"' in replica.log() for replica in site.replicas)
    assert "max-age" in web.get("/login").headers["Strict-Transport-Security"]


@pytest.mark.parametrize("ending", ["revocation", "refresh token reuse"])
def test_ending_a_grant_on_one_replica_holds_at_once_on_both(site, web, ending):
    org = Org.create(site.replicas[0])
    first, post = connect(web, org, Person.create(org))
    second = issued(post("token", grant_type="refresh_token", refresh_token=first["refresh_token"]))
    assert statuses(site, second) == [200, 200]
    if ending == "revocation":
        assert post("revocation", token=second["refresh_token"]).status_code == 200
    else:
        assert post("token", grant_type="refresh_token", refresh_token=first["refresh_token"]).status_code == 400
    assert statuses(site, second) == [401, 401]


@pytest.mark.parametrize(("proxies", "second_status"), [("", 429), ("192.0.2.1", 429), ("127.0.0.0/8", 201)])
def test_forwarded_headers_count_only_from_configured_proxies(proxies, second_status):
    metadata = {"client_name": "Agent", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
    with Server({"AX_TRUSTED_PROXIES": proxies, "AX_OAUTH_REGISTRATIONS_PER_HOUR": 1}) as server:
        responses = [
            HTTP.post(f"{server.url}/oauth/register", json=metadata, headers={"X-Forwarded-For": sender})
            for sender in ("198.51.100.1", "198.51.100.2")
        ]
    assert [response.status_code for response in responses] == [201, second_status]


def test_an_export_cut_short_never_looks_whole():
    cases = [case(f"{number}", input=f"{number}" + "x" * 500_000) for number in range(80)]
    with Site(create_database(), "http") as site:
        api = Org.create(site.replicas[0]).user().with_dataset(cases)
        with HTTP.stream("POST", f"{site.url}/api/v1/dataset_cases_export", json=api.ids, headers=api.headers) as reply:
            assert reply.status_code == 200
            for replica in site.replicas:
                replica.kill()
            with pytest.raises(httpx2.TransportError):
                reply.read()
