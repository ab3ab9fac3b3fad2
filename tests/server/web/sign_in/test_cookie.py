"""Who receives the session's cookie, and what a copy of it is good for."""

import pytest
from playwright.sync_api import expect

from ax_evals.server.settings import Settings
from ax_evals.server.web.sign_in.sessions import receives_cookie
from tests.support.browser import chromium, new_tab, tab  # noqa: F401
from tests.support.console import SignedIn, dataset_path
from tests.support.oauth import Flow, Member, register
from tests.support.people import ALL_SCOPES, COOKIE, Person, Visitor, confirm, notice
from tests.support.processes import query
from tests.support.scripted_server import Reply, ScriptedServer
from tests.support.tenants import case


def cookie_of(tab):  # noqa: F811
    return next(cookie["value"] for cookie in tab.context.cookies() if cookie["name"] == COOKIE)


def test_a_loopback_callback_receives_no_cookie(org, tab):  # noqa: F811
    member = Member(org)
    with ScriptedServer() as app:
        app.otherwise = lambda request: Reply(
            body=b'<link rel="icon" href="data:,">Done', headers={"Content-Type": "text/html"}
        )
        callback = f"http://127.0.0.1:{app.server_port}/callback"
        tab.goto(Flow.registered(member).address(redirect_uri=callback).replace("/console", ""))
        Person(member.email, member.api).sign_in(tab)
        expect(tab.locator("main")).to_contain_text("only the test split's totals")
        tab.get_by_label("Keep test cases hidden").check()
        with tab.expect_response(lambda response: response.url.startswith(f"{callback}?code=")) as arrival:
            tab.get_by_role("button", name="Allow").click()
        assert {"cookie", "referer"} & arrival.value.request.all_headers().keys() == set()


@pytest.mark.parametrize("path", ["/console", "/console/cb", "/%63onsole/cb", "/a/../console/cb", "/a/%2E%2e/console"])
def test_a_redirect_uri_within_the_cookies_path_is_refused(server, path):
    refused = register(server.url, redirect_uris=[f"http://localhost:39999{path}"]).json()
    assert (refused["error"], "/console" in refused["error_description"]) == ("invalid_redirect_uri", True)


def test_such_a_uri_that_was_stored_earlier_is_never_visited(server, org):
    flow = Flow.registered(Member(org))
    stored = "update ax.oauth_clients set redirect_uris = '{http://127.0.0.1:1/console/cb}' where client_id = $1"
    query(server.database_url, stored, flow.client_id)
    for changes in ({}, {"response_type": "token"}):
        page = flow.begin(redirect_uri=None, **changes)
        assert (page.status_code, "127.0.0.1:1/" in page.text, "cookie" in notice(page)) == (400, False, True)


def test_a_hosted_cookie_goes_to_every_port_of_its_host_and_nowhere_else():
    hosted = Settings(public_url="https://evals.example.com")
    uris = ["https://EVALS.example.com:8443/cb", "https://app.example.com/cb", "http://127.0.0.1:1/cb"]
    assert [receives_cookie(hosted, uri) for uri in uris] == [True, False, False]


def test_a_copied_loopback_cookie_reads_no_test_case_changes_nothing_and_ends_at_disconnect(server, org, tab):  # noqa: F811
    member = Member(org, "admin")
    api = member.api.with_dataset([case("k", "test")], publish=True)
    flow, version = Flow.registered(member), f"{dataset_path(api)}/versions/1"
    flow.tokens()
    Person(member.email, api).sign_in(tab).goto(f"{server.url}{version}/reveal")
    tab.get_by_label("Reason").fill("To fix a label")
    tab.get_by_role("button", name="Reveal permanently").click()
    confirm(tab)
    expect(tab.locator("main")).to_contain_text("answer k")

    for key in (None, "a-guess"):
        copy = Visitor(server.url, cookie_of(tab), key)
        copy.password = ""
        for page in map(copy.get, (version, f"{dataset_path(api)}/download?version=1")):
            assert (page.status_code, "answer k" in page.text, "data-tab-key" in page.text) == (200, False, False)
        assert "Sign in to go on" in copy.post(f"{dataset_path(api)}/publish", version=2).text
        consent = copy.post(flow.address(), decision="allow", org_id=org.id, test_cases="hidden")
        assert "Confirm that it is you" in consent.text

    tab.goto(f"{server.url}/account/apps")
    tab.get_by_role("button", name="Disconnect").click()
    expect(tab.get_by_role("status")).to_contain_text("disconnected")
    assert copy.get("/account").status_code == 303


@pytest.mark.parametrize("scripts", [True, False])
def test_a_new_tab_gets_the_key_from_the_browser_or_offers_to_sign_in(server, org, new_tab, scripts):  # noqa: F811
    person = Person.create(org, scopes=ALL_SCOPES)
    api = person.api.with_dataset([case("k", "test")], publish=True)
    api.call("dataset_reveal", version=1)
    first = person.sign_in(new_tab(java_script_enabled=scripts))
    second = first.context.new_page()
    second.goto(f"{server.url}{dataset_path(api)}/versions/1")
    if not scripts:
        assert "answer k" not in second.content()
        second.locator("#locked a").click()
        person.sign_in(second)
    expect(second.locator("main")).to_contain_text("answer k")


def test_even_a_whole_session_needs_the_password_to_reveal_or_to_get_a_credential(server, org):
    member = Member(org, "admin")
    api, service = member.api.with_dataset([case("k", "test")], publish=True), member.issue("service")
    visitor, allow = SignedIn(server, api.user_id, org.id), {"decision": "allow", "org_id": org.id}
    forms = [
        (f"{dataset_path(api)}/versions/1/reveal", {"reason": "An audit"}),
        ("/account/tokens", {"name": "laptop", "scope": "evals:read", "days": 7}),
        ("/admin/clients", {"name": "CI", "kind": "service", "scopes": "evals:read", "test_cases": "hidden"}),
        ("/admin/clients/rotate", {"client_id": service.client_id}),
        ("/admin/members/invite", {"email": "new@example.com", "role": "member"}),
        (Flow(member).address(), allow | {"test_cases": "reveal"}),
        (Flow(member).address(scope="org:admin"), allow | {"test_cases": "hidden", "administer": "yes"}),
    ]
    for path, fields in forms:
        before = api.rows("audit_list")
        # The form before this one was confirmed a moment ago, and that counts for nothing here.
        for answer in ({"confirm_password": ""}, {"confirm_password": "a guess", "confirm_proof": "a guess"}):
            asked = visitor.post(path, **fields | answer)
            assert (asked.status_code, "Confirm that it is you" in asked.text) == (403, True), path
            assert "a guess" not in asked.text
        assert api.rows("audit_list") == before
        assert visitor.post(path, **fields).status_code < 400
        assert api.rows("audit_list") != before
