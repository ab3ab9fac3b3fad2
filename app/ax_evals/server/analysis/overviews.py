"""What a page shows at a glance, each in one call instead of one for every row."""

from typing import Annotated, Any

from pydantic import Field

from ax_evals.server.analysis.trends import TrendPoint
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import InOrg, OnRun, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label
from ax_evals.server.core.operation import Payload, operation
from ax_evals.server.core.paging import MAX_BYTES, Pager
from ax_evals.server.core.shapes import OMITTED, Page, Shape
from ax_evals.server.heldout.redaction import showing, wanted_content
from ax_evals.server.runs.reported import ResultStatus

_POINTS = 20

CaseKeys = Annotated[list[Label], Field(max_length=200, fail_fast=True)]


class EvalOverview(Shape):
    agent_id: str
    agent_name: str
    agent_description: str | None
    eval_id: Annotated[str | None, Field(description="Null in the one row of an agent without evals")]
    name: str | None
    description: str | None
    grader: Annotated[str | None, Field(description="pass_rate or, where there is none, the first grader")]
    is_pass_rate: bool
    points: Annotated[list[TrendPoint], Field(description="Recent runs on the latest run's dataset, newest first")]


class Trial(Shape):
    trial: int
    status: ResultStatus


class Sample(Trial):
    case_key: str
    status: ResultStatus = OMITTED
    scores: dict[str, float] = OMITTED
    input: Any = OMITTED
    expected: Any = OMITTED
    output: Any = OMITTED
    error: str | None = OMITTED
    redacted_held_out: bool


class Samples(Shape):
    samples: list[Sample]


class Overview(Paged, InOrg):
    pass


class ResultSamples(OnRun):
    case_keys: CaseKeys
    grader: Annotated[Label | None, Field(description="What ranks a case's trials. Default: passing")] = None
    lowest: Annotated[CaseKeys | None, Field(description="The keys whose lowest trial is wanted")] = None
    input_only: bool = False


class ResultTrials(Paged, OnRun):
    case_key: Label


@operation(Scope.READ, Page[EvalOverview], tool=False)
async def eval_overview(call: Call, args: Overview) -> Payload:
    """Lists the evals of every agent by name, each with its recent scores."""
    pager = Pager.of(call, args)
    after_agent, after_eval = pager.after or ("", "")
    rows = await call.rows(
        "overview_page", after_agent=after_agent, after_eval=after_eval, points=_POINTS, limit=pager.limit
    )
    return pager.page(rows, lambda row: (row["agent_name"], row["name"] or ""))


@operation(Scope.READ, Samples, tool=False)
async def eval_result_samples(call: Call, args: ResultSamples) -> Payload:
    """Gets one trial of each given case, by default its highest, with the case's input and expected. Test results
    come redacted. A key is left out if the run lacks it, or once the reply has passed 4 MiB."""
    fields = ["input"] if args.input_only else None
    rows = await call.rows(
        "result_samples",
        case_keys=args.case_keys,
        grader=args.grader,
        lowest=args.lowest or [],
        max_bytes=MAX_BYTES,
        **wanted_content(fields) | {"want_metadata": False},
    )
    return {"samples": list(map(showing(fields), rows))}


@operation(Scope.READ, Page[Trial], tool=False)
async def eval_result_trials(call: Call, args: ResultTrials) -> Payload:
    """Lists the trials of one case in a run, each with its status."""
    pager = Pager.of(call, args)
    rows = await call.rows("result_trials", case_key=args.case_key, after=pager.after or 0, limit=pager.limit)
    return pager.page(rows, lambda row: row["trial"])
