"""An operation is declared once. Its MCP tool, HTTP route, OpenAPI entry and reference page derive from this."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypedDict, TypeVar, get_args, get_type_hints

from ax_evals.records.identity import Role
from ax_evals.server.core.access import LEAST_ROLE, Scope
from ax_evals.server.core.arguments import Arguments
from ax_evals.server.core.call import Call

Payload = dict[str, Any]
Handler = Callable[[Call, Any], Awaitable[Mapping[str, Any]]]
H = TypeVar("H", bound=Handler)
T = TypeVar("T")

Effect = Literal["reads", "adds", "changes", "irreversible"]
# What must stand before the handler runs: an organization with agent evals enabled, any organization, or only a user.
Within = Literal["evals", "organization", "account"]
Body = Literal["json", "upload", "download"]

CHUNK_ROWS, CHUNK_BYTES = 1000, 2 * 2**20

DECLARED: dict[str, "Operation"] = {}


class Chunk(TypedDict, Generic[T]):
    rows: list[T]
    after: str | None


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    handler: Handler
    arguments: type[Arguments]
    returns: Any  # The payload's type, or for a download that of one row.
    scope: Scope | None
    role: Role | None
    effect: Effect
    idempotent: bool
    tool: bool
    within: Within
    body: Body
    bulk: bool

    @property
    def writes(self) -> bool:
        return self.effect != "reads"

    def allowed_by(self, scopes: frozenset[str]) -> bool:
        return self.scope is None or self.scope in scopes


def operation(
    scope: Scope | None,
    *,
    effect: Effect = "reads",
    idempotent: bool = False,
    tool: bool = True,
    within: Within = "evals",
    body: Body = "json",
    bulk: bool = False,
) -> Callable[[H], H]:
    """Declares `async def name(call: Call, args: Model) -> Shape`. Its docstring is the description that models read.

    `tool=False` offers it over HTTP alone. `bulk` gives its statements AX_BULK_TIMEOUT. An upload reads `call.upload`.
    A download returns a `Chunk`, and is called again with its `after` until that is None.
    `idempotent` says that repeating the call is harmless, so clients may retry it.
    """

    def declare(handler: H) -> H:
        types = get_type_hints(handler)
        DECLARED[handler.__name__] = Operation(
            name=handler.__name__,
            description=" ".join((inspect.getdoc(handler) or "").split()),
            handler=handler,
            arguments=types["args"],
            returns=get_args(types["return"])[0] if body == "download" else types["return"],
            scope=scope,
            role=None if within == "account" else LEAST_ROLE[scope or Scope.READ],
            effect=effect,
            idempotent=idempotent or effect == "reads",
            tool=tool,
            within=within,
            body=body,
            bulk=bulk,
        )
        return handler

    return declare
