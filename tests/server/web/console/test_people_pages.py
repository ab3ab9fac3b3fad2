"""The account and admin pages, in a real browser."""

from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, assert_accessible
from tests.support.people import ALL_SCOPES, PASSWORD, Person, confirm, invite
from tests.support.tenants import Api, Org, case, unique


def press(tab, name, within=None):
    with tab.expect_navigation():
        (within or tab).get_by_role("button", name=name, exact=True).click()


def test_an_admin_invites_a_colleague_changes_their_role_and_removes_them(server, org, new_tab):
    admin, colleague, email = Person.create(org, "admin").sign_in(new_tab()), new_tab(), f"{unique('new')}@example.com"
    admin.goto(f"{server.url}/admin/members")
    admin.get_by_label("Email").fill(email)
    press(admin, "Create invitation link")
    confirm(admin)

    colleague.goto(link := admin.inner_text("#invitation"))
    colleague.get_by_label("Choose a password").fill(PASSWORD)
    press(colleague, "Create account and join")
    colleague.goto(f"{server.url}/account/tokens")
    colleague.get_by_label("Name").fill("laptop")
    colleague.get_by_label("Create and edit agents").check()
    colleague.get_by_label("Keep test cases hidden").check()
    press(colleague, "Create token")
    confirm(colleague)
    api = Api(server.url, colleague.inner_text("#token"))
    assert api.record("whoami")["scopes"] == ["datasets:write", "evals:read"]
    assert colleague.goto(link).status == 404

    admin.goto(f"{server.url}/admin/members")
    row = admin.get_by_role("row").filter(has_text=email)
    row.get_by_role("combobox").select_option("viewer")
    press(admin, "Save", row)
    expect(admin.get_by_role("status")).to_contain_text("The role is saved")
    assert "member role" in api.refusal("agent_create", values={"name": "bot"}).message
    press(admin, "Remove", row)
    assert api.refusal("agent_list").code == "PermissionDenied"
    assert colleague.goto(f"{server.url}/account").status == 200
    expect(colleague.locator("main")).to_contain_text("You are in no organization")

    press(admin, "Remove")
    expect(admin.get_by_role("alert")).to_contain_text("last admin")
    admin.goto(f"{server.url}/admin/audit")
    admin.get_by_label("Show").select_option(label="Removed a member")
    press(admin, "Filter")
    expect(admin.locator("tbody tr")).to_contain_text([email])


def test_switching_moves_this_browser_but_no_token_and_no_open_form(server, org, tab):
    person, other = Person.create(org, "admin", ALL_SCOPES), Org.create(server)
    other.user("admin", email=person.email)
    person.sign_in(tab).goto(f"{server.url}/admin/members")
    second = tab.context.new_page()
    second.goto(f"{server.url}/account")
    press(second, "Switch")
    expect(second.locator("header summary")).to_have_text(other.name)
    assert person.api.record("whoami")["current_organization"]["id"] == org.id

    tab.get_by_label("Only OAuth clients").check()
    press(tab, "Save setting")
    restricted = [person.api.record("organization_get", org_id=each.id)["own_clients_only"] for each in (org, other)]
    assert restricted == [True, False]

    tab.locator("header summary").click()
    press(tab, "Sign out")
    expect(person.sign_in(tab).locator("header summary")).to_have_text(other.name)


def test_a_token_that_may_reveal_is_an_explicit_choice_and_can_be_revoked(server, org, tab):
    Person.create(org).sign_in(tab).goto(f"{server.url}/account/tokens")
    tab.get_by_label("Name").fill("harness")
    assert not tab.evaluate("document.querySelector('form.card').checkValidity()")
    tab.get_by_label("Allow reveals").check()
    press(tab, "Create token")
    confirm(tab)
    api = Api(server.url, tab.inner_text("#token"))
    assert api.record("whoami")["scopes"] == ["evals:read", "heldout:reveal"]
    press(tab, "Revoke", tab.get_by_role("row").filter(has_text="harness"))
    assert api.refusal("whoami").code == "Unauthenticated"


def test_every_page_is_accessible_fits_a_phone_and_shows_text_as_text(server, org, tab):
    person, markup = Person.create(org, "admin", ALL_SCOPES), "<img src=x onerror=alert(1)>"
    person.api.call("token_create", values={"name": markup, "scopes": ALL_SCOPES})
    person.api.with_dataset([case("a", "test")], publish=True).call("dataset_reveal", version=1, reason=markup)
    link = invite(person.api)["url"].removeprefix(server.url)
    person.sign_in(tab)
    for path in ("/login", link, "/account", "/account/tokens", "/account/apps", "/admin/members", "/admin/audit"):
        tab.set_viewport_size(DESKTOP)
        assert tab.goto(server.url + path).status == 200
        assert_accessible(tab)
        assert (markup in tab.inner_text("main")) == (path in ("/account/tokens", "/admin/audit"))
        tab.set_viewport_size(PHONE)
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
        assert tab.evaluate("[...document.querySelectorAll('.table')].every(t => t.scrollWidth <= t.clientWidth)"), path
