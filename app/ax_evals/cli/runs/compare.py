"""`ax runs compare`."""

from typing import Annotated

from cyclopts import Parameter, validators

from ax_evals.cli.options import AmongRuns, Flag, Split
from ax_evals.cli.output import print_json, warn
from ax_evals.cli.reports import DEFAULT_ROWS, RowLimit, fetch_report
from ax_evals.cli.runs.comparison_output import print_markdown, print_text
from ax_evals.cli.runs.gate import why_it_cannot_judge, why_it_fails
from ax_evals.cli.runs.lookup import find_candidate, find_run
from ax_evals.errors import FailedPrecondition, InvalidArgument
from ax_evals.records.analysis import ComparePage

_CASES_SHOWN = 20


def compare(
    base: str,
    run: str,
    /,
    *,
    split: Split | None = None,
    grader: str | None = None,
    fail_on_regression: Flag = False,
    max_broken: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None,
    markdown: Flag = False,
    limit: RowLimit | None = None,
    where: AmongRuns,
) -> int:
    """Tell whether a run improved or regressed, with a paired test.

    Args:
        base: A run's name or id, latest, or latest:KEY=VALUE. latest is the last other completed run on RUN's dataset.
        run: The candidate.
        split: Compare this split alone.
        grader: Compare this grader's scores instead of the pass rate.
        fail_on_regression: Exit 1 if the verdict is regressed.
        max_broken: Exit 1 if more cases than this got worse.
        markdown: Print a summary for a pull request.
    """
    if markdown and where.json:
        raise InvalidArgument("Give --markdown or --json, not both.")
    with where.connect() as client:
        candidate = find_candidate(client, where, run)
        earlier = find_run(client, where, base, candidate["dataset_id"], other_than=candidate["id"])
        arguments = {"base_run_id": earlier["id"], "run_id": candidate["id"], "split": split, "grader": grader}
        limit = limit or (DEFAULT_ROWS if where.json else _CASES_SHOWN)
        found = fetch_report(client, "eval_compare", ComparePage, limit, **where.address, **arguments)

    gated = fail_on_regression or max_broken is not None
    obstacle = why_it_cannot_judge(found)
    failure = why_it_fails(found["comparison"], fail_on_regression, max_broken)
    if where.json:
        print_json(found)
    elif markdown:
        gate = f"could not judge: {obstacle}" if obstacle else f"failed: {failure}" if failure else "passed"
        print_markdown(found, f"**The gate {gate}.**" if gated else obstacle and f"**Take care: {obstacle}.**")
    else:
        print_text(found)

    if obstacle and gated:
        raise FailedPrecondition(f"The gate could not judge: {obstacle}.")
    if obstacle:
        warn(f"Take care: {obstacle}.")
    if failure:
        warn(f"The gate failed: {failure}.")
    return int(failure is not None)
