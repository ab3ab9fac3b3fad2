"""What a page shows at a glance, each in one call instead of one for every row."""

from collections.abc import Collection
from typing import Annotated

from pydantic import Field

from ax_evals.records.analysis import EvalOverview, Sample, Samples, Trial
from ax_evals.records.envelopes import Page
from ax_evals.records.runs import PASS_RATE
from ax_evals.server.catalog.evals import lower_is_better
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import InOrg, OnRun, Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.fields import Label
from ax_evals.server.core.operation import operation
from ax_evals.server.core.paging import MAX_BYTES, Pager
from ax_evals.server.heldout.redaction import showing, wanted_content
from ax_evals.server.runs.metrics import metric_key
from ax_evals.server.runs.runs import read_brief

_POINTS = 20

CaseKeys = Annotated[list[Label], Field(max_length=200, fail_fast=True)]


class Overview(Paged, InOrg):
    pass


class ResultSamples(OnRun):
    case_keys: CaseKeys
    grader: Annotated[Label | None, Field(description="What ranks a case's trials. Default: passing")] = None
    lowest: Annotated[CaseKeys | None, Field(description="The keys whose lowest trial is wanted")] = None
    input_only: bool = False


class ResultTrials(Paged, OnRun):
    case_key: Label


async def read_samples(
    call: Call,
    run_id: str,
    case_keys: list[str],
    metric: str,
    lowest: list[str],
    fields: Collection[str] | None,
    max_bytes: int,
) -> list[Sample]:
    """Each case's highest trial on the metric, or its lowest. It stops one case past `max_bytes` of content."""
    wanted = wanted_content(fields) | {"want_metadata": False}
    return await call.records(
        Sample,
        "result_samples",
        run_id=run_id,
        case_keys=case_keys,
        metric=metric,
        lowest=lowest,
        max_bytes=max_bytes,
        **wanted,
    )


@operation(Scope.READ, tool=False)
async def eval_overview(call: Call, args: Overview) -> Page[EvalOverview]:
    """Lists the evals of every agent by name, each with its recent scores."""
    pager = Pager.of(call, args)
    after_agent, after_eval = pager.after or ("", "")
    rows = await call.records(
        EvalOverview, "overview_page", after_agent=after_agent, after_eval=after_eval, points=_POINTS, limit=pager.limit
    )
    return pager.page(rows, lambda row: (row["agent_name"], row["name"] or ""))


@operation(Scope.READ, tool=False)
async def eval_result_samples(call: Call, args: ResultSamples) -> Samples:
    """Gets one trial of each given case, by default its highest, with the case's input and expected. Test results
    come redacted. A key is left out if the run lacks it, or once the reply has passed 4 MiB."""
    fields = ["input"] if args.input_only else None
    metric = metric_key(
        args.grader or PASS_RATE, (await read_brief(call, call.run_id))["graders"] if args.grader else ()
    )
    rows = await read_samples(call, call.run_id, args.case_keys, metric, args.lowest or [], fields, MAX_BYTES)
    return {"samples": list(map(showing(fields), rows))}


@operation(Scope.READ, tool=False)
async def eval_result_trials(call: Call, args: ResultTrials) -> Page[Trial]:
    """Lists the trials of one case in a run, each with its status and failed graders unless it is hidden."""
    pager = Pager.of(call, args)
    rows = await call.records(
        Trial,
        "result_trials",
        case_key=args.case_key,
        lower_is_better=await lower_is_better(call),
        after=pager.after or 0,
        limit=pager.limit,
    )
    return pager.page(rows, lambda row: row["trial"], lambda row: row if row["status"] else {"trial": row["trial"]})
