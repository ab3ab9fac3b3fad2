import pytest
from authlib.oauth2 import OAuth2Error

from ax_evals.server.web.oauth.documents import check_document_url
from tests.support.oauth import CALLBACK, Flow, Member, issued, register, returned
from tests.support.shim import ShimmedServer
from tests.support.tenants import HTTP, Org, unique


@pytest.fixture
def publish(server, shared_admin):
    url = f"https://app.example.com/{unique('client')}.json"

    def with_changes(**changes):
        server.publish(url, {"client_id": url, "client_name": "Notebook", "redirect_uris": [CALLBACK]} | changes)
        return Flow(shared_admin, url)

    return with_changes


def test_a_document_client_connects_and_the_page_names_its_publisher(publish):
    flow = publish(token_endpoint_auth_method="private_key_jwt", token_endpoint_auth_methods_supported=["none"])
    assert ">app.example.com<" in flow.begin().text
    assert flow.works(issued(flow.refresh(flow.tokens())))


def test_a_changed_document_holds_from_the_next_consent(publish):
    assert publish().begin().status_code == 200
    assert publish(redirect_uris=["https://app.example.com/callback"]).begin().status_code == 400


def test_a_document_that_changes_behind_the_page_gains_no_scope(publish, shared_admin):
    flow = publish(scope="evals:read")
    page = flow.begin()
    publish(scope="evals:read datasets:write").begin()
    assert issued(flow.redeem(returned(shared_admin.submit(page))["code"]))["scope"] == "evals:read"


def test_fetches_are_limited_for_each_person_whatever_others_do_from_their_address():
    with ShimmedServer({"AX_OAUTH_REGISTRATIONS_PER_HOUR": 1}) as server:
        url, org = "https://app.example.com/client.json", Org.create(server)
        server.publish(url, {"client_id": url, "redirect_uris": [CALLBACK]})
        assert [register(server.url).status_code for _ in range(2)] == [201, 429]
        for flow in (Flow(Member(org), url), Flow(Member(org), url)):
            assert [flow.begin().status_code for _ in range(2)] == [200, 429]


def test_nothing_is_fetched_for_a_stranger(server, publish):
    flow = publish()
    assert HTTP.get(flow.address()).headers["location"].startswith("/console/login")
    assert flow.redeem("axg_unknown").json()["error"] == "invalid_client"
    assert f"fetched {flow.client_id}" not in server.log()
    flow.begin()
    assert f"fetched {flow.client_id}" in server.log()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"client_id": "https://other.example.com/client.json"}, "own address"),
        ({"redirect_uris": ["javascript:alert(1)"]}, "must use https"),
        ({"token_endpoint_auth_method": "client_secret_basic"}, "must be none"),
        ({"client_name": 7}, "client_name"),
    ],
)
def test_a_bad_document_is_refused_with_its_cause(publish, changes, cause):
    response = publish(**changes).begin()
    assert (response.status_code, cause in response.text) == (400, True)


def test_a_server_without_the_internet_can_stop_offering_documents():
    with ShimmedServer({"AX_OAUTH_METADATA_DOCUMENTS": "false"}) as server:
        metadata = HTTP.get(f"{server.url}/.well-known/oauth-authorization-server").json()
        assert metadata["client_id_metadata_document_supported"] is False
        assert "must register" in Flow(Member(Org.create(server)), "https://app.example.com/client.json").begin().text


def test_a_missing_document(publish):
    assert "could not be fetched" in publish().begin(client_id="https://app.example.com/missing.json").text


@pytest.mark.parametrize(
    "url",
    [
        "http://app.example.com/client.json",
        "https://app.example.com",
        "https://app.example.com/a/../client.json",
        "https://app.example.com/%2e%2e/client.json",
        "https://app.example.com/client.json#part",
        "https://user@app.example.com/client.json",
    ],
)
def test_addresses_that_are_no_client_id(url):
    with pytest.raises(OAuth2Error, match="invalid_client"):
        check_document_url(url)
