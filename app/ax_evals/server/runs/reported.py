"""A result as a harness reports it."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, WithJsonSchema, WrapValidator

from ax_evals.records.datasets import Split
from ax_evals.records.limits import LARGEST_NUMBER, LARGEST_TOKEN_COUNT, MAX_TOKEN_COUNTS, MAX_TOKEN_NAME_LENGTH
from ax_evals.records.runs import ResultStatus
from ax_evals.server.core.arguments import Values
from ax_evals.server.core.fields import Label, NoBoolean, Time, Trial, UserJson, UserText, at_most, rfc3339


def _as_written(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    number = validate(value)
    return value if type(value) is int else number


def _counts(tokens: Any) -> Any:
    counts = tokens.values() if isinstance(tokens, dict) else [tokens]
    if len(counts) > MAX_TOKEN_COUNTS or not all(type(n) is int and 0 <= n <= LARGEST_TOKEN_COUNT for n in counts):
        raise ValueError(f"must be a count, or an object of up to {MAX_TOKEN_COUNTS} counts")
    names = tokens if isinstance(tokens, dict) else ()
    if not all(len(name) <= MAX_TOKEN_NAME_LENGTH and name.isprintable() for name in names):
        raise ValueError(f"must name its counts in up to {MAX_TOKEN_NAME_LENGTH} printable characters")
    return tokens


Score = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER, allow_inf_nan=False), WrapValidator(_as_written)]
Amount = Annotated[float, Field(ge=0, le=LARGEST_NUMBER, allow_inf_nan=False), NoBoolean]
Tokens = Annotated[
    Any,
    AfterValidator(_counts),
    WithJsonSchema({"type": ["integer", "object"], "minimum": 0, "additionalProperties": {"type": "integer"}}),
]


class NewAssertion(Values):
    grader: Label
    passed: bool | None = None
    score: Score | None = None
    message: UserText | None = None
    expected: UserJson = None
    actual: UserJson = None


class NewEvent(Values):
    type: Label
    name: UserText | None = None
    data: UserJson = None
    timestamp: Annotated[Time, AfterValidator(rfc3339)] | None = None


class NewResult(Values):
    case_key: Label
    trial: Trial = 1
    status: Annotated[ResultStatus, Field(description="`completed` is for a result with no verdict")]
    split: Annotated[Split | None, Field(description="Only for a version without a snapshot. Default: test")] = None
    scores: Annotated[dict[Label, Score | None], at_most("max_graders", "graders")] = Field(
        default_factory=dict, description="By grader. Null is a missing score"
    )
    output: UserJson = None
    error: UserText | None = None
    latency_ms: Amount | None = None
    cost_usd: Amount | None = None
    tokens: Tokens | None = None
    assertions: Annotated[list[NewAssertion], Field(fail_fast=True)] = Field(default_factory=list)
    events: Annotated[list[NewEvent], Field(fail_fast=True)] = Field(default_factory=list)
