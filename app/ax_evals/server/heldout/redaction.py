"""How held-out and erased rows are shown. The database decides which they are."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Final, TypeVar, cast

from ax_evals.server.core.paging import only

MARKER: Final = "redacted_held_out"
CASE_CONTENT = ("input", "expected", "metadata")
_CONTENT = (*CASE_CONTENT, "output", "error")
_EVIDENCE = (*_CONTENT, "assertions", "events")
_HIDDEN = {*_EVIDENCE, "status", "scores", "latency_ms", "cost_usd", "tokens"}
_ONLY_IF_SET = ("erased", "body_digest", "labels")
_ALWAYS_SHOWN = ("case_key", "trial", MARKER, "erased")

R = TypeVar("R", bound=Mapping[str, Any])


def redact(row: R) -> R:
    """What is hidden or erased is null already. It is left out, so that nobody takes it for a value."""
    fields = cast(dict[str, Any], row)
    for name in _ONLY_IF_SET:
        if not fields.get(name):
            fields.pop(name, None)
    for name in _HIDDEN if row[MARKER] else _EVIDENCE if "erased" in row else ():
        fields.pop(name, None)
    return row


def showing(fields: Collection[str] | None) -> Callable[[R], R]:
    if not fields:
        return redact
    shown = {*fields, *_ALWAYS_SHOWN}
    return lambda row: only(shown, redact(row))


def wanted_content(fields: Collection[str] | None) -> dict[str, bool]:
    """The `:want_*` parameters, with which a query reads only the content that will be shown."""
    return {f"want_{name}": not fields or name in fields for name in _CONTENT}
