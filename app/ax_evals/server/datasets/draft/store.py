"""The rules for writing draft cases, the same for one case and for a million."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from msgspec import Raw
from pydantic import Field

from ax_evals.errors import AlreadyExists, FailedPrecondition
from ax_evals.hashing import case_digest
from ax_evals.records.datasets import Case, Split
from ax_evals.server.core.arguments import Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row, as_shape
from ax_evals.server.core.fields import Label, Tags, UserJson, UserObject
from ax_evals.server.core.json_values import encode
from ax_evals.server.core.pacing import paced
from ax_evals.server.datasets.draft.encoding import Content, fold, prepare_content
from ax_evals.server.heldout.redaction import CASE_CONTENT
from ax_evals.server.heldout.visibility import check_may_replace
from ax_evals.server.settings import Settings

_KEPT = (None,) * len(Content._fields)
_COLUMNS = ("case_key", "folded_key", "split", "tags", "active", "digest", *Content._fields)


class NewCase(Values):
    case_key: Annotated[Label, Field(description="Unique in the dataset, permanent, and visible to all")]
    split: Split
    input: UserJson
    expected: UserJson = None
    tags: Tags = Field(default_factory=list)
    metadata: UserObject = Field(default_factory=dict)
    active: bool = True


class CaseWrite(NamedTuple):
    case_key: str
    split: str
    tags: list[str]
    active: bool
    digest: bytes
    content: Content | None  # None keeps what is stored.


@dataclass(slots=True)
class Incoming:
    """A whole case, to be created or to replace the one with its key."""

    write: CaseWrite
    content: Content
    given: Collection[str]
    keeps_split: bool = False

    @classmethod
    def of(cls, case: NewCase, what: str, settings: Settings) -> "Incoming":
        content = prepare_content(case.input, case.expected, case.metadata, what, settings)
        digest = case_digest(case.case_key, case.split, case.tags, content.body_digest)
        write = CaseWrite(case.case_key, case.split, case.tags, case.active, digest, content)
        return cls(write, content, case.model_fields_set)


def needs_new_content(stored: Row, split: str) -> bool:
    """A content row is held out or open for good, so a case that crosses that line needs another."""
    return bool((split == "test") != (stored["split"] == "test"))


async def insert_case(call: Call, case: Incoming) -> Case:
    row = await call.one("case_insert", **_columns([case.write]))
    return as_shape(Case, row | {name: Raw(getattr(case.content, name)) for name in CASE_CONTENT})


async def update_cases(call: Call, writes: Sequence[CaseWrite]) -> None:
    if writes:
        await call.execute("cases_update", **_columns(writes))


def _columns(writes: Sequence[CaseWrite]) -> Row:
    rows = [
        (key, fold(key), split, encode(tags).decode(), active, digest, *(content or _KEPT))
        for key, split, tags, active, digest, content in writes
    ]
    return dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True))


async def upsert_cases(call: Call, cases: list[Incoming], *, overwrite: bool, allow_split_change: bool) -> Counter[str]:
    """The draft must be locked, and the keys distinct."""
    found = await call.rows("cases_stored", case_key=[case.write.case_key for case in cases])
    stored_by_key = {stored["case_key"]: stored for stored in found}
    new, changed = [], []
    async for case in paced(cases):
        stored = stored_by_key.get(case.write.case_key)
        if stored is None:
            new.append(case.write)
        elif write := _replacement(call, case, stored, overwrite, allow_split_change):
            changed.append(write)
    if new:
        await call.execute("cases_insert", **_columns(new))
    await update_cases(call, changed)
    return Counter(created=len(new), updated=len(changed), unchanged=len(cases) - len(new) - len(changed))


def _replacement(
    call: Call, case: Incoming, stored: Row, overwrite: bool, allow_split_change: bool
) -> CaseWrite | None:
    write, body_digest = case.write, case.content.body_digest
    if case.keeps_split and write.split != stored["split"]:
        digest = case_digest(write.case_key, stored["split"], write.tags, body_digest)
        write = write._replace(split=stored["split"], digest=digest)
    if write.digest == stored["digest"] and write.active == stored["active"]:
        return None
    if not overwrite:
        raise AlreadyExists(
            f"Case {write.case_key!r} exists with other values. Nothing was written.",
            argument="overwrite",
            advice="To replace it, set overwrite.",
        )
    if body_digest == stored["body_digest"] and not needs_new_content(stored, write.split):
        return write._replace(content=None)
    check_may_replace(call, stored, case.given)
    if stored["split"] == "test" and write.split != "test" and not allow_split_change:
        raise FailedPrecondition(
            f"Case {write.case_key!r} would leave the test split, which makes it visible and is audited. "
            "Nothing was written.",
            argument="allow_split_change",
            advice="If the user has asked for that, set allow_split_change.",
        )
    return write
