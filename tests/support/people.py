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


COOKIE = "ax_console"
_ROOT = re.compile(r"/console(/~[^/]*)?(?=/)")
_OUTSIDE_ORGANIZATIONS = ("/login", "/logout", "/invitation", "/oauth/authorize")
_IN_AN_ORGANIZATION = re.compile(r"/(\?.*)?$|/(agents|account|admin)\b")


class Visitor:
    """Keeps a cookie and a tab key, and sends forms as a browser does. It follows no redirects.

    It takes a console page's path with or without its start: `/admin/members` is that page of its organization.
    """

    def __init__(self, url, cookie=None, tab_key=None):
        self.url, self.cookie, self.tab_key, self.password = url, cookie, tab_key, PASSWORD

    @property
    def root(self):
        return f"/console/~{self.tab_key}" if self.tab_key else "/console"

    def org_path(self):
        home = self.request("GET", f"{self.root}/")
        return home.headers["location"].removesuffix("/") if home.status_code == 307 else f"{self.root}/orgs/none"

    def placed(self, path):
        path = path.removeprefix(self.url)
        if path.startswith(_OUTSIDE_ORGANIZATIONS):
            return self.root + path
        return self.org_path() + path if _IN_AN_ORGANIZATION.match(path) else path

    def request(self, method, path, headers=None, **options):
        address = self.url + self.placed(path)
        # Given even when empty, or the shared client would send the last cookie that it saw.
        headers = {"Cookie": f"{COOKIE}={self.cookie}" if self.cookie else "", **(headers or {})}
        response = HTTP.request(method, address, headers=headers, **options)
        HTTP.cookies.clear()
        if cookie := response.cookies.get(COOKIE):
            key = re.search(r"/console/~([\w-]+)", response.headers.get("location") or response.text)
            self.cookie, self.tab_key = cookie, key and key[1]
        return response

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def csrf_token(self):
        return re.search(r'name="csrf_token" value="(\w+)"', self.get("/login").text)[1]

    def post(self, path, /, headers=None, file=None, **fields):
        """It gives its password with every form, in case the form asks for it. `file` is a name and bytes."""
        sender = {"csrf_token": self.csrf_token(), "confirm_password": self.password}
        return self.request("POST", path, headers, data=sender | fields, files=file and {"file": file})

    def sign_in(self, email, password=PASSWORD):
        response = self.post("/login", email=email, password=password)
        assert response.status_code == 303, notice(response)
        self.password = password
        return self

    def through_provider(self, started, subject):
        """Signs in at the mock provider, to which `started` redirected. Returns the address to come back to."""
        assert started.status_code == 303, notice(started)
        return HTTP.post(started.headers["location"], data={"sub": subject}).headers["location"]


def leads_to(response):
    """Where a redirect leads, without the start that the console's addresses share."""
    return short(response.headers["location"])


def short(address):
    return re.sub(rf"^(http://[^/]+)?{_ROOT.pattern}(/orgs/[^/]+)?", "", address)


def confirm(tab, password=PASSWORD):
    """In a real browser, answers the page that asks who is sending a form."""
    tab.get_by_role("heading", name="Confirm that it is you").wait_for()
    tab.get_by_label("Password").fill(password)
    with tab.expect_navigation():
        tab.get_by_role("button", name="Confirm", exact=True).click()


def give_password(server, user_id):
    """PASSWORD, unless the user has one."""
    query(server.database_url, "insert into ax.passwords values ($1, $2) on conflict do nothing", user_id, _CHEAP_HASH)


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
        give_password(org.server, api.user_id)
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
