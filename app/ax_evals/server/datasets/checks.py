"""Whether a dataset is still sound: leaks into its test split, repeats, and cases that nothing passes."""

from typing import Annotated, get_args

from pydantic import Field

from ax_evals.records.datasets import Exposure, Finding, FindingKind, FindingPage
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import VersionNumber
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.datasets.versions import read_snapshot_version
from ax_evals.server.heldout.visibility import hidden_in_dataset

KINDS = get_args(FindingKind)


class Check(Paged, OnDataset):
    version: Annotated[VersionNumber | None, Field(description="Default: the draft")] = None


async def _revealed_by_people(call: Call, other_than: int | None) -> list[int]:
    return [row["version"] for row in await call.rows("revealed_by_people", version=other_than)]


async def draft_test_exposure(call: Call) -> Exposure:
    """How many of the draft's test cases overlap another split, and how many were visible before."""
    return await call.record(Exposure, "test_exposure", revealed=await _revealed_by_people(call, None))


@operation(Scope.READ, bulk=True)
async def dataset_check(call: Call, args: Check) -> FindingPage:
    """Finds faults in the draft or a version, by case key: split_overlap (a test input is also in another split),
    previously_visible (a test input was once in another split, or a person revealed it), conflicting_expected,
    duplicate_input, and never_passed (in 3 or more runs; its expected may be wrong; never a hidden case)."""
    pager = Pager.of(call, args)
    if args.version:
        await read_snapshot_version(call, args.version)
    after_rank, after_key = pager.after or (0, "")
    found = await call.one(
        "version_findings" if args.version else "draft_findings",
        version=args.version,
        revealed=await _revealed_by_people(call, args.version),
        kinds=KINDS,
        after_rank=after_rank,
        after_key=after_key,
        limit=pager.limit,
    )
    rows: list[Finding] = decode(found["page"])
    counts = dict.fromkeys(KINDS, 0) | decode(found["counts"])
    page = pager.page(rows, lambda row: (KINDS.index(row["kind"]) + 1, row["case_keys"][0]), beside=counts)
    return {"counts": counts, "held_out": await hidden_in_dataset(call, args.version), **page}
