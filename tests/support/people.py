"""People with passwords, a quick stand-in for their browser, and a mock identity provider."""

import html
import re
from dataclasses import dataclass

from argon2 import PasswordHasher

from ax_evals.server.core.access import Scope
from tests.support.identity_provider import Provider
from tests.support.processes import query
from tests.support.tenants import DEFAULT_SCOPES, HTTP, Api, unique

ALL_SCOPES = tuple(scope.value for scope in Scope)
PASSWORD = "correct horse battery"
# A stored hash names its own cost, so a cheap one keeps these sign-ins quick.
_CHEAP_HASH = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)


class Visitor:
    """Keeps a cookie and sends forms as a browser does. It follows no redirects."""

    def __init__(self, url, cookie=None):
        self.url, self.cookie = url, cookie

    def request(self, method, path, headers=None, **options):
        # Given even when empty, or the shared client would send the last cookie that it saw.
        headers = {"Cookie": f"ax_session={self.cookie}" if self.cookie else "", **(headers or {})}
        response = HTTP.request(method, self.url + path.removeprefix(self.url), headers=headers, **options)
        HTTP.cookies.clear()
        self.cookie = response.cookies.get("ax_session") or self.cookie
        return response

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def csrf_token(self):
        return re.search(r'name="csrf_token" value="(\w+)"', self.get("/login").text)[1]

    def post(self, path, /, headers=None, **fields):
        return self.request("POST", path, headers, data={"csrf_token": self.csrf_token(), **fields})

    def sign_in(self, email, password=PASSWORD):
        response = self.post("/login", email=email, password=password)
        assert response.status_code == 303, notice(response)
        return self

    def through_provider(self, started, subject):
        """Signs in at the mock provider, to which `started` redirected. Returns the address to come back to."""
        assert started.status_code == 303, notice(started)
        return HTTP.post(started.headers["location"], data={"sub": subject}).headers["location"]


def notice(response):
    """What the page says went wrong."""
    found = re.search(r'role="alert">([^<]*)', response.text)
    return html.unescape(found[1]) if found else f"no notice, status {response.status_code}"


def invite(admin, email=None, role="member"):
    """A new invitation's record, with its `url`. `admin` has every scope."""
    return admin.record("invitation_create", values={"email": email or f"{unique('new')}@example.com", "role": role})


@dataclass
class Person:
    email: str
    api: Api

    @classmethod
    def create(cls, org, role="member", scopes=DEFAULT_SCOPES, email=None):
        """A member whose password is PASSWORD, and who has a token."""
        email = email or f"{unique(role)}@example.com"
        api = org.user(role, scopes, email)
        statement = "insert into ax.passwords values ($1, $2) on conflict do nothing"
        query(org.server.database_url, statement, api.user_id, _CHEAP_HASH)
        return cls(email, api)

    def visitor(self):
        return Visitor(self.api.url).sign_in(self.email)

    def sign_in(self, tab, password=PASSWORD):
        """In a real browser, from the sign-in page if it is there already."""
        if "/login" not in tab.url:
            tab.goto(f"{self.api.url}/login")
        tab.get_by_label("Email").fill(self.email)
        tab.get_by_label("Password").fill(password)
        tab.get_by_role("button", name="Sign in", exact=True).click()
        tab.wait_for_url(lambda url: "/login" not in url)
        return tab


def mock_provider():
    return Provider()
