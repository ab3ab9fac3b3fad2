import re
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.browser import chromium, new_tab, tab  # noqa: F401
from tests.support.identity_provider import Provider, new_key
from tests.support.people import ALL_SCOPES, PASSWORD, Person, Visitor, invite, leads_to, notice, short
from tests.support.processes import Server, query
from tests.support.tenants import Org, unique


@pytest.fixture(scope="module")
def server(provider):
    with Server(provider.env) as running:
        yield running


@pytest.fixture
def admin(org):
    return org.user("admin", ALL_SCOPES)


def sign_on(visitor, subject, path="/login", **fields):
    return visitor.get(visitor.through_provider(visitor.post(path, way="sso", **fields), subject))


def test_an_invited_person_joins_and_comes_back_in_a_browser(server, provider, org, admin, tab):  # noqa: F811
    invitation = invite(admin)
    subject = provider.subject(invitation["email"].upper())
    tab.goto(invitation["url"])
    provider.sign_in(tab, "Join with single sign-on", subject)
    assert admin.rows("member_list")[1]["email_confirmed"]

    tab.context.clear_cookies()
    tab.goto(f"{server.url}/account/tokens")
    provider.sign_in(tab, "Sign in with single sign-on", subject)
    assert short(tab.url) == "/account/tokens"
    assert f"New token for {org.name}" in tab.inner_text("main")


def test_the_account_follows_the_subject_and_not_the_address(server, provider, org):
    person, visitor = Person.create(org), Visitor(server.url)
    subject = provider.subject(person.email)
    assert leads_to(sign_on(visitor, subject, next="//x.example")) == "/"

    provider.subject("renamed@example.com", verified=False, subject=subject)
    visitor = Visitor(server.url)
    sign_on(visitor, subject)
    assert person.email in visitor.get("/account").text
    assert "a different person" in notice(sign_on(Visitor(server.url), provider.subject(person.email)))


def test_an_unverified_address_matches_nothing(server, provider, org, admin):
    invitation, known = invite(admin), provider.subject(Person.create(Org.create(server)).email)
    sign_on(Visitor(server.url), known)
    provider.subject(invitation["email"], verified=False, subject=known)
    for subject, path in (
        (provider.subject(Person.create(org).email, verified=False), "/login"),
        (provider.subject(invitation["email"], verified=False), "/login"),
        (provider.subject(invitation["email"], verified=False), invitation["url"]),
        (known, invitation["url"]),
    ):
        assert "not verified" in notice(sign_on(Visitor(server.url), subject, path))
    assert len(admin.rows("invitation_list")) == 1


def test_a_link_is_for_its_address_alone(server, provider, admin):
    invitation = invite(admin)
    refused = sign_on(Visitor(server.url), provider.subject("other@example.com"), invitation["url"])
    assert notice(refused).startswith(f"This invitation is for {invitation['email']}")


def test_a_stranger_gets_no_account_until_invited(server, provider, org, admin):
    email, visitor = f"{unique('stranger')}@example.com", Visitor(server.url)
    subject = provider.subject(email)
    assert sign_on(visitor, subject).status_code == 403
    assert not query(server.database_url, "select from ax.users where email = $1", email)
    invite(admin, email)
    sign_on(visitor, subject)
    assert org.name in visitor.get("/account").text

    elsewhere = Org.create(server)
    invite(elsewhere.user("admin", ALL_SCOPES), email)
    sign_on(visitor, subject)
    assert elsewhere.name not in visitor.get("/account").text


def test_an_account_that_only_claimed_the_address_is_not_linked(server, provider, org, admin):
    invitation, holder, owner, home = invite(admin), Visitor(server.url), Visitor(server.url), Org.create(server)
    holder.post(invitation["url"], way="new", password=PASSWORD)
    subject = provider.subject(invitation["email"])
    assert sign_on(owner, subject).status_code == 403
    sign_on(owner, subject, invite(home.user("admin", ALL_SCOPES), invitation["email"])["url"])
    assert home.name in owner.get("/account").text
    assert home.name not in holder.sign_in(invitation["email"]).get("/account").text


