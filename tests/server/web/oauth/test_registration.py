import pytest

from tests.support.oauth import CALLBACK, Flow, issued, refusal, register
from tests.support.processes import Server
from tests.support.tenants import HTTP


@pytest.mark.parametrize(
    ("metadata", "method"),
    [
        ({"token_endpoint_auth_method": None}, "client_secret_basic"),
        ({"token_endpoint_auth_method": "client_secret_post"}, "client_secret_post"),
        ({"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["none"]}, "none"),
        ({"grant_types": ["authorization_code", "urn:ietf:params:oauth:grant-type:device_code"]}, "none"),
        ({"scope": "claudeai", "logo_uri": "", "application_type": "native", "client_name": None}, "none"),
    ],
)
def test_clients_register_as_they_really_do(shared_admin, metadata, method):
    client = register(shared_admin.url, **metadata).json()
    assert (client["token_endpoint_auth_method"], client["redirect_uris"]) == (method, [CALLBACK])
    assert ("client_secret" in client) == (method != "none")
    flow = Flow(shared_admin, client["client_id"], client.get("client_secret"))
    assert flow.works(issued(flow.refresh(flow.tokens())))


def test_a_client_cannot_choose_its_id_or_grant_itself_scopes(shared_admin):
    flow = Flow.registered(shared_admin, client_id="ax-cli", scope="evals:read heldout:reveal org:admin")
    assert flow.client_id != "ax-cli"
    assert flow.tokens({"administer": "yes"})["scope"] == "evals:read"


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"\xff", b'{"client_name": "\\ud800"}', b'{"client_name": "\xff"}', b'{"a":' + b"[" * 16_000],
    ids=range(6),
)
def test_a_body_that_is_not_metadata(server, body):
    assert refusal(HTTP.post(f"{server.url}/oauth/register", content=body)) == "invalid_client_metadata"


def test_a_large_body_is_refused(server):
    assert "16,384 bytes" in register(server.url, client_name="n" * 17_000).json()["error_description"]


def test_registrations_from_one_address_are_limited():
    with Server({"AX_OAUTH_REGISTRATIONS_PER_HOUR": 2}) as server:
        responses = [register(server.url) for _ in range(3)]
    assert [response.status_code for response in responses] == [201, 201, 429]
    assert int(responses[-1].headers["retry-after"]) > 0
