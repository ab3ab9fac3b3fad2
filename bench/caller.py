"""Calls this service's operations, over HTTP or MCP, filling in the ids that each one requires."""

from functools import cache
from typing import Any, Literal
from urllib.parse import urlencode

from ax_evals.server.core.access import Scope
from ax_evals.server.core.db.session import Session
from ax_evals.server.core.schemas import input_schema
from ax_evals.server.identity import operator
from ax_evals.server.registry import operations
from bench.data import Row
from bench.hosts import Host
from bench.wire import Connection, Reply, Send
from tests.support.tenants import as_operator

Transport = Literal["MCP", "HTTP"]


@cache
def _required(name: str) -> frozenset[str]:
    return frozenset(input_schema(operations()[name].arguments).get("required", ()))


def read(name: str, transport: Transport, reply: Reply) -> Any:
    if transport == "MCP":
        return reply.tool_result()
    return reply.lines() if operations()[name].body == "download" else reply.json()


class Caller:
    def __init__(self, connection: Connection, ids: Row | None = None) -> None:
        self.connection, self.ids = connection, ids or {}

    @property
    def token(self) -> str:
        return self.connection.headers["Authorization"].removeprefix("Bearer ")

    def at(self, **ids: str) -> "Caller":
        return Caller(self.connection, self.ids | ids)

    def another(self) -> "Caller":
        return Caller(self.connection.another(), self.ids)

    def prepare(self, name: str, transport: Transport, /, lines: bytes | None = None, **given: Any) -> Send:
        """`lines` is the body of an upload."""
        arguments = {link: value for link, value in self.ids.items() if link in _required(name)} | given
        if transport == "MCP":
            return self.connection.tool(name, **arguments)
        if lines is None:
            return self.connection.post(f"/api/v1/{name}", arguments)
        return self.connection.request("POST", f"/api/v1/{name}?{urlencode(arguments)}", lines)

    def call(self, name: str, /, **given: Any) -> Any:
        return read(name, "HTTP", self.prepare(name, "HTTP", **given)())

    def record(self, name: str, /, **given: Any) -> Row:
        record: Row = self.call(name, **given)["record"]
        return record

    def create(self, link: Literal["agent", "eval", "dataset"], name: str) -> "Caller":
        return self.at(**{f"{link}_id": self.record(f"{link}_create", values={"name": name})["id"]})

    def token_after(self, name: str, rows: int, /, **given: Any) -> str:
        """The page token that follows that many rows."""
        token = ""
        for done in range(0, rows, 200):
            page = self.call(name, **given, fields=["case_key"], page_size=min(200, rows - done), page_token=token)
            token = page["nextPageToken"]
        return token


def admin_email(organization: str) -> str:
    return f"admin@{organization}.example.com"


def new_organizations(host: Host, *names: str) -> list[Caller]:
    """An admin of each, with every scope."""

    async def create(session: Session) -> list[str]:
        tokens = []
        for name in names:
            org_id = await operator.create_organization(session, name)
            user_id = await operator.add_user(session, org_id, admin_email(name), "admin")
            tokens.append(await operator.create_token(session, org_id, user_id, list(Scope)))
        return tokens

    return [Caller(Connection(host.port, {"Authorization": f"Bearer {token}"})) for token in as_operator(host, create)]