def test_someone_who_joined_with_a_password_connects_single_sign_on(server, provider, org, admin):
    invitation, visitor, later = invite(admin), Visitor(server.url), Visitor(server.url)
    visitor.post(invitation["url"], way="new", password=PASSWORD)
    assert sign_on(visitor, provider.subject("other@example.com"), "/account/sso").status_code == 403
    subject = provider.subject(invitation["email"])
    assert leads_to(sign_on(visitor, subject, "/account/sso")) == "/account"
    sign_on(later, subject)
    assert all(text in later.get("/account").text for text in (org.name, "is connected"))


def test_the_way_back_works_once_in_the_browser_that_left_and_on_any_replica(server, provider, org):
    visitor, other = Visitor(server.url), Visitor(server.url)
    started = visitor.post("/login", way="sso")
    assert parse_qs(urlsplit(started.headers["location"]).query)["code_challenge_method"] == ["S256"]
    back = visitor.through_provider(started, provider.subject(Person.create(org).email)).removeprefix(server.url)
    other.get("/login")
    assert "another browser" in notice(other.get(back))
    env = provider.env | {"AX_PUBLIC_URL": server.url, "AX_PASSWORD_SIGN_IN": "false"}
    with Server(env, database_url=server.database_url) as replica:
        assert Visitor(replica.url, visitor.cookie).get(back).status_code == 303
        assert 'type="password"' not in Visitor(replica.url).get("/login").text
        refused = Visitor(replica.url).post("/login", email=Person.create(org).email, password=PASSWORD)
        assert "turned off" in notice(refused)
    assert visitor.get(back).status_code == 403


def test_a_code_from_another_sign_in_is_refused(server, provider, org):
    first, second, subject = Visitor(server.url), Visitor(server.url), provider.subject(Person.create(org).email)
    code, state = (
        parse_qs(urlsplit(visitor.through_provider(visitor.post("/login", way="sso"), subject)).query)[name]
        for visitor, name in ((first, "code"), (second, "state"))
    )
    assert "not valid" in notice(second.get("/login/sso/callback", params={"code": code, "state": state}))
    assert second.get("/account").status_code == 303
    assert "sso_failed" in server.log()
    assert code[0] not in server.log()


@pytest.mark.parametrize(
    "claims",
    [{"aud": "another-client"}, {"iss": "https://x.example"}, {"nonce": "old"}, {"nonce": None}, {"exp": 1}, {}],
)
def test_an_id_token_that_is_not_for_this_sign_in_is_refused(server, provider, org, claims):
    subject = provider.subject(Person.create(org).email, id_token=claims, key=None if claims else new_key())
    assert "not valid" in notice(sign_on(Visitor(server.url), subject))


@pytest.mark.parametrize(("verified", "status"), [(True, 303), ("true", 303), ("false", 403), (None, 403)])
def test_an_address_that_is_not_in_the_id_token_is_asked_for(server, provider, org, verified, status):
    subject = provider.subject(Person.create(org).email, verified, id_token={"email": None, "email_verified": None})
    assert sign_on(Visitor(server.url), subject).status_code == status


def test_someone_whose_address_changed_accepts_an_invitation_to_the_new_one(server, provider, org, admin):
    home, visitor, invitation = Org.create(server), Visitor(server.url), invite(admin)
    sign_on(visitor, subject := provider.subject(Person.create(home).email))
    sign_on(visitor, provider.subject(invitation["email"], subject=subject), invitation["url"])
    assert all(each.name in visitor.get("/account").text for each in (home, org))


def test_after_a_reset_the_account_is_linked_afresh(server, provider, org):
    person = Person.create(org)
    sign_on(Visitor(server.url), provider.subject(person.email))
    server.ax("admin", "password-reset", person.email)
    assert sign_on(Visitor(server.url), provider.subject(person.email)).status_code == 303


def ask_for_token(tab, server):  # noqa: F811
    tab.goto(f"{server.url}/account/tokens")
    tab.get_by_label("Name").fill("typed before leaving")
    tab.get_by_label("Allow reveals").check()


