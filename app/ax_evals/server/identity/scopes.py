"""Scopes as clients write them."""

from collections.abc import Container

from ax_evals.server.core.access import Scope

# A person gives these two by a choice of their own, never because a client asked.
CHOSEN = (Scope.REVEAL, Scope.ADMIN)
EVERYDAY = [scope.value for scope in Scope if scope not in CHOSEN]

MEANINGS: dict[str, str] = {
    Scope.READ: "Read evals, runs, results and datasets",
    Scope.DATASETS: "Create and edit agents, evals and datasets, and publish versions",
    Scope.RUNS: "Record runs and their results",
    Scope.REVEAL: "Reveal and read test cases, record test results, touch trusted runs and change a scored test split",
    Scope.ADMIN: "Manage the organization's members and clients",
}


def in_order(scopes: Container[str]) -> list[str]:
    return [scope.value for scope in Scope if scope in scopes]


def known_scopes(text: str | None) -> list[str]:
    """Clients add scopes of their own, such as offline_access, which RFC 6749 3.3 lets a server ignore."""
    return in_order((text or "").split())
