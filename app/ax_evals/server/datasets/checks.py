"""Whether a dataset is still sound: leaks into its test split, repeats, and cases that nothing passes."""

from bisect import bisect_right
from typing import Annotated, NamedTuple, get_args

from pydantic import Field

from ax_evals.records.datasets import Exposure, Finding, FindingKind, FindingPage
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import VersionNumber
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.memory import remembered, size_of_texts
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import Pager
from ax_evals.server.datasets.versions import require_snapshot
from ax_evals.server.heldout.visibility import hidden_in_dataset

KINDS = get_args(FindingKind)


class Check(Paged, OnDataset):
    version: Annotated[VersionNumber | None, Field(description="Default: the draft")] = None


class _Found(NamedTuple):
    counts: dict[str, int]
    held_out: int
    digest: int | None
    findings: list[str]  # In order, each as JSON.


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
        await require_snapshot(call, args.version)
    if pager.after:
        # A first page is always worked out anew. Its token names what it found, which is kept for the later pages.
        digest, *after = pager.after
        view = await call.one("check_view")
        key = (call.dataset_id, args.version, digest, view["revision"], frozenset(view["revealed"]))
        found = await remembered(call, key, lambda: _find(call, args.version, None))
        start = bisect_right(found.findings, after, key=lambda text: _position(decode(text)))
    else:
        (found, _), start = await _find(call, args.version, pager.limit), 0
    rows: list[Finding] = [decode(text) for text in found.findings[start : start + pager.limit]]
    page = pager.page(rows, lambda row: [found.digest, *_position(row)], beside=found.counts)
    return {"counts": found.counts, "held_out": found.held_out, **page}


def _position(finding: Finding) -> list[int | str]:
    return [KINDS.index(finding["kind"]), finding["case_keys"][0]]


async def _find(call: Call, version: int | None, limit: int | None) -> tuple[_Found, int]:
    row = await call.one(
        "version_findings" if version else "draft_findings",
        version=version,
        revealed=await _revealed_by_people(call, version),
        kinds=KINDS,
        limit=limit,
    )
    counts = dict.fromkeys(KINDS, 0) | decode(row["counts"])
    found = _Found(counts, await hidden_in_dataset(call, version), row["digest"], row["findings"])
    return found, size_of_texts(found.findings)
