"""`ax runs compare`."""

import math
from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter, validators

from ax_evals.cli.options import AmongRuns, Flag, Repeated, Split
from ax_evals.cli.output import print_json, say, warn
from ax_evals.cli.reports import DEFAULT_ROWS, RowLimit, fetch_report
from ax_evals.cli.runs.comparison_output import print_markdown, print_text, without_test_cases
from ax_evals.cli.runs.gate import Limits, judged_by_default, put_down_to_chance, why_it_cannot_judge, why_it_fails
from ax_evals.cli.runs.lookup import find_base, find_candidate
from ax_evals.cli.runs.small_groups import doubt_about_falls, fewest_trials, find_collapses
from ax_evals.client import Client, Record
from ax_evals.errors import FailedPrecondition, InvalidArgument
from ax_evals.records.analysis import ComparePage, Comparison, LeaderboardPage
from ax_evals.records.runs import PASS_RATE

_CASES_SHOWN = 20


def compare(
    base: str,
    run: str,
    /,
    *,
    split: Split | None = None,
    tag: str | None = None,
    grader: Repeated = (),
    fail_on_regression: Flag = False,
    max_broken: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None,
    minimum: Annotated[float | None, Parameter(name="--min")] = None,
    markdown: Flag = False,
    limit: RowLimit | None = None,
    where: AmongRuns,
) -> int:
    """Tell whether a run improved or regressed, with a paired test.

    Args:
        base: A run's name or id, latest, or latest:KEY=VALUE. latest is the last other run that covers RUN's cases.
        run: The candidate.
        split: Compare this split alone.
        tag: Compare the cases with this tag alone. Hidden test cases are left out.
        grader: Judge this grader, latency_ms or cost_usd. May be repeated. Default: the pass rate and declared graders.
        fail_on_regression: Exit 1 if a judged metric regressed, overall, on the test split or on a tag.
        max_broken: Exit 1 if more cases than this got worse.
        minimum: Exit 1 if the candidate's mean on the first metric is below this, such as 0.8.
        markdown: Print a summary for a pull request.
    """
    if markdown and where.json:
        raise InvalidArgument("Give --markdown or --json, not both.")
    limits = Limits(fail_on_regression, max_broken, minimum)
    with where.connect() as client:
        candidate = find_candidate(client, where, run)
        cases = {**where.address, "split": split, "tag": tag}
        base_run = find_base(client, where, base, candidate, split)
        runs = {"base_run_id": base_run["id"], "run_id": candidate["id"]}
        if runs["base_run_id"] == runs["run_id"] and (fail_on_regression or max_broken is not None):
            raise FailedPrecondition(
                f"The gate could not judge: {candidate['name']} is both the base and the candidate."
            )

        def compared(metric: str | None, rows: int, **narrower: str) -> ComparePage:
            return fetch_report(client, "eval_compare", ComparePage, rows, **cases | narrower, **runs, grader=metric)

        first, rows = next(iter(grader), None), limit or (DEFAULT_ROWS if where.json else _CASES_SHOWN)
        found = compared(first, rows)
        _, *others = dict.fromkeys(grader or judged_by_default(found["comparison"]))
        judged = [found["comparison"], *(compared(metric, 1)["comparison"] for metric in others)]
        mean = None if minimum is None else _own_mean(client, cases, found, minimum)
        obstacle, failures = why_it_cannot_judge(found, judged), why_it_fails(judged, limits, mean)
        if fail_on_regression and not (obstacle or failures):
            failures = find_collapses(judged, fewest_trials([base_run, candidate]), compared)
        shown, splits, doubted = found, found["comparison"]["splits"], judged
        if markdown and "test" in splits and not found["held_out"]:
            open_splits = {name: compared(first, rows, split=name) for name in splits if name != "test"}
            shown = without_test_cases(found, open_splits, rows)
            # The other metrics' tags count revealed test cases too.
            doubted = [shown["comparison"], *(each | {"tags": []} for each in judged[1:])]

    failure, names = "; ".join(failures), [each["metric"] for each in judged]
    caveat = None if obstacle or failure else _caveat(judged, doubted, limits)
    passed = f"passed{caveat or ''}"
    if where.json:
        print_json(found)
        if caveat:
            warn(f"The gate {passed}.")
    elif markdown:
        gate = f"could not judge: {obstacle}" if obstacle else f"failed: {failure}" if failure else passed
        print_markdown(shown, names, f"The gate {gate}." if limits else obstacle and f"Take care: {obstacle}.")
    else:
        print_text(found, names)
        if limits and not (obstacle or failure):
            say()
            say(f"The gate {passed}.")

    if obstacle and limits:
        raise FailedPrecondition(f"The gate could not judge: {obstacle}.")
    if obstacle:
        warn(f"Take care: {obstacle}.")
    if failure:
        warn(f"The gate failed: {failure}.")
    return int(bool(failure))


def _caveat(judged: Sequence[Comparison], doubted: Sequence[Comparison], limits: Limits) -> str | None:
    """What follows "passed" when the figures may look like a failure."""
    if limits.fail_on_regression and (doubt := doubt_about_falls(doubted)):
        return f", but {doubt}"
    chance = put_down_to_chance(judged, limits)
    return chance and f": {chance}"


def _own_mean(client: Client, cases: Record, found: ComparePage, minimum: float) -> float | None:
    """Over all of the candidate's cases, also those that the base's version lacks."""
    metric = found["comparison"]["metric"]
    if not found["comparison"]["higher_is_better"]:
        raise InvalidArgument(f"--min is a floor, but lower is better for {metric}. Put another --grader first.")
    if not math.isfinite(minimum) or (metric == PASS_RATE and not 0 <= minimum <= 1):
        raise InvalidArgument("--min is a number, and for the pass rate a share from 0 to 1, such as 0.8.")
    standings = client.call("eval_leaderboard", LeaderboardPage, **cases, run_ids=[found["run"]["id"]], grader=metric)
    return next((standing["mean"] for standing in standings["rows"]), None)
