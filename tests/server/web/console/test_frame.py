"""Organizations in addresses, repeated forms and ended sessions, in a real browser."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from ax_evals.server.identity import operator
from tests.support.browser import DESKTOP, PHONE, assert_accessible
from tests.support.console import SignedIn, eval_path, text_of
from tests.support.oauth import Flow, Member, issued
from tests.support.people import ALL_SCOPES, PASSWORD, Person, confirm, invite
from tests.support.processes import Server, create_database, query, wait_until
from tests.support.tenants import Api, Org, as_operator, case


def press(tab, name):
    with tab.expect_navigation():
        tab.get_by_role("button", name=name, exact=True).click()


@pytest.fixture
def person(org):
    return Person.create(org, "admin", ALL_SCOPES)


@pytest.fixture
def other(server, person):
    """A second organization, in which the person is an admin too."""
    second = Org.create(server)
    second.user("admin", email=person.email)
    return second


def test_a_tab_stays_in_its_organization_whatever_another_switches_to(server, org, person, other, tab):
    person.sign_in(tab).goto(f"{server.url}/admin/members")
    second = tab.context.new_page()
    second.goto(f"{server.url}/account")
    press(second, "Switch")
    press(tab, "Save setting")
    tab.get_by_label("Email").fill("new@example.com")
    press(tab, "Create invitation link")
    confirm(tab)
    assert [len(person.api.rows("invitation_list", org_id=each.id)) for each in (org, other)] == [1, 0]
    press(tab, "Withdraw")
    tab.get_by_role("link", name="Audit log").click()
    press(tab, "Filter")
    expect(tab.locator("tbody")).to_contain_text("Withdrew an invitation")
    for link in ("Tokens", "Evals"):
        tab.get_by_role("link", name=link, exact=True).click()
        expect(tab.locator("header summary")).to_have_text(org.name)


def test_a_link_of_the_first_release_opens_for_a_member_whose_session_is_elsewhere(server, person, other, tab):
    there = other.user().with_dataset([case("a")])
    tab.goto(f"{server.url}{eval_path(there)}/datasets/{there.ids['dataset_id']}?q=question")
    person.sign_in(tab)
    expect(tab.locator("header summary")).to_have_text(other.name)
    expect(tab.locator("main")).to_contain_text("question a")
    assert tab.url.endswith("?q=question")


def test_another_organizations_address_answers_as_one_that_does_not_exist(server, person):
    visitor, foreign = person.visitor(), Org.create(server)
    pages = [visitor.get(f"{visitor.root}/orgs/{each}/admin/members") for each in (foreign.id, foreign.name, "no-such")]
    assert {(page.status_code, "not a member" in page.text) for page in pages} == {(403, True)}
    assert foreign.name not in pages[0].text


def test_a_token_works_in_one_organization_unless_its_owner_chooses(server, org, person, other, tab):
    def create(*choices):
        tab.goto(f"{server.url}/account/tokens")
        tab.get_by_label("Name").fill("laptop")
        tab.get_by_label("Expires").select_option("never")
        for label in ("Create and edit", "Record runs", "Manage the", "Allow reveals", *choices):
            tab.get_by_label(label).check()
        press(tab, "Create token")
        confirm(tab)
        return Api(server.url, tab.inner_text("#token"))

    person.sign_in(tab)
    limited, everywhere = create(), create("All my organizations")
    child = Api(server.url, limited.record("token_create", values={"name": "child", "scopes": ALL_SCOPES})["token"])
    assert everywhere.rows("agent_list", org_id=other.id) == []
    for api in (limited, child):
        assert api.rows("agent_list") == []
        assert [each["id"] for each in api.record("whoami")["organizations"]] == [org.id]
        refusals = {api.refusal("agent_list", org_id=each).message for each in (other.id, other.name, "no-such")}
        assert ["works only in" in message for message in refusals] == [True]
    assert [row["works_in"] for row in limited.rows("token_list")] == [[org.name]] * 2


def test_a_removed_member_sees_what_ended_and_where_to_go(server, org, person, tab):
    stays = org.user("admin", ALL_SCOPES)
    invitation = invite(person.api)
    person.sign_in(tab)
    as_operator(server, operator.remove_user, org.id, person.api.user_id)
    (ended,) = stays.rows("audit_list", action="invitation_revoked")
    assert ended["details"] == {"email": invitation["email"], "reason": "Its maker is no longer an admin."}
    tab.reload()
    expect(tab.locator("main")).to_contain_text("ask an admin for an invitation link")
    tab.goto(server.url)
    tab.get_by_role("link", name="Your account").click()
    tab.get_by_role("link", name="Tokens").click()
    expect(tab.locator("tbody")).to_contain_text("no access left")


def test_an_invitation_to_ones_own_address_joins_with_that_account(server, person, new_tab):
    host = Org.create(server)
    link, tab = invite(host.user("admin", ALL_SCOPES), person.email)["url"], new_tab()
    tab.goto(link)
    person.sign_in(tab.context.new_page())
    tab.get_by_label("Choose a password").fill("a second password")
    press(tab, "Create account and join")
    expect(tab.get_by_role("alert")).to_contain_text("no second account")
    assert tab.get_by_label("Choose a password").count() == 0
    press(tab, f"Join as {person.email}")
    expect(tab.locator("header summary")).to_have_text(host.name)
    assert len(query(server.database_url, "select from ax.users where email = $1", person.email)) == 1


def test_a_reload_shows_the_same_secret_but_not_after_signing_out(server, org, tab):
    admin = Member(org, "admin")
    service = admin.issue("service")
    Person(admin.email, admin.api).sign_in(tab).goto(f"{server.url}/admin/clients")
    press(tab, "Rotate secret")
    confirm(tab)
    service.secret = tab.inner_text("#client-secret")
    tab.reload()
    assert tab.inner_text("#client-secret") == service.secret
    stored = b"".join(row[0] or b"" for row in query(server.database_url, "select outcome from ax.sent_forms"))
    assert service.secret.encode() not in stored

    second = tab.context.new_page()
    second.goto(f"{server.url}/account")
    second.locator("header summary").click()
    press(second, "Sign out")
    tab.reload()
    expect(tab.get_by_role("alert")).to_contain_text("already sent")
    assert service.works(issued(service.as_itself()))


def test_a_double_click_on_change_password_works_once_and_stays_signed_in(server, person, new_tab):
    tab = person.sign_in(new_tab(java_script_enabled=False))
    tab.get_by_role("link", name="Settings").click()
    tab.get_by_label("Current password").fill(PASSWORD)
    tab.get_by_label("New password").fill("a newer password")
    tab.get_by_role("button", name="Change password").dblclick(delay=20)
    expect(tab.get_by_role("status")).to_contain_text("Your password is changed")


def test_signing_in_from_an_earlier_tab_goes_on_to_consent(org, tab):
    member = Member(org)
    person, later = Person(member.email, member.api), tab.context.new_page()
    tab.goto(Flow.registered(member).address())
    person.sign_in(later).get_by_role("link", name="Settings").click()
    expect(person.sign_in(tab).get_by_role("heading")).to_have_text(["Connect Notebook?"])

    later.get_by_label("Current password").fill("not it")
    later.get_by_label("New password").fill("a newer password")
    press(later, "Change password")
    expect(later.locator("main")).to_contain_text("What you typed is kept")


def test_a_refusal_is_in_the_pages_own_words(server, org, person, tab):
    person.sign_in(tab).goto(f"{server.url}/account/tokens")
    tab.get_by_label("Name").fill("x" * 600)
    tab.get_by_label("Keep test cases hidden").check()
    press(tab, "Create token")
    assert_accessible(tab)
    confirm(tab)
    assert tab.get_by_role("alert").inner_text().startswith("Name: ")

    org.user("admin", ALL_SCOPES).call("member_update", member_id=person.api.user_id, values={"role": "viewer"})
    tab.goto(f"{server.url}/admin/members")
    expect(tab.get_by_role("alert")).to_have_text(f"You are a viewer in {org.name}, and only an admin can do this.")


def test_a_long_name_leaves_a_rows_buttons_in_view(server, org, tab):
    admin = Member(org, "admin")
    admin.issue("confidential", name="n" * 400, redirect_uris=["https://example.com/" + "p" * 300])
    Flow.registered(admin, client_name="n" * 100).tokens()
    Person(admin.email, admin.api).sign_in(tab)
    for path in ("/admin/clients", "/account/apps", "/admin/audit"):
        tab.goto(server.url + path)
        for size in (DESKTOP, PHONE):
            tab.set_viewport_size(size)
            assert tab.evaluate(
                "[...document.querySelectorAll('html, .table')].every(t => t.scrollWidth <= t.clientWidth)"
            )


def test_a_form_outlasts_a_database_that_does_not_answer(tab):
    with Server({"AX_POOL_TIMEOUT": 2}, database_url=create_database()) as own, ThreadPoolExecutor(1) as thread:
        person = Person.create(Org.create(own), "admin", ALL_SCOPES)
        person.sign_in(tab).get_by_role("link", name="Settings").click()
        tab.get_by_role("link", name="Members").click()
        tab.get_by_label("Only OAuth clients").check()
        thread.submit(query, own.database_url, "do $$ begin lock table ax.tokens; perform pg_sleep(60); end $$")
        sleeping = "select pid from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"
        wait_until(lambda: query(own.database_url, sleeping), "the lock")
        press(tab, "Save setting")
        query(own.database_url, f"select pg_cancel_backend(pid) from ({sleeping}) holder")
        expect(tab.get_by_role("heading")).to_have_text(["Busy"])
        press(tab, "Send the form again")
        assert person.api.record("organization_get")["own_clients_only"]


def test_a_form_whose_commit_went_unanswered_is_not_called_a_failure_nor_sent_again():
    hang_up_at_commit = """do $$ begin
        create function public.hang_up() returns trigger language plpgsql security definer
        as 'begin perform pg_terminate_backend(pg_backend_pid()); perform pg_sleep(5); return null; end';
        create constraint trigger hang_up after insert on ax.audit_log initially deferred
        for each row execute function public.hang_up();
    end $$"""
    with Server(database_url=create_database()) as own:
        api = Org.create(own).user("admin", ALL_SCOPES)
        visitor, form = SignedIn(own, api.user_id), {"form_id": "first", "own_clients_only": "true"}
        query(own.database_url, hang_up_at_commit)
        page = visitor.post("/admin/members/clients", **form)
        assert page.status_code == 504
        words = ("This may have been saved", "own_clients_only", "Send the form again")
        assert [each in text_of(page) for each in words] == [True, True, False]
        query(own.database_url, "drop trigger hang_up on ax.audit_log")
        assert visitor.post("/admin/members/clients", **form).text == page.text
        assert not api.record("organization_get")["own_clients_only"]
