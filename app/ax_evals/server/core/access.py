"""Who is calling, and what a call may need from them."""

from dataclasses import dataclass, field
from enum import StrEnum
from secrets import token_hex

from ax_evals.records.identity import Role


class Scope(StrEnum):
    READ = "evals:read"
    DATASETS = "datasets:write"
    RUNS = "runs:write"
    REVEAL = "heldout:reveal"
    ADMIN = "org:admin"


LEAST_ROLE: dict[Scope, Role] = {
    Scope.READ: "viewer",
    Scope.DATASETS: "member",
    Scope.RUNS: "member",
    Scope.REVEAL: "member",
    Scope.ADMIN: "admin",
}


@dataclass(slots=True)
class Caller:
    """One request's credential. Membership and role are the database's to check, on every call."""

    credential_id: str
    user_id: str
    org_id: str | None
    client_id: str | None
    scopes: frozenset[str]
    request_id: str = field(default_factory=lambda: token_hex(8))

    @property
    def holder(self) -> str:
        """Whose share of the worker's connections, memory and disk this request uses."""
        return self.org_id or self.user_id
