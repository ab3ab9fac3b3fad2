"""What is worked out from runs: trends, comparisons and groups of failures."""

from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from ax_evals.records.datasets import HeldOut, Split
from ax_evals.records.envelopes import PageToken
from ax_evals.records.meaning import Meaning
from ax_evals.records.runs import ResultStatus, RunStatus

Test = Literal["mcnemar", "paired_t", "sign"]
Verdict = Literal["improved", "regressed", "inconclusive"]


class TrendPoint(TypedDict):
    run_id: str
    run_name: str
    finished_at: str
    dataset_id: str
    version: int
    grader: str
    n: int
    mean: float | None
    ci_low: float | None
    ci_high: float | None
    cases_hash: Annotated[str, Meaning("Equal between points scored on the same cases")]


Change = Literal["fixed", "broken"]


class RunBrief(TypedDict):
    id: str
    name: str
    dataset_id: str
    version: int
    status: RunStatus
    graders: list[str]


class Exclusions(TypedDict):
    changed: Annotated[int, Meaning("The case's content differs between the runs' versions")]
    missing: Annotated[int, Meaning("The base scored it, and the candidate could have but did not")]
    other: Annotated[int, Meaning("In only one of the versions, or not scored by the base")]
    held_out: Annotated[int, Meaning("Hidden, and the runs have not both finished on the same test cases")]


class SplitComparison(TypedDict):
    metric: str
    n: Annotated[int, Meaning("Cases that both runs scored, with the same key and content")]
    base_mean: float | None
    mean: float | None
    delta: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    test: Test | None
    fixed: int
    broken: int
    excluded: int
    excluded_because: Exclusions
    verdict: Verdict


class Comparison(SplitComparison):
    splits: dict[str, SplitComparison]


class ChangedCase(TypedDict):
    case_key: str
    split: Split
    change: Change
    base: Annotated[float, Meaning("The metric, averaged over the case's trials")]
    candidate: float
    tags: list[str]


class ComparePage(TypedDict):
    rows: list[ChangedCase]
    nextPageToken: PageToken
    comparison: Comparison
    base_run: RunBrief
    run: RunBrief
    held_out: Annotated[int, Meaning("Hidden test cases, which are never among the rows")]


class Failing(TypedDict):
    count: Annotated[int, Meaning("Cases with a trial that failed or had an error")]
    cases: Annotated[int, Meaning("Cases with a verdict; for a tag, those that have it")]
    rate: float | None
    case_keys: Annotated[list[str], Meaning("Up to five, test cases last")]


class FailureGroup(Failing):
    kind: Literal["grader", "tag"]
    name: str


class FailureTotals(Failing):
    errors: Annotated[int, Meaning("Of the failing cases, those with an error")]


class FailurePage(TypedDict):
    rows: list[FailureGroup]
    nextPageToken: PageToken
    run: RunBrief
    totals: FailureTotals
    held_out: HeldOut


class EvalOverview(TypedDict):
    agent_id: str
    agent_name: str
    agent_description: str | None
    eval_id: Annotated[str | None, Meaning("Null in the one row of an agent without evals")]
    name: str | None
    description: str | None
    grader: Annotated[str | None, Meaning("pass_rate or, where there is none, the first grader")]
    is_pass_rate: bool
    points: Annotated[list[TrendPoint], Meaning("Recent runs on the latest run's dataset, newest first")]


class Trial(TypedDict):
    trial: int
    status: NotRequired[Annotated[ResultStatus, Meaning("Left out if the result is hidden")]]
    failed_graders: NotRequired[list[str]]


class Sample(TypedDict):
    trial: int
    case_key: str
    status: NotRequired[ResultStatus]
    scores: NotRequired[dict[str, float]]
    input: NotRequired[Any]
    expected: NotRequired[Any]
    output: NotRequired[Any]
    error: NotRequired[str | None]
    redacted_held_out: bool


class Samples(TypedDict):
    samples: list[Sample]
