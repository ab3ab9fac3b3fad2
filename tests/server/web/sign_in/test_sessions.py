from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ax_evals.server.web.console.forms.reading import MAX_PUBLIC_FORM_BYTES
from ax_evals.server.web.sign_in.addresses import local_path
from tests.support.people import PASSWORD, Person, Visitor, leads_to
from tests.support.processes import Server, query
from tests.support.tenants import HTTP, Api

OUTSIDE = [
    "https://x.example/",
    "//x.example",
    "/\\x.example",
    "/\t/x.example",
    "javascript:alert(1)",
    "/a\r\nb: c",
    "",
]


def test_an_outside_next_leads_to_the_home_page(server, org):
    person = Person.create(org)
    for wanted in OUTSIDE:
        response = Visitor(server.url).post("/login", email=person.email, password=PASSWORD, next=wanted)
        assert leads_to(response) == "/", wanted


@given(st.text("/\\\t\n @:.a%"))
def test_no_next_names_a_host(wanted):
    as_a_browser_reads_it = local_path(wanted).replace("\\", "/").replace("\t", "").replace("\n", "")
    assert as_a_browser_reads_it.startswith("/")
    assert not as_a_browser_reads_it.startswith("//")


def test_a_signed_out_visit_comes_back_to_the_same_address(server):
    location = urlsplit(Visitor(server.url).get("/console/admin/audit?action=a%26b").headers["location"])
    assert (location.path, parse_qs(location.query)) == ("/console/login", {"next": ["/admin/audit?action=a%26b"]})


def test_signing_in_replaces_the_cookie_and_signing_out_ends_it(server, org):
    person, visitor = Person.create(org), Visitor(server.url)
    visitor.get("/login")
    planted = visitor.cookie
    first = visitor.sign_in(person.email).cookie
    second = visitor.sign_in(person.email).cookie
    assert visitor.post("/logout").headers["location"] == "/login"
    for cookie in (planted, first, second, visitor.cookie):
        assert Visitor(server.url, cookie).get("/account").status_code == 303


def test_a_session_expires(server, org):
    person = Person.create(org)
    visitor = person.visitor()
    query(server.database_url, "update ax.credentials set expires_at = now() where user_id = $1", person.api.user_id)
    assert visitor.get("/account").status_code == 303


def test_a_cookie_is_no_bearer_token_and_the_reverse(server, org):
    person = Person.create(org)
    assert Api(server.url, person.visitor().cookie).refusal("whoami").code == "Unauthenticated"
    assert Visitor(server.url, person.api.token).get("/account").status_code == 303


@pytest.mark.parametrize("origin", ["https://x.example", "null", "http://127.0.0.1:1"])
def test_a_form_from_another_origin_is_refused(server, org, origin):
    fields = {"email": Person.create(org).email, "password": PASSWORD}
    assert Visitor(server.url).post("/login", {"Origin": origin}, **fields).status_code == 403
    assert Visitor(server.url).post("/login", {"Origin": server.url}, **fields).status_code == 303


def test_a_form_needs_this_browsers_token_even_before_sign_in(server, org):
    fields = {"email": Person.create(org).email, "password": PASSWORD}
    for token in ("", "é", Visitor(server.url).csrf_token()):
        assert Visitor(server.url).post("/login", csrf_token=token, **fields).status_code == 403
        assert Visitor(server.url).request("POST", "/login", data={"csrf_token": token, **fields}).status_code == 403


@pytest.mark.parametrize(
    "body", [b"a=" + b"x" * MAX_PUBLIC_FORM_BYTES, b"a=1&" * 1000, b"\xff"], ids=["large", "many", "bytes"]
)
def test_an_unreadable_form_is_refused(server, body):
    assert Visitor(server.url).request("POST", "/login", content=body).status_code == 400


def test_a_hosted_session_is_one_secure_cookie_held_to_the_host(server, org):
    fields = {"email": Person.create(org).email, "password": PASSWORD}
    with Server({"AX_PUBLIC_URL": "https://evals.example.com"}, database_url=server.database_url) as hosted:
        headers = {"Cookie": "__Host-ax_session=earlier", "Origin": "https://evals.example.com"}
        signed_in = HTTP.post(f"{hosted.url}/console/login", data=fields, headers=headers)
        cookie = signed_in.headers["set-cookie"]
        page = HTTP.get(f"{hosted.url}/console/orgs/{org.id}/", headers={"Cookie": cookie.partition(";")[0]})
    assert cookie.startswith("__Host-ax_session=")
    assert {"httponly", "secure", "samesite=lax", "path=/"} <= set(cookie.lower().split("; "))
    assert (signed_in.headers["location"], page.status_code, "locked" in page.text) == ("/console/", 200, False)
