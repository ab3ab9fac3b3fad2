"""Taking a run's results out whole."""

from typing import Annotated

from pydantic import Field

from ax_evals.records.datasets import Split
from ax_evals.records.runs import WholeResult
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnRun
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import UserText
from ax_evals.server.core.operation import CHUNK_BYTES, CHUNK_ROWS, Chunk, operation
from ax_evals.server.heldout.redaction import redact

_Place = Annotated[UserText, Field(pattern=r"^[0-9]{1,9}:[^\x00]+$", description="Resume after TRIAL:CASE_KEY")]


class ResultsExport(OnRun):
    split: Split | None = None
    after: _Place | None = None
    one_chunk: Annotated[bool, Field(description="Stop within a few MiB. An empty reply is the end")] = False


@operation(Scope.READ, tool=False, body="download")
async def eval_results_export(call: Call, args: ResultsExport) -> Chunk[WholeResult]:
    """Streams a run's results as JSON Lines, by case key and trial, each with its assertions, events and labels. A
    hidden test result has only its key. A failure midway aborts the connection."""
    trial, _, case_key = (args.after or "0:").partition(":")
    rows = await call.records(
        WholeResult,
        "results_export",
        split=args.split,
        after_key=case_key,
        after_trial=int(trial),
        limit=CHUNK_ROWS,
        max_bytes=CHUNK_BYTES,
    )
    after = f"{rows[-1]['trial']}:{rows[-1]['case_key']}" if rows and not args.one_chunk else None
    return {"rows": list(map(redact, rows)), "after": after}
