import re

import pytest
from authlib.oauth2.rfc8414 import AuthorizationServerMetadata

from ax_evals.server.web.oauth.discovery import is_own_resource, server_metadata
from tests.support.oauth import EVERYDAY
from tests.support.tenants import HTTP

PUBLIC = "https://evals.example.com"


def test_the_401_leads_to_every_endpoint(server):
    challenge = HTTP.post(f"{server.url}/mcp").headers["www-authenticate"]
    resource = HTTP.get(re.search(r'resource_metadata="([^"]+)"', challenge)[1]).json()
    assert resource == HTTP.get(f"{server.url}/.well-known/oauth-protected-resource").json()
    assert (resource["resource"], resource["scopes_supported"]) == (f"{server.url}/mcp", EVERYDAY)

    (issuer,) = resource["authorization_servers"]
    metadata = HTTP.get(f"{issuer}/.well-known/oauth-authorization-server").json()
    assert metadata["issuer"] == issuer == server.url
    for name in ("token", "registration", "revocation"):
        assert "error" in HTTP.post(metadata[f"{name}_endpoint"]).json()


def test_the_metadata_is_valid_rfc_8414():
    AuthorizationServerMetadata(server_metadata(PUBLIC)).validate()


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/.well-known/oauth-protected-resource/mcp", "*"),
        ("/.well-known/oauth-authorization-server", "*"),
        ("/oauth/token", "*"),
        ("/oauth/register", "*"),
        ("/oauth/revoke", "*"),
        ("/oauth/authorize", None),
    ],
)
def test_other_origins_may_call_only_what_takes_no_cookie(server, path, allowed):
    preflight = {"Origin": "https://app.example.com", "Access-Control-Request-Method": "POST"}
    headers = HTTP.options(server.url + path, headers=preflight).headers
    assert headers.get("access-control-allow-origin") == allowed
    assert "access-control-allow-credentials" not in headers


@pytest.mark.parametrize("spelling", ["/mcp", "/mcp/", "", "/", ":443/mcp"])
def test_spellings_of_this_resource(spelling):
    assert is_own_resource(PUBLIC + spelling, PUBLIC)
    assert is_own_resource(PUBLIC.upper() + spelling, PUBLIC)


@pytest.mark.parametrize(
    "ending", ["/mcp/x", "/mcp?a=1", "/mcp#", ":8443/mcp", ".example.org/mcp", "@example.org", "["]
)
def test_other_resources(ending):
    assert not is_own_resource(PUBLIC + ending, PUBLIC)


def test_a_loopback_server_answers_to_the_name_that_the_client_used(server, flow):
    def discovered(host):
        challenge = HTTP.post(f"{server.url}/mcp", headers={"Host": host}).headers["www-authenticate"]
        metadata = HTTP.get(f"{server.url}/.well-known/oauth-protected-resource/mcp", headers={"Host": host}).json()
        assert metadata["authorization_servers"] == [server.url]
        return re.search(r'resource_metadata="(.+)/.well-known', challenge)[1], metadata["resource"]

    local = f"http://localhost:{server.port}"
    assert discovered(f"localhost:{server.port}") == (local, f"{local}/mcp")
    assert flow.works(flow.tokens(resource=f"{local}/mcp"))
    for other in (f"example.com:{server.port}", "localhost:1"):
        assert discovered(other) == (server.url, f"{server.url}/mcp")
        assert not is_own_resource(f"http://{other}/mcp", server.url)
    assert not is_own_resource("http://localhost/mcp", PUBLIC)
