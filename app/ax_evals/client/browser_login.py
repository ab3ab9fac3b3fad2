"""Signing in through the browser: an authorization code with PKCE, returned to a loopback port (RFC 8252)."""

import base64
import secrets
import threading
from collections.abc import Callable
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import msgspec

from ax_evals.client.credentials import CLI_CLIENT_ID, request_tokens, server_url
from ax_evals.client.logins import Tokens
from ax_evals.errors import InvalidArgument, Unauthenticated

_WAIT_SECONDS = 600


class _ServerMetadata(msgspec.Struct):
    issuer: str
    authorization_endpoint: str


def sign_in(http: httpx2.Client, url: str, scopes: list[str], show: Callable[[str], None]) -> Tokens:
    """`show` is given the address that the user must open."""
    metadata = _discover(http, url)
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    with _Listener(state) as listener:
        redirect_uri = f"http://127.0.0.1:{listener.server_address[1]}/callback"
        request = {
            "response_type": "code",
            "client_id": CLI_CLIENT_ID,
            "redirect_uri": redirect_uri,
            "scope": " ".join(scopes),
            "state": state,
            "code_challenge": base64.urlsafe_b64encode(sha256(verifier.encode()).digest()).rstrip(b"=").decode(),
            "code_challenge_method": "S256",
        }
        answer = listener.wait(lambda: show(f"{metadata.authorization_endpoint}?{urlencode(request)}"))
    if "code" not in answer:
        raise Unauthenticated(f"The sign-in was refused ({answer.get('error_description') or answer.get('error')}).")
    if answer.get("iss", metadata.issuer) != metadata.issuer:  # RFC 9207
        raise Unauthenticated(f"The answer came from another server than {url}.")
    form = {
        "grant_type": "authorization_code",
        "code": answer["code"],
        "redirect_uri": redirect_uri,
        "client_id": CLI_CLIENT_ID,
        "code_verifier": verifier,
    }
    return request_tokens(http, url, form, "Run `ax login` again.")


def _discover(http: httpx2.Client, url: str) -> _ServerMetadata:
    response = http.get(f"{url}/.well-known/oauth-authorization-server")
    try:
        metadata = msgspec.json.decode(response.content, type=_ServerMetadata)
    except msgspec.DecodeError:
        raise InvalidArgument(f"{url} does not answer like an ax-evals server ({response.status_code}).") from None
    # Otherwise one server could send the user to sign in at another, and be handed that one's code (RFC 8414 §3.3).
    issuer = server_url(metadata.issuer)
    is_same = issuer.replace("//localhost:", "//127.0.0.1:") == url.replace("//localhost:", "//127.0.0.1:")
    if not is_same or not server_url(metadata.authorization_endpoint).startswith(f"{issuer}/"):
        raise InvalidArgument(f"This server's public address is {metadata.issuer}. If you trust it, sign in to that.")
    return metadata


class _Listener(ThreadingHTTPServer):
    allow_reuse_address = False

    def __init__(self, state: str) -> None:
        super().__init__(("127.0.0.1", 0), _Callback)
        self.state = state
        self.answers: SimpleQueue[dict[str, str]] = SimpleQueue()

    def wait(self, start: Callable[[], None]) -> dict[str, str]:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        try:
            start()
            return self.answers.get(timeout=_WAIT_SECONDS)
        except Empty:
            raise Unauthenticated(f"No sign-in within {_WAIT_SECONDS // 60} minutes. Run `ax login` again.") from None
        finally:
            self.shutdown()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Stays silent, because browsers open spare connections and drop them."""


class _Callback(BaseHTTPRequestHandler):
    server: _Listener
    timeout = 10

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        answer = dict(parse_qsl(address.query))
        state = answer.get("state", "").encode()
        if address.path != "/callback" or not secrets.compare_digest(state, self.server.state.encode()):
            self._reply(404, "This is not the sign-in that ax is waiting for.")
            return
        try:
            self._reply(200, "Done. Return to the terminal." if "code" in answer else "The sign-in was refused.")
        finally:
            self.server.answers.put(answer)

    def _reply(self, status: int, text: str) -> None:
        page = (
            '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
            '<title>ax login</title><link rel="icon" href="data:,">'
            f'<main style="font:1.2rem system-ui;margin:20vh 2rem;text-align:center">{text}</main>'
        ).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, because the request's address holds the authorization code."""
