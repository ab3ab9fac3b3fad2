"""Reading draft cases."""

from typing import Annotated, Literal

from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.records.datasets import Case, Split
from ax_evals.records.envelopes import Page, Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Id, Label, SearchText
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import MAX_BYTES, Pager
from ax_evals.server.datasets.draft.encoding import fold
from ax_evals.server.heldout.redaction import redact, showing, wanted_content

CaseField = Literal[
    "id", "case_key", "split", "tags", "active", "input", "expected", "metadata", "redacted_held_out",
    "created_at", "updated_at",
]  # fmt: skip


class CaseList(Paged, OnDataset):
    split: Split | None = None
    tag: Label | None = None
    case_key: Label | None = None
    query: Annotated[SearchText | None, Field(description="Text in the key, input or expected, in any letter case")] = (
        None
    )
    include_inactive: bool = False
    fields: Annotated[list[CaseField] | None, Field(description="Return only these", fail_fast=True)] = None


class OnCase(OnDataset):
    id: Annotated[Id, Field(description="The case's UUID, not its case_key")]


def no_such_case() -> NotFound:
    return NotFound("id matches no case of this dataset. dataset_cases shows them, and can look one up by case_key.")


async def read_case(call: Call, id: str) -> Case:
    wanted = wanted_content(None)
    return redact(await call.record(Case, "case_by_id", no_such_case(), id=id, max_bytes=MAX_BYTES, **wanted))


@operation(Scope.READ)
async def dataset_cases(call: Call, args: CaseList) -> Page[Case]:
    """Lists or searches a dataset's draft cases, by case key. Test cases come redacted, and their content is not
    searched. For what a run was scored on, use dataset_version_cases."""
    pager = Pager.of(call, args)
    rows = await call.records(
        Case,
        "case_page_of_key" if args.case_key else "case_page_of_split" if args.split else "case_page",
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


@operation(Scope.READ)
async def dataset_case_get(call: Call, args: OnCase) -> Record[Case]:
    """Gets one draft case by its UUID. To find one by key, use dataset_cases with case_key."""
    return {"record": await read_case(call, args.id)}
