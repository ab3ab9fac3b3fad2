"""Reading the cases of a version, a page at a time or all at once."""

from typing import Annotated, Literal

from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.records.datasets import CaseKey, PublishedCase, SnapshotPage, SnapshotRow, Split
from ax_evals.records.envelopes import Page, Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label, NoBoolean, VersionNumber
from ax_evals.server.core.operation import CHUNK_BYTES, CHUNK_ROWS, Chunk, operation
from ax_evals.server.core.paging import MAX_BYTES, Pager, only
from ax_evals.server.datasets.versions import require_snapshot
from ax_evals.server.heldout.redaction import redact, showing, wanted_content

_KEY_FIELDS = ("case_key", "split")

SnapshotField = Literal["case_key", "split", "tags", "input", "expected", "metadata", "redacted_held_out"]


class VersionCases(Paged, OnDataset):
    version: VersionNumber
    split: Split | None = None
    fields: Annotated[list[SnapshotField] | None, Field(description="Return only these", fail_fast=True)] = None


class VersionCase(OnDataset):
    case_key: Label
    version: Annotated[
        VersionNumber | None,
        Field(description="Default: the latest whose test split holds the case with the content it has in the draft"),
    ] = None


class CaseKeys(Paged, OnDataset):
    version: VersionNumber
    page_size: Annotated[int, Field(ge=1, le=10_000), NoBoolean] | None = None


class CasesExport(OnDataset):
    version: Annotated[VersionNumber | None, Field(description="Default: the draft's active cases")] = None
    split: Split | None = None
    redact: Annotated[bool, Field(description="Redact test rows even after a reveal")] = False
    after: Annotated[Label | None, Field(description="Resume after this case key")] = None


@operation(Scope.READ)
async def dataset_version_cases(call: Call, args: VersionCases) -> SnapshotPage:
    """Lists the cases of a published version, by case key, with its contentHash. Test rows come redacted unless your
    user has revealed this version."""
    pager = Pager.of(call, args)
    content_hash = await require_snapshot(call, args.version)
    rows = await call.records(
        SnapshotRow,
        "snapshot_page_of_split" if args.split else "snapshot_page",
        version=args.version,
        split=args.split,
        redact=False,
        after=pager.after or "",
        limit=pager.limit,
        max_bytes=pager.max_bytes,
        **wanted_content(args.fields),
    )
    page = pager.page(rows, lambda row: row["case_key"], showing(args.fields), beside=content_hash)
    return {"contentHash": content_hash, **page}


@operation(Scope.READ, tool=False)
async def dataset_version_case_get(call: Call, args: VersionCase) -> Record[PublishedCase]:
    """Gets one case of a version by its key. Without a version, it finds the one to reveal to read a draft case."""
    missing = NotFound("case_key matches no case of such a version. dataset_version_cases shows a version's cases.")
    number = args.version or await call.value("version_holding_test_case", case_key=args.case_key)
    if number is None:
        raise missing
    await require_snapshot(call, number)
    wanted = {"version": number, "case_key": args.case_key, "redact": False, "max_bytes": MAX_BYTES}
    case = await call.record(SnapshotRow, "snapshot_case", missing, **wanted, **wanted_content(None))
    return {"record": {**redact(case), "version": number}}


@operation(Scope.READ, tool=False)
async def dataset_case_keys(call: Call, args: CaseKeys) -> Page[CaseKey]:
    """Lists the keys and splits of a version's cases, up to 10,000 a page."""
    pager = Pager.of(call, args)
    await require_snapshot(call, args.version)
    rows = await call.records(
        CaseKey, "snapshot_keys", version=args.version, after=pager.after or "", limit=pager.limit
    )
    return pager.page(rows, lambda row: row["case_key"], lambda row: row if row["erased"] else only(_KEY_FIELDS, row))


@operation(Scope.READ, tool=False, body="download")
async def dataset_cases_export(call: Call, args: CasesExport) -> Chunk[SnapshotRow]:
    """Streams the cases of a version, or of the draft, as JSON Lines in the byte order of their keys. A failure
    midway aborts the connection."""
    if args.version:
        await require_snapshot(call, args.version)
        query = "snapshot_page_of_split" if args.split else "snapshot_page"
    else:
        query = "draft_export_of_split" if args.split else "draft_export"
    rows = await call.records(
        SnapshotRow,
        query,
        version=args.version,
        split=args.split,
        redact=args.redact,
        after=args.after or "",
        limit=CHUNK_ROWS,
        max_bytes=CHUNK_BYTES,
        **wanted_content(None),
    )
    return {"rows": list(map(redact, rows)), "after": rows[-1]["case_key"] if rows else None}
