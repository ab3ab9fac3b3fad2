"""Recording people's verdicts on results."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from ax_evals.errors import FailedPrecondition, InvalidArgument, NotFound
from ax_evals.records.envelopes import Record
from ax_evals.records.review import Categories
from ax_evals.records.runs import RecordCounts
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OMITTED, OnDataset, OnRun, Values
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label, Note, Trial
from ax_evals.server.core.operation import operation
from ax_evals.server.heldout.visibility import reveal_needed

# Short enough that a result's labels, or the counts by category, never fill a page.
LONGEST_CATEGORY, LONGEST_COMMENT = 80, 2000


def _tidied(category: str) -> str | None:
    return " ".join(category.split()).lower() or None


class NewLabel(Values):
    case_key: Label
    trial: Annotated[Trial | None, Field(description="Default: the first")] = None
    passed: Annotated[StrictBool, Field(description="Needed unless withdrawn")] = OMITTED
    withdrawn: Annotated[StrictBool, Field(description="Take the result's label back")] = False
    category: Annotated[
        Annotated[Note, Field(max_length=LONGEST_CATEGORY), AfterValidator(_tidied)] | None,
        Field(description="The kind of fault. It is kept in lower case"),
    ] = None
    comment: Annotated[Note, Field(max_length=LONGEST_COMMENT)] | None = None

    @model_validator(mode="after")
    def _one_verdict(self) -> Self:
        if self.withdrawn == ("passed" in self.model_fields_set):
            raise ValueError("give passed as true or false, or withdrawn as true")
        return self


class LabelsRecord(OnRun):
    labels: Annotated[list[NewLabel], Field(min_length=1, max_length=1000, fail_fast=True)]


@operation(Scope.RUNS, effect="adds", idempotent=True, tool=False)
async def eval_labels_record(call: Call, args: LabelsRecord) -> Record[RecordCounts]:
    """Records up to 1,000 of your verdicts on a run's results, all or nothing. The newest label counts, also in every
    other run of the dataset that has the same output and events for the same case."""
    labels, keys = args.labels, [label.case_key for label in args.labels]
    await call.execute("labels_wait_for_erasure")
    results = await call.rows("results_to_label", case_key=keys, trial=[label.trial for label in labels])
    seen = set()
    for index, (key, result) in enumerate(zip(keys, results, strict=True)):
        if not result["found"]:
            raise NotFound(
                f"labels[{index}]: the run has no result for case {key!r} and that trial. Nothing was recorded."
            )
        if result["hidden"]:
            raise reveal_needed(
                call, f"labels[{index}]: case {key!r} is held out, and cannot be labelled", "Nothing was recorded."
            )
        if result["erased"]:
            raise FailedPrecondition(f"labels[{index}]: case {key!r} has been erased. Nothing was recorded.")
        if (key, result["trial"]) in seen:
            raise InvalidArgument(f"labels[{index}]: case {key!r} is labelled twice. Nothing was recorded.")
        seen.add((key, result["trial"]))
    recorded = await call.execute(
        "labels_insert",
        case_key=keys,
        trial=[result["trial"] for result in results],
        passed=[label.passed for label in labels],
        category=[label.category for label in labels],
        comment=[label.comment or None for label in labels],
    )
    return {"record": {"recorded": recorded, "unchanged": len(labels) - recorded}}


@operation(Scope.READ, tool=False)
async def eval_label_categories(call: Call, args: OnDataset) -> Categories:
    """Lists up to 50 categories from the dataset's last 1,000 labels that have one, the most used first."""
    return {"categories": [row["category"] for row in await call.rows("label_categories", recent=1000, limit=50)]}
