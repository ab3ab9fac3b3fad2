import re
from concurrent.futures import ThreadPoolExecutor

from ax_evals.server.web.sign_in.password_sign_in import FAILURES_BY_EMAIL_AND_NETWORK
from tests.support.people import ALL_SCOPES, PASSWORD, Person, Visitor, invite, leads_to, notice
from tests.support.processes import Server, query
from tests.support.tenants import Org


def test_signs_in_whatever_the_letter_case_and_goes_on_to_next(server, org):
    person, visitor = Person.create(org), Visitor(server.url)
    response = visitor.post("/login", email=f" {person.email.upper()} ", password=PASSWORD, next="/account/tokens?a=b")
    assert leads_to(response) == "/account/tokens?a=b"
    assert person.email in visitor.get("/account").text


def test_an_unknown_address_gets_the_same_page_as_a_wrong_password(server, org):
    known, passwordless, visitor = Person.create(org).email, f"tokens-only@{org.name}.example", Visitor(server.url)
    org.user(email=passwordless)
    pages = set()
    for email in (known, passwordless, "nobody@example.com", "no\0address"):
        response = visitor.post("/login", email=email, password="not the password")
        pages.add((response.status_code, re.sub(r'name="form_id" value="[^"]+"', "", response.text.replace(email, ""))))
    assert [status for status, _ in pages] == [400]


def test_guesses_sent_together_to_two_replicas_share_one_limit(server, org):
    person, limit = Person.create(org), FAILURES_BY_EMAIL_AND_NETWORK
    with Server(database_url=server.database_url) as replica, ThreadPoolExecutor(4) as threads:

        def guess(number):
            visitor = Visitor((server, replica)[number % 2].url)
            return visitor.post("/login", email=person.email, password=f"guess {number}").status_code

        assert sorted(threads.map(guess, range(limit + 4))) == [400] * limit + [429] * 4
    refused = Visitor(server.url).post("/login", email=person.email, password=PASSWORD)
    assert (refused.status_code, notice(refused)) == (429, "Too many attempts. Try again in 15 min.")
    assert 0 < int(refused.headers["retry-after"]) <= 900
    Person.create(org).visitor()

    query(server.database_url, "update ax.attempts set expires_at = now()")
    person.visitor()


def test_signing_in_rightly_uses_up_no_attempts(org):
    person = Person.create(org)
    for _ in range(FAILURES_BY_EMAIL_AND_NETWORK + 1):
        person.visitor()


def test_changing_the_password_needs_the_old_one_and_signs_other_browsers_out(server, org):
    person = Person.create(org)
    here, elsewhere = person.visitor(), person.visitor()
    assert "not right" in notice(here.post("/account", current="wrong", password="a newer password"))
    assert "8 to" in notice(here.post("/account", current=PASSWORD, password="short"))
    assert elsewhere.get("/account").status_code == 200

    assert here.post("/account", current=PASSWORD, password="un mot de passe caf\u00e9").status_code == 303
    assert (here.get("/account").status_code, elsewhere.get("/account").status_code) == (200, 303)
    assert person.api.call("whoami")
    assert Visitor(server.url).post("/login", email=person.email, password=PASSWORD).status_code == 400
    Visitor(server.url).sign_in(person.email, "un mot de passe cafe\u0301")


def test_changing_the_password_can_revoke_tokens_too(org):
    person = Person.create(org)
    visitor = person.visitor()
    visitor.post("/account", current=PASSWORD, password="a newer password", revoke_all="yes")
    assert person.api.refusal("whoami").code == "Unauthenticated"
    assert visitor.get("/account").status_code == 200
    (revoked,) = org.user("admin", ["org:admin"]).rows("audit_list", action="token_revoked")
    assert revoked["user_name"] == person.email


def test_a_change_cannot_hide_one_account_behind_another_with_its_address(server, org):
    person, other, second = Person.create(org), Org.create(server), Visitor(server.url)
    link = invite(other.user("admin", ALL_SCOPES), person.email)["url"]
    assert second.post(link, way="new", password="a second password").status_code == 303
    assert "Another account" in notice(second.post("/account", current="a second password", password=PASSWORD))
    assert other.name in Visitor(server.url).sign_in(person.email, "a second password").get("/account").text
