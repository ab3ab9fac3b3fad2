"""Optimistic concurrency, shared by everything that can be edited."""

from datetime import datetime

from ax_evals.errors import Aborted, InvalidArgument
from ax_evals.server.core.arguments import Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.fields import rfc3339


def changes_to(current: Row, expected_updated_at: datetime, values: Values) -> Row:
    """The given values, if the locked row `current` is still as the caller last saw it."""
    if not values.model_fields_set:
        raise InvalidArgument(f"values: give at least one of {', '.join(type(values).model_fields)}.")
    if current["updated_at"] != rfc3339(expected_updated_at):
        raise Aborted(
            f"The record has changed since you read it: its updated_at is now {current['updated_at']}. "
            "Read it again, and retry with that value if your change still applies."
        )
    return values.given()


async def update_record(call: Call, expected_updated_at: datetime, values: Values, *, lock: str, update: str) -> None:
    """`lock` names the query that selects the writable columns, and `update` the one that writes them."""
    current = await call.one(lock)
    changed = changes_to(current, expected_updated_at, values)
    await call.execute(update, **current | values.model_dump(include=set(changed)))
