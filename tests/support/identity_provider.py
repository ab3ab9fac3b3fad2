"""A mock OpenID Connect provider on loopback. It checks the client's secret and PKCE, and signs real ID tokens."""

import base64
import time
from secrets import token_urlsafe
from urllib.parse import parse_qsl, urlencode, urlsplit

from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from tests.support.scripted_server import Reply, ScriptedServer
from tests.support.tenants import unique

CLIENT_ID, CLIENT_SECRET = "ax-evals", "mock-secret"
_FORM = b"""<!doctype html><title>Provider</title><link rel="icon" href="data:,">
<form method="post"><input name="sub" placeholder="sub"><button>Authorize</button></form>"""


def _json(body, status=200):
    return Reply(status, body, {"Content-Type": "application/json"})


def new_key():
    return RSAKey.generate_key(2048, {"kid": "only"})


class Provider(ScriptedServer):
    def __init__(self):
        super().__init__()
        # By name, it is another site than the server at 127.0.0.1, as a real provider is.
        self.url = f"http://localhost:{self.server_port}"
        self.env = {"AX_OIDC_ISSUER": self.url, "AX_OIDC_CLIENT_ID": CLIENT_ID, "AX_OIDC_CLIENT_SECRET": CLIENT_SECRET}
        self.key, self.people, self.codes, self.access_tokens = new_key(), {}, {}, {}
        self.discovery = {}
        self.otherwise = self._answer

    def subject(self, email, verified=True, subject=None, *, id_token=None, key=None):
        """Registers a person, and returns what to type into the form.

        `id_token` changes claims of their ID tokens, where None leaves one out. `key` signs them in place of ours.
        """
        subject = subject or unique("subject")
        profile = {"sub": subject, "email": email, "email_verified": verified}
        self.people[subject] = (
            {name: value for name, value in profile.items() if value is not None},
            id_token or {},
            key,
        )
        return subject

    def sign_in(self, tab, button, subject):
        """In a real browser, by the button that leads here."""
        tab.get_by_role("button", name=button).click()
        tab.get_by_placeholder("sub").fill(subject)
        tab.get_by_role("button", name="Authorize").click()
        tab.wait_for_url(lambda url: not url.startswith(self.url))

    def _answer(self, request):
        address = urlsplit(request.path)
        asked, form = dict(parse_qsl(address.query)), dict(parse_qsl(request.body.decode()))
        match address.path:
            case "/.well-known/openid-configuration":
                endpoints = {
                    f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "userinfo")
                }
                return _json({"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints, **self.discovery})
            case "/keys":
                return _json(KeySet([self.key]).as_dict(private=False))
            case "/authorization" if form:
                self.codes[code := token_urlsafe()] = asked | form
                back = urlencode({"code": code, "state": asked["state"]})
                return Reply(303, headers={"Location": f"{asked['redirect_uri']}?{back}"})
            case "/authorization":
                return Reply(body=_FORM, headers={"Content-Type": "text/html"})
            case "/token":
                return self._token(request.authorization, form)
            case "/userinfo":
                return _json(self.access_tokens[request.authorization.removeprefix("Bearer ")])
        return Reply(404)

    def _token(self, authorization, form):
        if authorization != f"Basic {base64.b64encode(f'{CLIENT_ID}:{CLIENT_SECRET}'.encode()).decode()}":
            return _json({"error": "invalid_client"}, 401)
        asked = self.codes.pop(form["code"], {})
        shown = {
            "redirect_uri": form["redirect_uri"],
            "code_challenge": create_s256_code_challenge(form["code_verifier"]),
        }
        if not shown.items() <= asked.items():
            return _json({"error": "invalid_grant"}, 400)
        profile, changes, key = self.people[asked["sub"]]
        now = int(time.time())
        claims = profile | {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 300, "nonce": asked["nonce"]}
        claims |= {"auth_time": now} if "max_age" in asked else {}
        claims = {name: value for name, value in (claims | changes).items() if value is not None}
        self.access_tokens[access_token := token_urlsafe()] = profile
        id_token = jwt.encode({"alg": "RS256", "kid": "only"}, claims, key or self.key)
        return _json({"token_type": "Bearer", "access_token": access_token, "id_token": id_token})
