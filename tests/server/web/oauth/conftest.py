import pytest

from tests.support.browser import chromium, new_tab, tab  # noqa: F401
from tests.support.oauth import Flow, Member
from tests.support.processes import query
from tests.support.shim import ShimmedServer
from tests.support.tenants import Org


@pytest.fixture(scope="package")
def server():
    """Its own, since these tests register more clients than one address may, and fill a grant with tokens."""
    with ShimmedServer({"AX_OAUTH_REGISTRATIONS_PER_HOUR": 100_000, "AX_OAUTH_MAX_LIVE_TOKENS": 12}) as running:
        yield running


@pytest.fixture(scope="module")
def shared_admin(server):
    """For tests that change nothing about the organization or its members."""
    return Member(Org.create(server), "admin")


@pytest.fixture
def admin(org):
    return Member(org, "admin")


@pytest.fixture
def flow(shared_admin):
    return Flow.registered(shared_admin)


@pytest.fixture
def age(server):
    """Moves a client's times into the past: `age(flow, "tokens.expires_at", "1 hour")`."""

    def move(flow, column, interval):
        table, name = column.split(".")
        rows = "client_id = $1"
        if table not in ("credentials", "oauth_clients"):
            rows = f"credential_id in (select id from ax.credentials where {rows})"
        statement = f"update ax.{table} set {name} = {name} - interval '{interval}' where {rows}"
        query(server.database_url, statement, flow.client_id)

    return move
