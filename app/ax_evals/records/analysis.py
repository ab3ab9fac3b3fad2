"""What is worked out from runs: trends, comparisons, leaderboards and groups of failures."""

from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from ax_evals.records.datasets import Erased, HeldOut, Split
from ax_evals.records.envelopes import PageToken
from ax_evals.records.meaning import Meaning
from ax_evals.records.runs import ResultStatus, RunStatus

Test = Literal["mcnemar", "sign", "sign_flip"]
Verdict = Literal["improved", "regressed", "inconclusive"]
# With fewer changed cases than this, no p-value is below 0.05.
FEWEST_FOR_A_VERDICT = 6
# A comparison lists the tags whose mean got worse by more than this, and the gate looks among them for a collapse.
FAR_FALL = 0.5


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
    base_missing: Annotated[int, Meaning("The candidate scored it, and the base could have but did not")]
    other: Annotated[int, Meaning("In only one of the versions, or scored by neither run")]
    held_out: Annotated[int, Meaning("Hidden, and the runs have not both finished on the same test cases")]


class Paired(TypedDict):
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
    verdict: Verdict


class SplitComparison(Paired):
    metric: str
    excluded: int
    excluded_because: Exclusions


class Direction(TypedDict):
    higher_is_better: bool
    direction: Annotated[
        Literal["declared", "assumed", "built_in"], Meaning("`assumed` for a grader that the eval does not declare")
    ]


class MetricComparison(SplitComparison, Direction):
    pass


class TagComparison(Paired):
    tag: str


class Comparison(MetricComparison):
    splits: dict[str, SplitComparison]
    metrics: Annotated[
        dict[str, MetricComparison],
        Meaning("Every grader, error_rate, and pass_rate, latency_ms and cost_usd if either run has them"),
    ]
    metrics_left_out: NotRequired[Annotated[int, Meaning("Those that moved least, for size. Give page_size for all")]]
    tags: Annotated[list[TagComparison], Meaning("Those that moved most, worse ones first. Without hidden cases")]
    tags_tested: Annotated[int, Meaning("Tags in which enough cases changed for a verdict, listed or not")]
    graders_changed: Annotated[list[str], Meaning("Graders whose fingerprints differ between the runs")]


class ChangedCase(TypedDict):
    case_key: str
    split: Split
    change: Change
    base: Annotated[float, Meaning("The metric, averaged over the case's trials")]
    candidate: float
    tags: list[str]
    input: NotRequired[Any]
    expected: NotRequired[Any]
    base_output: NotRequired[Any]
    output: NotRequired[Annotated[Any, Meaning("Of the trial that shows the change best")]]
    error: NotRequired[str | None]
    erased: NotRequired[Erased]


class ComparePage(TypedDict):
    rows: list[ChangedCase]
    nextPageToken: PageToken
    comparison: Comparison
    base_run: RunBrief
    run: RunBrief
    held_out: Annotated[int, Meaning("Hidden test cases, which are never among the rows or the tags")]


class Standing(TypedDict):
    run_id: str
    run_name: str
    rank: Annotated[int, Meaning("Equal means share a rank")]
    n: int
    mean: float
    ci_low: float | None
    ci_high: float | None
    tied_with_best: Annotated[bool, Meaning("A paired test, corrected for picking the best, cannot tell them apart")]
    cost_usd: Annotated[float | None, Meaning("Of all the trials of these cases")]
    cost_per_case_usd: Annotated[float | None, Meaning("Of one trial of one case, on average")]
    latency_p50_ms: float | None
    version: int


class LeaderboardPage(Direction):
    rows: list[Standing]
    nextPageToken: PageToken
    metric: str
    dataset_id: Annotated[str | None, Meaning("Of the best run")]
    ranked: int
    left_out: Annotated[int, Meaning("Runs that did not score the same cases, or were named but are not completed")]
    left_out_runs: Annotated[list[str], Meaning("The names of the newest ten")]
    held_out: Annotated[int, Meaning("Hidden test cases that the tag filter left out")]


class Cell(TypedDict):
    value: Annotated[float | None, Meaning("The metric, averaged over the case's trials")]
    trial: Annotated[int, Meaning("The worst trial, which the other fields are of")]
    status: ResultStatus
    output: NotRequired[Any]
    error: NotRequired[str | None]
    erased: NotRequired[Erased]


class CaseAcrossRuns(TypedDict):
    case_key: str
    split: Split
    tags: list[str]
    input: NotRequired[Any]
    expected: NotRequired[Any]
    erased: NotRequired[Erased]
    cells: Annotated[list[Cell | None], Meaning("One for each run. Null if it has no visible result on this content")]


class SideBySidePage(Direction):
    rows: list[CaseAcrossRuns]
    nextPageToken: PageToken
    metric: str
    runs: list[RunBrief]
    held_out: HeldOut


class Failing(TypedDict):
    count: Annotated[int, Meaning("Cases with a trial that failed or had an error")]
    cases: Annotated[int, Meaning("Cases with a verdict, or all that ran if there are only scores; for a tag, its own")]
    rate: float | None
    case_keys: Annotated[list[str], Meaning("Up to five, test cases last")]


class FailureGroup(Failing):
    kind: Literal["error", "grader", "tag"]
    name: str


class FailureTotals(Failing):
    errors: Annotated[int, Meaning("Of the failing cases, those with an error")]


class TagScore(TypedDict):
    tag: str
    n: int
    mean: float
    ci_low: float | None
    ci_high: float | None


class FailurePage(Direction):
    rows: list[FailureGroup]
    nextPageToken: PageToken
    run: RunBrief
    totals: FailureTotals
    metric: Annotated[str, Meaning("What weakest_tags measures")]
    weakest_tags: Annotated[list[TagScore], Meaning("Worst first: ten, or page_size if that is more")]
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
    erased: NotRequired[Erased]


class Samples(TypedDict):
    samples: list[Sample]
