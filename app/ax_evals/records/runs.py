"""Runs, their summaries and their results."""

from typing import Annotated, Any, Literal, NotRequired, get_args

from typing_extensions import TypedDict

from ax_evals.records.datasets import Erased, HeldOut, Split
from ax_evals.records.envelopes import PageToken
from ax_evals.records.meaning import Meaning

# The name under which the pass rate stands among graders.
PASS_RATE = "pass_rate"
ERROR_RATE, LATENCY, COST = "error_rate", "latency_ms", "cost_usd"


def means_latest(reference: str) -> bool:
    """`latest` and `latest:KEY=VALUE` stand for a run in commands, so no new run takes them as its name."""
    return reference.partition(":")[0] == "latest"


class Statistic(TypedDict):
    n: Annotated[int, Meaning("Cases, each with its trials averaged")]
    mean: float | None
    stderr: float | None
    ci_low: float | None
    ci_high: float | None


class Latency(TypedDict):
    p50: float | None
    p95: float | None


class SplitSummary(TypedDict):
    cases: int
    missing: Annotated[int, Meaning("The version's cases with no result")]
    results: dict[str, int]
    pass_rate: Statistic
    pass_hat_k: dict[str, float]
    graders: dict[str, Statistic]
    latency_ms: Latency
    cost_usd: float | None
    abridged: NotRequired[Annotated[bool, Meaning("Some of pass_hat_k or graders is left out. See `full`")]]


class RunName(TypedDict):
    id: str
    name: str


RunStatus = Literal["running", "completed", "failed", "cancelled"]


class Run(TypedDict):
    id: str
    name: str
    eval_id: NotRequired[str]
    dataset_id: NotRequired[str]
    version: NotRequired[int]
    content_hash: NotRequired[str | None]
    status: NotRequired[RunStatus]
    metadata: NotRequired[dict[str, Any]]
    created_by: NotRequired[str]
    created_by_name: NotRequired[Annotated[str | None, Meaning("An email address, or a service account's name")]]
    trusted: NotRequired[Annotated[bool, Meaning("Recorded with heldout:reveal, which changing it needs too")]]
    started_at: NotRequired[str]
    finished_at: NotRequired[str | None]
    summary: NotRequired[
        Annotated[dict[str, SplitSummary] | None, Meaning("For `all` and each split. In lists, null while running")]
    ]
    held_out: NotRequired[Annotated[int, Meaning("Hidden test cases that the summary leaves out until the run ends")]]
    previous: NotRequired[Annotated[RunName | None, Meaning("Only if `fields` names it: its default base")]]


ResultStatus = Literal["passed", "failed", "error", "skipped", "completed"]


STATUSES: tuple[ResultStatus, ...] = get_args(ResultStatus)


class Result(TypedDict):
    run_id: NotRequired[str]
    dataset_id: NotRequired[str]
    case_key: str
    trial: int
    split: NotRequired[Split]
    status: NotRequired[ResultStatus]
    scores: NotRequired[dict[str, float]]
    output: NotRequired[Any]
    error: NotRequired[str | None]
    latency_ms: NotRequired[float | None]
    cost_usd: NotRequired[float | None]
    tokens: NotRequired[Any]
    input: NotRequired[Any]
    expected: NotRequired[Any]
    tags: NotRequired[list[str]]
    redacted_held_out: Annotated[bool, Meaning("If true, it has only its ids, key, trial and split")]
    erased: NotRequired[Erased]


class ResultPage(TypedDict):
    rows: list[Result]
    nextPageToken: PageToken
    held_out: NotRequired[HeldOut]


class Assertion(TypedDict):
    grader: str
    passed: bool | None
    score: float | None
    message: str | None
    expected: Any
    actual: Any


class Event(TypedDict):
    type: str
    name: str | None
    data: Any
    timestamp: str | None


class Label(TypedDict):
    passed: Annotated[bool | None, Meaning("Null withdraws the labels before it")]
    category: str | None
    comment: str | None
    author: str | None
    created_at: str


class WholeResult(Result):
    assertions: NotRequired[list[Assertion]]
    events: NotRequired[list[Event]]
    labels: NotRequired[Annotated[list[Label], Meaning("Only there if it has any. Newest first")]]


class Detail(TypedDict):
    result: Result
    labels: Annotated[
        list[Label], Meaning("What people said of this output. Up to five; the first is newest, and counts")
    ]
    assertions: list[Assertion]
    events: list[Event]
    assertionsNextPageToken: str
    eventsNextPageToken: str


class RecordCounts(TypedDict):
    recorded: int
    unchanged: int
