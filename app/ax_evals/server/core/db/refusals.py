"""Turns the database's refusals into the errors that callers see."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg

from ax_evals.errors import BY_CODE, AlreadyExists, AxError
from ax_evals.server.core.db.session import Session

# The SQLSTATE that refuse() raises. It is defined in sql/schema/10_core.sql.
_REFUSED = "AX000"


@asynccontextmanager
async def translate_refusals(session: Session) -> AsyncIterator[None]:
    """Goes around a whole transaction, since a duplicate's message can be read only after the rollback."""
    try:
        yield
    except asyncpg.UniqueViolationError as error:
        message = await session.value("duplicate_message", index=error.constraint_name)
        raise AlreadyExists(message or "That already exists.") from None
    except asyncpg.PostgresError as error:
        if error.sqlstate != _REFUSED:
            raise
        raise _refusal(error.as_dict()) from None


def _refusal(fields: dict[str, str]) -> AxError:
    advice = fields.get("hint", "")
    refusal = BY_CODE[fields["detail"]](f"{fields['message']} {advice}".rstrip())
    refusal.argument, refusal.advice = fields.get("column_name") or None, advice
    return refusal
