"""How held-out rows are shown, and how a caller is told about them. The database decides which they are."""

from collections.abc import Collection

from ax_evals.errors import FailedPrecondition
from ax_evals.server.core.access import Scope
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.paging import Show, only

MARKER = "redacted_held_out"
CASE_CONTENT = ("input", "expected", "metadata")
_CONTENT = (*CASE_CONTENT, "output", "error")
_ALWAYS_SHOWN = ("case_key", "trial", MARKER)


def redact(row: Row) -> Row:
    """A hidden row's content is null already. It is left out, so that nobody takes it for a value."""
    if row[MARKER]:
        for name in _CONTENT:
            row.pop(name, None)
    return row


def showing(fields: Collection[str] | None) -> Show:
    if not fields:
        return redact
    show = only({*fields, *_ALWAYS_SHOWN})
    return lambda row: show(redact(row))


def wanted_content(fields: Collection[str] | None) -> dict[str, bool]:
    """The `:want_*` parameters, with which a query reads only the content that will be shown."""
    return {f"want_{name}": not fields or name in fields for name in _CONTENT}


def reveal_needed(call: Call, refused: str, instead: str) -> FailedPrecondition:
    if Scope.REVEAL not in call.caller.scopes:
        obstacle = f"This credential lacks the scope {Scope.REVEAL}, so it never sees test cases. "
    elif call.role == "viewer":
        obstacle = "A viewer cannot reveal. "
    else:
        obstacle = ""
    return FailedPrecondition(
        f"{refused} until RecordReveal (the tool dataset_reveal). {obstacle}A reveal is audited and permanent: "
        f"call it only if the user has asked for that. {instead}"
    )
