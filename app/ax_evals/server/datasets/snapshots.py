"""Reading the cases of a version, a page at a time or all at once."""

from typing import Annotated, Literal

from pydantic import Field

from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.fields import Label, NoBoolean, Split, VersionNumber
from ax_evals.server.core.json_values import encode
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.core.shapes import Page, Shape
from ax_evals.server.datasets.draft.reading import SnapshotRow
from ax_evals.server.datasets.versions import read_snapshot_version
from ax_evals.server.heldout.redaction import redact, showing, wanted_content

_EXPORT_ROWS = 1000
_EXPORT_BYTES = 2 * 2**20

SnapshotField = Literal["case_key", "split", "tags", "input", "expected", "metadata", "redacted_held_out"]


class SnapshotPage(Page[SnapshotRow]):
    contentHash: Annotated[str, Field(description="Of the whole version, whatever is redacted or filtered")]


class CaseKey(Shape):
    case_key: str
    split: Split


class VersionCases(Paged, OnDataset):
    version: VersionNumber
    split: Split | None = None
    fields: Annotated[list[SnapshotField] | None, Field(description="Return only these", fail_fast=True)] = None


class CaseKeys(Paged, OnDataset):
    version: VersionNumber
    page_size: Annotated[int, Field(ge=1, le=10_000), NoBoolean] | None = None


class CasesExport(OnDataset):
    version: Annotated[VersionNumber | None, Field(description="Default: the draft's active cases")] = None
    split: Split | None = None
    redact: Annotated[bool, Field(description="Redact test rows even after a reveal")] = False
    after: Annotated[Label | None, Field(description="Resume after this case key")] = None


async def _snapshot_rows(call: Call, source: str, split: Split | None, **parameters: object) -> list[Row]:
    return await call.rows(f"snapshot_page/{source}_by_{'split' if split else 'key'}", split=split, **parameters)


@operation(Scope.READ, SnapshotPage)
async def dataset_version_cases(call: Call, args: VersionCases) -> Payload:
    """Lists the cases of a published version, by case key, with its contentHash. Test rows come redacted unless your
    user has revealed this version."""
    pager = Pager.of(call, args)
    version = await read_snapshot_version(call, args.version)
    rows = await _snapshot_rows(
        call,
        "snapshot",
        args.split,
        version=args.version,
        show_test=version["revealed"],
        after=pager.after or "",
        limit=pager.limit,
        max_bytes=pager.max_bytes,
        **wanted_content(args.fields),
    )
    return pager.page(rows, lambda row: row["case_key"], showing(args.fields), contentHash=version["content_hash"])


@operation(Scope.READ, Page[CaseKey], tool=False)
async def dataset_case_keys(call: Call, args: CaseKeys) -> Payload:
    """Lists the keys and splits of a version's cases, up to 10,000 a page."""
    pager = Pager.of(call, args)
    await read_snapshot_version(call, args.version)
    rows = await call.rows("snapshot_keys", version=args.version, after=pager.after or "", limit=pager.limit)
    return pager.page(rows, lambda row: row["case_key"])


@operation(Scope.READ, SnapshotRow, tool=False, body="download")
async def dataset_cases_export(call: Call, args: CasesExport) -> Payload:
    """Streams the cases of a version, or of the draft, as JSON Lines in the byte order of their keys. A failure
    midway aborts the connection."""
    # In the draft, the policy alone decides which test cases the caller sees.
    revealed = args.version is None or (await read_snapshot_version(call, args.version))["revealed"]
    rows = await _snapshot_rows(
        call,
        "snapshot" if args.version else "draft",
        args.split,
        version=args.version,
        show_test=revealed and not args.redact,
        after=args.after or "",
        limit=_EXPORT_ROWS,
        max_bytes=_EXPORT_BYTES,
        tag=None,
        query=None,
        include_inactive=False,
        **wanted_content(None),
    )
    return {"rows": [encode(redact(row)) for row in rows], "after": rows[-1]["case_key"] if rows else None}