def test_a_form_is_confirmed_by_a_fresh_visit_to_the_provider_as_the_same_person(server, provider, org, tab):  # noqa: F811
    person, colleague = Person.create(org), provider.subject(Person.create(org).email)
    sign_on(Visitor(server.url), colleague)
    tab.goto(f"{server.url}/login")
    provider.sign_in(tab, "Sign in with single sign-on", subject := provider.subject(person.email))
    ask_for_token(tab, server)
    tab.get_by_role("button", name="Create token").click()
    provider.subject(person.email, subject=subject, id_token={"auth_time": 1})
    for who, problem in ((colleague, "someone else"), (subject, "did not ask you")):
        provider.sign_in(tab, "Confirm with single sign-on", who)
        assert problem in tab.get_by_role("alert").inner_text()
        tab.get_by_role("button", name="Try again").click()

    with tab.expect_request(lambda request: "/authorization?" in request.url) as away:
        provider.sign_in(tab, "Confirm with single sign-on", provider.subject(person.email, subject=subject))
    assert parse_qs(urlsplit(away.value.url).query).items() >= {"prompt": ["login"], "max_age": ["0"]}.items()
    tab.get_by_role("button", name="Send the form").click()
    tab.locator("#token").wait_for()
    assert tab.get_by_role("row").filter(has_text="typed before leaving").count() == 1


@pytest.mark.parametrize(
    ("claims", "setting", "confirmed"),
    [(["sub", "auth_time"], "", False), (["sub", "auth_time"], "false", True), (["sub"], "", True)],
)
def test_an_answer_without_auth_time_signs_in_but_confirms_only_if_excused(server, org, claims, setting, confirmed):
    with Provider() as provider:
        provider.discovery = {"claims_supported": claims}
        subject = provider.subject(Person.create(org).email, id_token={"auth_time": None})
        with Server(provider.env | {"AX_OIDC_REQUIRE_AUTH_TIME": setting}, database_url=server.database_url) as other:
            visitor = Visitor(other.url)
            assert sign_on(visitor, subject).status_code == 303
            away = visitor.post("/account/tokens", confirm_way="sso", name="laptop", confirm_password="")
            back = visitor.get(visitor.through_provider(away, subject))
    assert ("confirm_proof" in back.text, "AX_OIDC_REQUIRE_AUTH_TIME" in back.text) == (confirmed, not confirmed)


def test_a_proof_from_the_provider_is_good_once_and_for_its_own_form(server, provider, org):
    visitor, subject = Visitor(server.url), provider.subject(Person.create(org).email)
    sign_on(visitor, subject)
    form = {"name": "a private name", "scope": "evals:read", "days": "7", "confirm_password": ""}
    away = visitor.post("/account/tokens", confirm_way="sso", **form)
    assert "private" not in away.headers["location"]
    assert not any(
        b"private" in (row[0] or b"") for row in query(server.database_url, "select waiting_form from ax.sso_flows")
    )
    back = visitor.get(visitor.through_provider(away, subject))
    proof = re.search(r'name="confirm_proof" value="([^"]+)"', back.text)[1]
    forms = [form | {"test_cases": "reveal"}, form, form]
    answers = [visitor.post("/account/tokens", confirm_proof=proof, **each).status_code for each in forms]
    assert answers == [403, 200, 403]


def test_a_form_outlasts_the_end_of_a_single_sign_on_session(server, provider, org, tab):  # noqa: F811
    tab.goto(f"{server.url}/login")
    provider.sign_in(tab, "Sign in with single sign-on", subject := provider.subject(Person.create(org).email))
    ask_for_token(tab, server)
    tab.context.clear_cookies()
    tab.get_by_role("button", name="Create token").click()
    provider.sign_in(tab, "Sign in with single sign-on", subject)
    tab.get_by_role("button", name="Send the form").click()
    tab.locator("#token").wait_for()
    assert "typed before leaving" in tab.inner_text("table")
