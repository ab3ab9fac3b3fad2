from typing import Literal

from cyclopts import App

from ax_evals.cli.options import ANY_ORG, InOrg, Repeated
from ax_evals.cli.output import print_fields, print_json, print_rows, say, warn
from ax_evals.client import Record
from ax_evals.records.identity import ClientWithSecret, OAuthClient

app = App(name="clients", help="Manage OAuth clients and service accounts.")


@app.command(name="list")
def list_clients(*, where: InOrg = ANY_ORG) -> None:
    """List the organization's clients."""
    with where.connect() as client:
        fields = ("name", "kind", "client_id", "scopes", "revoked_at")
        empty = "No clients yet. Create one with `ax clients create NAME`."
        print_rows(client.rows("client_list", OAuthClient), fields, as_json=where.json, empty=empty)


@app.command
def create(
    name: str,
    /,
    *,
    kind: Literal["service", "confidential", "public"] = "service",
    scope: Repeated = (),
    redirect_uri: Repeated = (),
    role: Literal["viewer", "member", "admin"] | None = None,
    where: InOrg = ANY_ORG,
) -> None:
    """Create a client. Its secret is shown once.

    Args:
        kind: A service account signs in by itself, as CI does. The other kinds sign in for a person.
        scope: A scope that it may use; by default only evals:read. May be repeated.
        redirect_uri: Where a person returns after signing in. May be repeated.
        role: A service account's role; by default the least that its scopes need.
    """
    values: Record = {"name": name, "kind": kind, "scopes": scope or ["evals:read"]}
    values |= {field: value for field, value in (("redirect_uris", redirect_uri), ("role", role)) if value}
    with where.connect() as client:
        _print_with_secret(client.record("client_create", ClientWithSecret, values=values), where.json)


@app.command
def rotate(client_id: str, /, *, where: InOrg = ANY_ORG) -> None:
    """Replace a client's secret."""
    with where.connect() as client:
        _print_with_secret(client.record("client_rotate", ClientWithSecret, client_id=client_id), where.json)


@app.command
def revoke(client_id: str, /, *, where: InOrg = ANY_ORG) -> None:
    """End a client's access, and that of every token it holds."""
    with where.connect() as client:
        record = client.record("client_revoke", OAuthClient, client_id=client_id)
    if where.json:
        print_json(record)
    else:
        say(f"Revoked {record['name']} ({record['client_id']}).")


def _print_with_secret(record: ClientWithSecret, as_json: bool) -> None:
    if as_json:
        print_json(record)
        return
    fields = ("name", "kind", "scopes", "redirect_uris", "client_id", "client_secret")
    print_fields({field: record.get(field) for field in fields if record.get(field)})
    if record.get("client_secret"):
        warn("Keep the secret now; it is not shown again.")
