"""A person's browser and an OAuth client, both as plain HTTP."""

import re
from dataclasses import dataclass, field
from html import unescape
from secrets import token_urlsafe
from urllib.parse import parse_qsl, urlencode, urlsplit

from authlib.oauth2.rfc7636 import create_s256_code_challenge

from tests.support.people import ALL_SCOPES, COOKIE, PASSWORD, Person
from tests.support.tenants import HTTP, Api, unique

CALLBACK = "http://127.0.0.1:39999/callback"
EVERYDAY = ["evals:read", "datasets:write", "runs:write"]


def present(values):
    return {name: value for name, value in values.items() if value is not None}


def returned(response):
    """The parameters that a redirect carries back to the client."""
    assert response.status_code in (302, 303), response.text
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


def refusal(response):
    assert response.status_code in (400, 401), response.text
    return response.json()["error"]


def register(url, **metadata):
    defaults = {"client_name": "Notebook", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
    return HTTP.post(f"{url}/oauth/register", json=present(defaults | metadata))


class Member:
    """A person in `org`, with a signed-in browser. `api` is a personal token of theirs with every scope."""

    def __init__(self, org, role="member", email=None):
        person = Person.create(org, role, ALL_SCOPES, email)
        self.org, self.url, self.email, self.api = org, org.server.url, person.email, person.api
        self.visitor = person.visitor()
        self.cookie = self.visitor.cookie

    def open(self, address):
        address = re.sub(r"(?<!/console)/oauth/authorize", "/console/oauth/authorize", address, count=1)
        return HTTP.get(address, headers={"Cookie": f"{COOKIE}={self.cookie}"})

    def submit(self, page, url=None, **fields):
        """Sends the consent form of `page`, which another browser may have been shown."""
        assert page.status_code == 200, page.text
        action = unescape(re.search(r'action="(/console/oauth/authorize[^"]*)"', page.text)[1])
        csrf_token = re.search(r'name="csrf_token" value="(\w+)"', page.text)[1]
        form = {"csrf_token": csrf_token, "decision": "allow", "org_id": self.org.id, "test_cases": "hidden"}
        form |= {"confirm_password": PASSWORD} | fields
        return HTTP.post((url or self.url) + action, data=present(form), headers={"Cookie": f"{COOKIE}={self.cookie}"})

    def issue(self, kind, scopes=EVERYDAY, **values):
        """As an admin, issues a client and returns its flow."""
        values = {"name": unique(kind), "kind": kind, "scopes": scopes} | values
        if kind != "service":
            values.setdefault("redirect_uris", [CALLBACK])
        record = self.api.record("client_create", values=values)
        return Flow(self, record["client_id"], record.get("client_secret"))


@dataclass
class Flow:
    """One client acting for one person. Keywords replace a request's parameters, and None leaves one out."""

    person: Member
    client_id: str = "ax-cli"
    secret: str | None = None
    verifier: str = field(default_factory=lambda: token_urlsafe(48))
    url: str | None = None

    def __post_init__(self):
        self.url = self.url or self.person.url

    @classmethod
    def registered(cls, person, **metadata):
        response = register(person.url, **metadata)
        assert response.status_code == 201, response.text
        return cls(person, response.json()["client_id"], response.json().get("client_secret"))

    def address(self, **changes):
        request = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": CALLBACK,
            "state": "s t&te",
            "code_challenge": create_s256_code_challenge(self.verifier),
            "code_challenge_method": "S256",
        }
        return f"{self.url}/console/oauth/authorize?{urlencode(present(request | changes), doseq=True)}"

    def begin(self, **changes):
        return self.person.open(self.address(**changes))

    def code(self, answer=None, **changes):
        return returned(self.person.submit(self.begin(**changes), self.url, **answer or {}))["code"]

    def post(self, path, form):
        credentials = {"client_id": self.client_id, "client_secret": self.secret}
        return HTTP.post(f"{self.url}/oauth/{path}", data=present(credentials | form))

    def redeem(self, code, /, **changes):
        form = {"code": code, "redirect_uri": CALLBACK, "code_verifier": self.verifier}
        return self.post("token", {"grant_type": "authorization_code"} | form | changes)

    def refresh(self, tokens, **changes):
        return self.post("token", {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]} | changes)

    def as_itself(self, **changes):
        return self.post("token", {"grant_type": "client_credentials"} | changes)

    def revoke(self, token, **changes):
        return self.post("revoke", {"token": token} | changes)

    def tokens(self, answer=None, **changes):
        return issued(self.redeem(self.code(answer, **changes)))

    def api(self, tokens):
        return Api(self.url, tokens["access_token"])

    def works(self, tokens):
        return self.api(tokens).over_mcp().post("whoami").status_code == 200


def issued(response):
    assert response.status_code == 200, response.text
    return response.json()
