"""What changed between two versions, or since one."""

from bisect import bisect_right
from typing import Annotated

from pydantic import Field

from ax_evals.records.datasets import CaseChange, ChangeCounts, DiffPage, SnapshotRow
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row, as_shape
from ax_evals.server.core.fields import VersionNumber
from ax_evals.server.core.memory import remembered, size_of_texts
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.datasets.versions import require_snapshot
from ax_evals.server.heldout.redaction import CASE_CONTENT, MARKER, redact, wanted_content


class Diff(Paged, OnDataset):
    from_version: VersionNumber
    to_version: Annotated[VersionNumber | None, Field(description="Default: the draft")] = None


@operation(Scope.READ)
async def dataset_diff(call: Call, args: Diff) -> DiffPage:
    """Lists the cases added, removed or changed since a version, with counts. Use it to review the draft before
    dataset_publish. If either side of a case is held out, both come redacted."""
    pager = Pager.of(call, args)
    for version in filter(None, (args.from_version, args.to_version)):
        await require_snapshot(call, version)
    draft = await call.one("draft_state")
    # Which keys changed is known to every member. Their content is read for each page, under the policies.
    key = (call.dataset_id, args.from_version, args.to_version, None if args.to_version else draft["draft_revision"])
    counts, case_keys = await remembered(call, key, lambda: _changed_keys(call, args))
    start = bisect_right(case_keys, pager.after or "")
    rows = await call.rows(
        "diff_to_version" if args.to_version else "diff_to_draft",
        version=args.from_version,
        to_version=args.to_version,
        case_keys=case_keys[start : start + pager.limit],
        max_bytes=pager.max_bytes,
        **wanted_content(None),
    )
    changes = [_change(row) for row in rows]
    page = pager.page(changes, lambda change: change["case_key"], beside=[counts, draft])
    diff: DiffPage = {"counts": counts, "rows": page["rows"], "nextPageToken": page["nextPageToken"]}
    if not args.to_version:
        diff["draft_revision"] = draft["draft_revision"]
        if draft["blind_test_edit"]:
            diff["blind_test_edit"] = True
    return diff


async def _changed_keys(call: Call, args: Diff) -> tuple[tuple[ChangeCounts, list[str]], int]:
    query = "changes_to_version" if args.to_version else "changes_to_draft"
    row = await call.one(query, version=args.from_version, to_version=args.to_version)
    case_keys = row.pop("case_keys")
    return (as_shape(ChangeCounts, row), case_keys), size_of_texts(case_keys)


def _change(row: Row) -> CaseChange:
    def side(name: str) -> SnapshotRow | None:
        fields = {field: row[f"{name}_{field}"] for field in ("split", "tags", "erased", *CASE_CONTENT)}
        case = as_shape(SnapshotRow, {"case_key": row["case_key"], **fields, MARKER: row[MARKER]})
        return redact(case) if case["split"] else None

    return {"case_key": row["case_key"], "change": row["change"], "before": side("before"), "after": side("after")}
