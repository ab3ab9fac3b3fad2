"""Destroying cases' content everywhere that a dataset holds it."""

from typing import Annotated

from pydantic import Field

from ax_evals.records.datasets import Erasure
from ax_evals.records.envelopes import Record
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OnDataset
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label
from ax_evals.server.core.operation import operation


class Erase(OnDataset):
    case_keys: Annotated[list[Label], Field(min_length=1, max_length=1000, fail_fast=True)]
    reason: Annotated[Label, Field(description="For the audit log. Do not quote what is being erased")]


@operation(Scope.ADMIN, effect="irreversible", idempotent=True, tool=False, bulk=True)
async def dataset_cases_erase(call: Call, args: Erase) -> Record[Erasure]:
    """Destroys the content of up to 1,000 cases, all or nothing: in the draft, in every version, and in their results
    and labels. The rows stay, marked erased, and every hash and score stays as it was. They are no longer run."""
    keys = list(dict.fromkeys(args.case_keys))
    return {"record": await call.record(Erasure, "erase_cases", case_keys=keys, reason=args.reason)}
