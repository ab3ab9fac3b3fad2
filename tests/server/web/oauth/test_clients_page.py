import re
from dataclasses import replace

from tests.support.browser import assert_accessible
from tests.support.oauth import Flow, issued, refusal
from tests.support.people import Person, confirm, invite, notice


def test_an_admin_issues_uses_rotates_and_revokes_a_service_account(admin, tab):
    Person(admin.email, admin.api).sign_in(tab).goto(f"{admin.url}/admin/clients")
    tab.get_by_label("Name", exact=True).fill("Nightly <evals>")
    tab.get_by_label("runs:write").check()
    tab.get_by_label("Keep test cases hidden").check()
    tab.get_by_role("button", name="Create client").click()
    confirm(tab)
    service = Flow(admin, tab.inner_text("#client-id"), tab.inner_text("#client-secret"))
    assert_accessible(tab)
    tokens = issued(service.as_itself())
    assert (tokens["scope"], service.works(tokens)) == ("evals:read runs:write", True)

    tab.get_by_role("link", name="OAuth clients").click()
    assert "Nightly <evals>" in tab.inner_text("table")
    assert service.secret not in tab.content()
    tab.get_by_role("button", name="Rotate secret").click()
    confirm(tab)
    rotated = replace(service, secret=tab.inner_text("#client-secret"))
    assert (refusal(service.as_itself()), service.works(tokens)) == ("invalid_client", False)
    tokens = issued(rotated.as_itself())
    assert rotated.works(tokens)

    tab.get_by_role("button", name="Revoke").click()
    tab.get_by_text("revoked", exact=True).wait_for()
    assert (refusal(rotated.as_itself()), rotated.works(tokens)) == ("invalid_client", False)


def test_a_refused_form_keeps_what_was_typed(admin):
    visitor = Person(admin.email, admin.api).visitor()
    form = {"name": "Notebook", "kind": "public", "scopes": "evals:read", "redirect_uris": "http://example.com/cb"}
    assert "whether test cases stay hidden" in notice(visitor.post("/admin/clients", **form))
    response = visitor.post("/admin/clients", **form, test_cases="reveal")
    assert (response.status_code, "must use https" in notice(response)) == (400, True)
    assert 'value="Notebook"' in response.text
    assert admin.api.rows("client_list") == []


def test_the_answer_to_a_form_links_to_its_next_page(admin):
    for number in range(51):
        service = admin.issue("service")
        invite(admin.api, f"{number}@example.com")
    visitor = Person(admin.email, admin.api).visitor()
    for answer in (
        visitor.post("/admin/clients/rotate", client_id=service.client_id),
        visitor.post("/admin/members/invite", email="new@example.com", role="member"),
    ):
        assert visitor.get(re.search(r'rel="next" href="([^"]+)"', answer.text)[1]).status_code == 200
