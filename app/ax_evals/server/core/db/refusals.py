"""Turns the database's refusals into the errors that callers see."""

import asyncpg

from ax_evals.errors import BY_CODE, AlreadyExists, AxError
from ax_evals.server.core.db.session import Session

# The SQLSTATE that refuse() raises. It is defined in sql/schema/10_core.sql.
_REFUSED = "AX000"


async def as_refusal(error: BaseException, session: Session) -> AxError | None:
    """Call it after the rollback, since a duplicate's message is read from the database."""
    if isinstance(error, asyncpg.UniqueViolationError):
        message = await session.value("duplicate_message", index=error.constraint_name)
        return AlreadyExists(message or "That already exists.")
    if isinstance(error, asyncpg.PostgresError) and error.sqlstate == _REFUSED:
        return _refusal(error.as_dict())
    return None


def _refusal(fields: dict[str, str]) -> AxError:
    advice = fields.get("hint", "")
    refusal = BY_CODE[fields["detail"]](f"{fields['message']} {advice}".rstrip())
    refusal.argument, refusal.advice = fields.get("column_name") or None, advice
    return refusal
