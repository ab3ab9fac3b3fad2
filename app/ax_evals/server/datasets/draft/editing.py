"""Creating and changing draft cases."""

from collections import Counter
from typing import Annotated

from pydantic import Field

from ax_evals.errors import FailedPrecondition, InvalidArgument
from ax_evals.hashing import case_digest
from ax_evals.records.datasets import Case, Split, UpsertCounts
from ax_evals.records.envelopes import Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OMITTED, LastSeen, OnDataset, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Tags, UserJson, UserObject
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.operation import operation
from ax_evals.server.core.pacing import paced, worked_on
from ax_evals.server.core.updates import changes_to
from ax_evals.server.datasets.datasets import lock_draft
from ax_evals.server.datasets.draft.encoding import prepare_content
from ax_evals.server.datasets.draft.reading import OnCase, no_such_case, read_case
from ax_evals.server.datasets.draft.store import (
    CaseWrite,
    Incoming,
    NewCase,
    insert_case,
    needs_new_content,
    update_cases,
    upsert_cases,
)
from ax_evals.server.heldout.redaction import CASE_CONTENT, redact
from ax_evals.server.heldout.visibility import check_may_replace


class CaseChanges(Values):
    split: Split = OMITTED
    input: UserJson = OMITTED
    expected: UserJson = OMITTED
    tags: Tags = OMITTED
    metadata: UserObject = OMITTED
    active: Annotated[bool, Field(description="False leaves it out of later versions")] = OMITTED


class CaseCreate(OnDataset):
    values: NewCase


class CaseUpdate(OnCase):
    expected_updated_at: LastSeen
    values: CaseChanges


class BulkWrite(OnDataset):
    overwrite: Annotated[bool, Field(description="Allow replacing existing cases")] = False
    allow_split_change: Annotated[bool, Field(description="Allow moving cases out of test")] = False


class CasesUpsert(BulkWrite):
    cases: Annotated[list[NewCase], Field(min_length=1, max_length=1000, fail_fast=True)]


async def _incoming(call: Call, case: NewCase, what: str) -> Incoming:
    return await worked_on(vars(case), lambda: Incoming.of(case, what, call.settings))


@operation(Scope.DATASETS, effect="adds")
async def dataset_case_create(call: Call, args: CaseCreate) -> Record[Case]:
    """Adds one case to the draft; runs use it after dataset_publish. Shape input and expected like the existing
    cases'. A case made from a failure you have seen belongs in train or validation.
    A test case is redacted at once, even for its author."""
    case = await _incoming(call, args.values, "values: the case")
    return {"record": redact(await insert_case(call, case))}


@operation(Scope.DATASETS, effect="changes")
async def dataset_case_update(call: Call, args: CaseUpdate) -> Record[Case]:
    """Changes the given fields of a draft case; published versions keep the old one. On a redacted case tags and
    active change freely, but any other change needs input, expected and metadata together."""
    await lock_draft(call)
    stored = await call.one("case_stored", no_such_case(), id=args.id)
    changes = changes_to(stored, args.expected_updated_at, args.values)
    case = {"split": stored["split"], "tags": decode(stored["tags"]), "active": stored["active"]} | changes
    content = None
    if needs_new_content(stored, case["split"]) or any(name in changes for name in CASE_CONTENT):
        check_may_replace(call, stored, changes)
        if stored["erased"] and "input" not in changes:
            raise FailedPrecondition("The case has been erased. Give it a new input, or change only tags or active.")
        case = {name: decode(stored[name] or "{}") for name in CASE_CONTENT} | case
        parts = case["input"], case["expected"], case["metadata"]
        content = await worked_on(parts, lambda: prepare_content(*parts, "values: the case", call.settings))
    key, body_digest = stored["case_key"], content.body_digest if content else stored["body_digest"]
    digest = case_digest(key, case["split"], case["tags"], body_digest)
    await update_cases(call, [CaseWrite(key, case["split"], case["tags"], case["active"], digest, content)])
    return {"record": await read_case(call, args.id)}


@operation(Scope.DATASETS, effect="changes", idempotent=True)
async def dataset_cases_upsert(call: Call, args: CasesUpsert) -> Record[UpsertCounts]:
    """Writes up to 1,000 draft cases by case_key, all or nothing. Each entry is a whole case: with overwrite, fields
    left out go back to their defaults."""
    ((key, count),) = Counter(case.case_key for case in args.cases).most_common(1)
    if count > 1:
        raise InvalidArgument(f"cases: case_key {key!r} is given {count} times. Give each key once.")
    cases = [await _incoming(call, case, f"cases[{index}]") async for index, case in paced(enumerate(args.cases))]
    await lock_draft(call)
    counts = await upsert_cases(call, cases, overwrite=args.overwrite, allow_split_change=args.allow_split_change)
    return {"record": {"created": counts["created"], "updated": counts["updated"], "unchanged": counts["unchanged"]}}
