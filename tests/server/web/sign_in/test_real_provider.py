"""Single sign-on in Chromium, against the OpenID-certified `oidc-provider`."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, new_tab, tab  # noqa: F401
from tests.support.console import eval_path
from tests.support.node import NODE_DIR, node
from tests.support.oauth import Flow
from tests.support.people import ALL_SCOPES, invite, short
from tests.support.processes import Process, Server, free_port
from tests.support.scripted_server import Reply, ScriptedServer
from tests.support.tenants import Api, case, unique

# HTTP Basic must escape these characters, and this provider holds a client to that.
CLIENT_ID, CLIENT_SECRET = "ax:evals", "a+b/c=%d e~"
DONE = b'<!doctype html><title>Done</title><link rel="icon" href="data:,">'


@pytest.fixture(scope="module")
def server():
    port = free_port()
    env = {
        "AX_OIDC_ISSUER": f"http://localhost:{port}",
        "AX_OIDC_CLIENT_ID": CLIENT_ID,
        "AX_OIDC_CLIENT_SECRET": CLIENT_SECRET,
        "AX_PASSWORD_SIGN_IN": "false",
    }
    with Server(env) as running:
        callback = f"{running.url}/login/sso/callback"
        with Process(node(NODE_DIR / "openid_provider.mjs", port, callback, CLIENT_ID, CLIENT_SECRET)) as provider:
            provider.launch()
            provider.wait_for(lambda: "listening" in provider.log())
            yield running


@pytest.fixture
def email():
    return f"{unique('person')}@example.com"


@pytest.fixture
def member(org, email):
    return org.user(email=email)


def click(page, button):
    page.get_by_role("button", name=button).click()


def give_password(page, email):
    page.locator("[name=login]").fill(email)
    page.locator("[name=password]").fill("any")
    click(page, "Sign-in")


def first_visit(page, button, email):
    click(page, button)
    give_password(page, email)
    click(page, "Continue")
    page.wait_for_url(re.compile("/console/"))


def confirm(page, email):
    click(page, "Confirm with single sign-on")
    give_password(page, email)
    click(page, "Send the form")


def ask_for_token(page, server, email):
    page.goto(f"{server.url}/account/tokens")
    first_visit(page, "Sign in with single sign-on", email)
    assert short(page.url) == "/account/tokens"
    page.get_by_label("Name").fill("laptop")
    page.get_by_label("Allow reveals").check()
    click(page, "Create token")


def test_an_invited_person_joins_and_later_needs_no_password(server, org, email, tab):  # noqa: F811
    admin = org.user("admin", ALL_SCOPES)
    tab.goto(invite(admin, email)["url"])
    first_visit(tab, "Join with single sign-on", email)
    assert [row["email_confirmed"] for row in admin.rows("member_list") if row["email"] == email] == [True]

    tab.context.clear_cookies(domain="127.0.0.1")
    tab.goto(f"{server.url}/account")
    click(tab, "Sign in with single sign-on")
    expect(tab.locator("main")).to_contain_text("This account is connected")


def test_a_stranger_and_someone_who_cancels_are_told_why(server, email, new_tab):  # noqa: F811
    stranger, hesitant = new_tab(), new_tab()
    stranger.goto(f"{server.url}/login")
    first_visit(stranger, "Sign in with single sign-on", email)
    expect(stranger.locator("main")).to_contain_text(f"No account here signs in as {email}")

    hesitant.goto(f"{server.url}/login")
    click(hesitant, "Sign in with single sign-on")
    hesitant.get_by_role("link", name="Cancel").click()
    expect(hesitant.locator("main")).to_contain_text("did not sign you in")


def test_a_new_token_takes_the_password_again(server, member, email, tab):  # noqa: F811
    ask_for_token(tab, server, email)
    confirm(tab, email)
    token = tab.locator("#token").inner_text()
    assert Api(server.url, token).record("whoami")["user"]["id"] == member.user_id


def test_a_reveal_takes_the_password_again(server, member, email, tab):  # noqa: F811
    api = member.with_dataset([case("k", "test")], publish=True)
    run = api.run([{"case_key": "k", "status": "failed", "output": "the output"}])
    tab.goto(f"{server.url}{eval_path(api)}/runs/{run['id']}/result?key=k")
    first_visit(tab, "Sign in with single sign-on", email)
    tab.get_by_role("link", name="Reveal version 1").click()
    tab.get_by_label("Reason").fill("The label looks wrong")
    click(tab, "Reveal permanently")
    assert api.rows("dataset_reveals") == []
    confirm(tab, email)
    expect(tab.locator(".value")).to_have_text(["question k", "answer k", "the output"])


@pytest.mark.parametrize("may_reveal", [False, True])
def test_an_app_is_connected_through_single_sign_on(server, member, email, tab, may_reveal):  # noqa: F811
    flow = Flow(None, url=server.url)
    with ScriptedServer() as app:
        app.otherwise = lambda request: Reply(body=DONE, headers={"Content-Type": "text/html"})
        callback = f"{app.url}/callback"
        tab.goto(flow.address(redirect_uri=callback).replace("/console", "", 1))
        first_visit(tab, "Sign in with single sign-on", email)
        tab.locator(f"[name=test_cases][value={'reveal' if may_reveal else 'hidden'}]").check()
        click(tab, "Allow")
        if may_reveal:
            confirm(tab, email)
        tab.wait_for_url(f"{callback}?*")
    tokens = flow.redeem(parse_qs(urlsplit(tab.url).query)["code"][0], redirect_uri=callback).json()
    identity = Api(server.url, tokens["access_token"]).record("whoami")
    assert (identity["user"]["email"], "heldout:reveal" in identity["scopes"]) == (email, may_reveal)


def test_a_session_at_the_provider_is_not_enough_if_the_request_is_edited(server, member, email, tab):  # noqa: F811
    ask_for_token(tab, server, email)
    with tab.expect_request(re.compile("max_age=0")) as away:
        click(tab, "Confirm with single sign-on")
    tab.locator("[name=password]").wait_for()
    tab.goto(re.sub("&(prompt|max_age)=[^&]*", "", away.value.url))
    expect(tab.get_by_role("alert")).to_contain_text("did not say when you signed in")
    assert tab.locator("[name=confirm_proof]").count() == 0
