"""Reveals: the audited record that lets one user see one version's test cases."""

from typing import Annotated

from pydantic import Field

from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Note, VersionNumber
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import page_by_time
from ax_evals.server.core.shapes import Page, Record, Shape
from ax_evals.server.datasets.versions import read_version


class Reveal(Shape):
    id: str
    dataset_id: str
    version: int
    user_id: str
    user_name: Annotated[str | None, Field(description="The user's email, or the service account's name")]
    client_id: str | None
    reason: str | None
    created_at: str


class RecordReveal(OnDataset):
    version: VersionNumber
    reason: Annotated[Note | None, Field(description="Why, for the audit log")] = None


class RevealList(Paged, OnDataset):
    pass


@operation(Scope.REVEAL, Record[Reveal], effect="irreversible", idempotent=True)
async def dataset_reveal(call: Call, args: RecordReveal) -> Payload:
    """RecordReveal: shows your user a version's test cases and their results, for good, and records that in the
    audit log. A test score means less once whoever tunes the agent has seen the cases, so call this only if the user
    has asked for a reveal."""
    version = await read_version(call, args.version)
    await call.execute("reveal_record", version=args.version, has_snapshot=version["has_snapshot"], reason=args.reason)
    return {"record": await call.one("reveal_own", version=args.version)}


@operation(Scope.READ, Page[Reveal], tool=False)
async def dataset_reveals(call: Call, args: RevealList) -> Payload:
    """Lists who revealed which version of a dataset, when and why, newest first."""
    return await page_by_time(call, args, "reveal_page")
