"""`ax login`, `logout` and `whoami`."""

import os
import threading

import httpx2

from ax_evals.cli.options import ANY_ORG, Flag, InOrg, JsonFlag, Repeated
from ax_evals.cli.output import cell, print_fields, print_json, say, warn
from ax_evals.client import Client, logins
from ax_evals.client.credentials import CLI_CLIENT_ID, server_url
from ax_evals.client.transport import connect, no_answer
from ax_evals.errors import InvalidArgument

USUAL_SCOPES = ("evals:read", "datasets:write", "runs:write", "heldout:reveal")
SCOPES = (*USUAL_SCOPES, "org:admin")


def login(
    url: str | None = None,
    /,
    *,
    scope: Repeated = (),
    admin: Flag = False,
    no_browser: Flag = False,
    json: JsonFlag = False,
) -> None:
    """Sign in through the browser, where you choose the organization and whether to allow reveals.

    Args:
        url: The server; by default AX_URL, or the last one used.
        scope: A scope to ask for; by default all but org:admin. May be repeated.
        admin: Also ask for org:admin, which `ax clients` needs.
        no_browser: Only print the address to open.
    """
    import webbrowser

    from ax_evals.client.browser_login import sign_in

    if unknown := set(scope) - set(SCOPES):
        raise InvalidArgument(f"There is no scope {cell(sorted(unknown))}. The scopes are {cell(SCOPES)}.")
    url = server_url(url)

    def show(address: str) -> None:
        warn("Open this address to sign in:")
        warn(address)
        if not no_browser:
            # Some browsers hold the call until they are closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    with connect(url) as http:
        try:
            tokens = sign_in(http, url, [*(scope or USUAL_SCOPES), *(["org:admin"] if admin else [])], show)
        except httpx2.TransportError as error:
            raise no_answer(url, error) from None
        with logins.editing() as stored:
            replaced = stored.servers.get(url)
            stored.current, stored.servers[url] = url, tokens
        if replaced:
            _revoke(http, url, replaced)
    with Client(url, token=tokens.access_token) as client:
        _print_caller(client, json)
    if os.environ.get("AX_TOKEN") or os.environ.get("AX_CLIENT_ID"):
        warn("AX_TOKEN or AX_CLIENT_ID is set, and is used instead of this sign-in until you unset it.")


def logout(url: str | None = None, /, *, json: JsonFlag = False) -> None:
    """End the stored sign-in, here and on the server.

    Args:
        url: The server; by default AX_URL, or the last one used.
    """
    url = server_url(url)
    with logins.editing() as stored:
        tokens = stored.servers.pop(url, None)
    with connect(url) as http:
        revoked = tokens is not None and _revoke(http, url, tokens)
    if json:
        print_json({"url": url, "was_signed_in": tokens is not None, "revoked": revoked})
    else:
        say(f"Signed out of {url}." if tokens else f"There is no stored sign-in to {url}.")
    if tokens and not revoked:
        warn("The server could not be told, so the sign-in is only forgotten here. End it in the console too.")


def whoami(*, where: InOrg = ANY_ORG) -> None:
    """Show the user, organization and scopes in use."""
    with where.connect() as client:
        _print_caller(client, where.json)


def _revoke(http: httpx2.Client, url: str, tokens: logins.Tokens) -> bool:
    form = {"token": tokens.refresh_token or tokens.access_token, "client_id": CLI_CLIENT_ID}
    try:
        return http.post(f"{url}/oauth/revoke", data=form).is_success
    except httpx2.TransportError:
        return False


def _print_caller(client: Client, as_json: bool) -> None:
    caller = client.whoami()
    if as_json:
        print_json({**caller, "url": client.url})
        return
    user, current = caller["user"], caller["current_organization"]
    others = [f"{org['name']} ({org['role']})" for org in caller["organizations"] if org != current]
    fields = {
        "server": client.url,
        "user": user.get("email") or user["name"],
        "organization": current and f"{current['name']} ({current['role']})",
        "scopes": caller["scopes"],
    }
    print_fields(fields | ({"also in": others} if others else {}))
