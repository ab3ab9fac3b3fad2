"""Reveals: the audited record that lets one user see one version's test cases."""

from typing import Annotated

from pydantic import Field

from ax_evals.errors import NotFound
from ax_evals.records.datasets import Reveal
from ax_evals.records.envelopes import Page, Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Note, VersionNumber
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import NEWEST_FIRST, page_by_age

NO_SUCH_VERSION = "version matches no version of this dataset. dataset_versions shows them."


class RecordReveal(OnDataset):
    version: VersionNumber
    reason: Annotated[Note | None, Field(description="Why, for the audit log")] = None


class RevealList(Paged, OnDataset):
    pass


@operation(Scope.REVEAL, effect="irreversible", idempotent=True)
async def dataset_reveal(call: Call, args: RecordReveal) -> Record[Reveal]:
    """RecordReveal: shows your user a version's test cases and their results, for good, and records that in the
    audit log. A test score means less once whoever tunes the agent has seen the cases, so call this only if the user
    has asked for a reveal."""
    await call.execute("reveal_record", version=args.version, reason=args.reason)
    return {"record": await call.record(Reveal, "reveal_own", NotFound(NO_SUCH_VERSION), version=args.version)}


@operation(Scope.READ, tool=False)
async def dataset_reveals(call: Call, args: RevealList) -> Page[Reveal]:
    """Lists who revealed which version of a dataset, when and why, newest first."""
    return await page_by_age(call, args, Reveal, "reveal_page", NEWEST_FIRST)
