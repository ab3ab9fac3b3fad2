"""An operation is declared once. Its MCP tool, HTTP route, OpenAPI entry and reference page derive from this."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel

from ax_evals.server.core.access import LEAST_ROLE, Role, Scope
from ax_evals.server.core.arguments import Arguments
from ax_evals.server.core.call import Call

Payload = dict[str, Any]
Handler = Callable[[Call, Any], Awaitable[Payload]]

Effect = Literal["reads", "adds", "changes", "irreversible"]
# What must stand before the handler runs: an organization with agent evals enabled, any organization, or only a user.
Within = Literal["evals", "organization", "account"]
Body = Literal["json", "upload", "download"]

DECLARED: dict[str, "Operation"] = {}


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    handler: Handler
    arguments: type[Arguments]
    returns: type[BaseModel]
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
    returns: type[BaseModel],
    *,
    effect: Effect = "reads",
    idempotent: bool = False,
    tool: bool = True,
    within: Within = "evals",
    body: Body = "json",
    bulk: bool = False,
) -> Callable[[Handler], Handler]:
    """Declares `async def name(call: Call, args: Model)`, whose docstring is the description that models read.

    `tool=False` offers it over HTTP alone. `bulk` gives its statements AX_BULK_TIMEOUT. An upload reads `call.upload`.
    A download returns `rows` and `after`, and is called again with that `after` until it is empty.
    """

    def declare(handler: Handler) -> Handler:
        DECLARED[handler.__name__] = Operation(
            name=handler.__name__,
            description=" ".join((inspect.getdoc(handler) or "").split()),
            handler=handler,
            arguments=get_type_hints(handler)["args"],
            returns=returns,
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
