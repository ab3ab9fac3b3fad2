"""How held-out rows are shown. The database decides which they are."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Final, TypeVar

from ax_evals.server.core.paging import only

MARKER: Final = "redacted_held_out"
CASE_CONTENT = ("input", "expected", "metadata")
_CONTENT = (*CASE_CONTENT, "output", "error")
_HIDDEN = {*_CONTENT, "status", "scores", "latency_ms", "cost_usd", "tokens"}
_ALWAYS_SHOWN = ("case_key", "trial", MARKER)

R = TypeVar("R", bound=Mapping[str, Any])


def redact(row: R) -> R:
    """A hidden row's content and outcome are null already. They are left out, so that nobody takes one for a value."""
    return only(row.keys() - _HIDDEN, row) if row[MARKER] else row


def showing(fields: Collection[str] | None) -> Callable[[R], R]:
    if not fields:
        return redact
    shown = {*fields, *_ALWAYS_SHOWN}
    return lambda row: only(shown, redact(row))


def wanted_content(fields: Collection[str] | None) -> dict[str, bool]:
    """The `:want_*` parameters, with which a query reads only the content that will be shown."""
    return {f"want_{name}": not fields or name in fields for name in _CONTENT}
