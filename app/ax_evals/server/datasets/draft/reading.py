"""Reading draft cases."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.fields import Id, Label, Split, UserText
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import MAX_BYTES, Pager
from ax_evals.server.core.shapes import OMITTED, Page, Record, Shape
from ax_evals.server.datasets.draft.encoding import fold
from ax_evals.server.heldout.redaction import redact, showing, wanted_content

CaseField = Literal[
    "id", "case_key", "split", "tags", "active", "input", "expected", "metadata", "redacted_held_out",
    "created_at", "updated_at",
]  # fmt: skip


class SnapshotRow(Shape):
    case_key: str
    split: Split = OMITTED
    tags: list[str] = OMITTED
    input: Any = OMITTED
    expected: Any = OMITTED
    metadata: dict[str, Any] = OMITTED
    redacted_held_out: Annotated[bool, Field(description="If true, input, expected and metadata are left out")]


class Case(SnapshotRow):
    id: str = OMITTED
    active: bool = OMITTED
    created_at: str = OMITTED
    updated_at: str = OMITTED


class CaseList(Paged, OnDataset):
    split: Split | None = None
    tag: Label | None = None
    case_key: Label | None = None
    query: Annotated[UserText | None, Field(description="Text in the key, input or expected, in any letter case")] = (
        None
    )
    include_inactive: bool = False
    fields: Annotated[list[CaseField] | None, Field(description="Return only these", fail_fast=True)] = None


class OnCase(OnDataset):
    id: Annotated[Id, Field(description="The case's UUID, not its case_key")]


def no_such_case() -> NotFound:
    return NotFound("id matches no case of this dataset. dataset_cases shows them, and can look one up by case_key.")


async def read_case(call: Call, source: str, **key: str) -> Row:
    row = await call.one(f"case_page/{source}", no_such_case(), max_bytes=MAX_BYTES, **wanted_content(None), **key)
    return redact(row)


@operation(Scope.READ, Page[Case])
async def dataset_cases(call: Call, args: CaseList) -> Payload:
    """Lists or searches a dataset's draft cases, by case key. Test cases come redacted, and their content is not
    searched. For what a run was scored on, use dataset_version_cases."""
    pager = Pager.of(call, args)
    source = "draft_one" if args.case_key else "draft_by_split" if args.split else "draft_by_key"
    rows = await call.rows(
        f"case_page/{source}",
        after=pager.after or "",
        limit=pager.limit,
        max_bytes=pager.max_bytes,
        split=args.split,
        tag=args.tag,
        case_key=args.case_key,
        query=args.query and fold(args.query),
        include_inactive=args.include_inactive,
        **wanted_content(args.fields),
    )
    return pager.page(rows, lambda row: row["case_key"], showing(args.fields))


@operation(Scope.READ, Record[Case])
async def dataset_case_get(call: Call, args: OnCase) -> Payload:
    """Gets one draft case by its UUID. To find one by key, use dataset_cases with case_key."""
    return {"record": await read_case(call, "draft_by_id", id=args.id)}
