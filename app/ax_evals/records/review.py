"""People's labels on results, and how far a grader agrees with them."""

from typing import Annotated

from typing_extensions import TypedDict

from ax_evals.records.datasets import HeldOut, Split
from ax_evals.records.envelopes import PageToken
from ax_evals.records.meaning import Meaning
from ax_evals.records.runs import Label, Statistic


class Queued(TypedDict):
    case_key: str
    trial: int


class QueuePage(TypedDict):
    rows: list[Queued]
    nextPageToken: PageToken
    held_out: HeldOut


class Claim(Queued):
    place: Annotated[int, Meaning("In the order of review, from 1")]


class NextToReview(TypedDict):
    record: Claim | None
    with_others: Annotated[int, Meaning("Earlier cases without a label, which other reviewers have been given")]
    held_out: HeldOut


class Categories(TypedDict):
    categories: list[str]


class Agreement(TypedDict):
    labelled: Annotated[int, Meaning("Results with both a label and the grader's verdict")]
    both_passed: int
    grader_only: Annotated[int, Meaning("Only the grader passed them")]
    person_only: int
    both_failed: int
    kappa: Annotated[float | None, Meaning("Cohen's: 1 is full agreement, and 0 is what chance gives")]
    sampled: Annotated[int, Meaning("Labels at the start of the queue, which are a random sample")]
    labels_needed: Annotated[int, Meaning("Of the queue's first 20 cases, those that still lack a label")]
    corrected: Annotated[Statistic | None, Meaning("The pass rate that people would give. Null below 20 sampled")]
    grader_rate: Annotated[float | None, Meaning("The grader's, on the same cases. Null when corrected is")]


class Category(TypedDict):
    category: str
    failed: int
    passed: int


class Disagreement(Label):
    case_key: str
    trial: int
    split: Split
    grader_passed: bool


class AgreementPage(TypedDict):
    rows: list[Disagreement]
    nextPageToken: PageToken
    run_id: str
    agreement: Agreement
    categories: Annotated[list[Category], Meaning("Up to 30, those with most failures first")]
    held_out: HeldOut
