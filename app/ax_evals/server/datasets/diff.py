"""What changed between two versions, or since one."""

from typing import Annotated, Literal

from pydantic import Field

from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.fields import VersionNumber
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.core.shapes import Page, Shape
from ax_evals.server.datasets.draft.reading import SnapshotRow
from ax_evals.server.datasets.versions import read_snapshot_version
from ax_evals.server.heldout.redaction import CASE_CONTENT, MARKER, redact


class CaseChange(Shape):
    case_key: str
    change: Literal["added", "removed", "changed"]
    before: SnapshotRow | None
    after: SnapshotRow | None


class ChangeCounts(Shape):
    added: int
    removed: int
    changed: int


class DiffPage(Page[CaseChange]):
    counts: ChangeCounts


class Diff(Paged, OnDataset):
    from_version: VersionNumber
    to_version: Annotated[VersionNumber | None, Field(description="Default: the draft")] = None


@operation(Scope.READ, DiffPage)
async def dataset_diff(call: Call, args: Diff) -> Payload:
    """Lists the cases added, removed or changed since a version, with counts. Use it to review the draft before
    dataset_publish. If either side of a case is held out, both come redacted."""
    pager = Pager.of(call, args)
    before = await read_snapshot_version(call, args.from_version)
    # In the draft, the policy alone decides which test cases the caller sees.
    show_after = args.to_version is None or (await read_snapshot_version(call, args.to_version))["revealed"]
    rows = await call.rows(
        "diff/diff_to_version" if args.to_version else "diff/diff_to_draft",
        version=args.from_version,
        to_version=args.to_version,
        show_before=before["revealed"],
        show_after=show_after,
        after=pager.after or "",
        limit=pager.limit,
        max_bytes=pager.max_bytes,
    )
    counts = {change: rows[0][change] for change in ChangeCounts.model_fields}
    return pager.page([row for row in rows if row["change"]], lambda row: row["case_key"], _shown, counts=counts)


def _shown(row: Row) -> Row:
    def side(name: str) -> Row | None:
        fields = {field: row[f"{name}_{field}"] for field in ("split", "tags", *CASE_CONTENT)}
        return redact({"case_key": row["case_key"], **fields, MARKER: row[MARKER]}) if fields["split"] else None

    return {"case_key": row["case_key"], "change": row["change"], "before": side("before"), "after": side("after")}
