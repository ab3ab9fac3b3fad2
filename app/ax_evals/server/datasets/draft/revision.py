"""Acting on the draft only as the caller last saw it."""

from typing import Annotated

from pydantic import Field

from ax_evals.errors import Aborted
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import NoBoolean
from ax_evals.server.datasets.datasets import lock_draft

# The column holds more, but model APIs refuse a schema with a bound that a float cannot hold exactly.
_HIGHEST_REVISION = 2**53

ExpectedRevision = Annotated[
    Annotated[int, Field(ge=0, le=_HIGHEST_REVISION), NoBoolean] | None,
    Field(description="The draft_revision you reviewed; Aborted if stale"),
]


async def lock_reviewed_draft(call: Call, reviewed: int | None, done: str) -> None:
    """The revision is compared under the lock, so no edit can come between the check and the write."""
    await lock_draft(call)
    if reviewed is not None and reviewed != await call.value("draft_revision"):
        raise Aborted(
            f"The draft has changed since you reviewed it, so nothing was {done}.",
            argument="expected_draft_revision",
            advice="Review it again with dataset_diff or dataset_get, which give its draft_revision.",
        )
