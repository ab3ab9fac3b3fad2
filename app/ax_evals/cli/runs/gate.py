"""The gate that CI relies on: when a comparison fails a build, and when it cannot be trusted either way."""

from ax_evals.cli.output import plural
from ax_evals.records.analysis import ComparePage, Comparison


def why_it_cannot_judge(found: ComparePage) -> str | None:
    """Why the comparison may flatter the candidate, as it would if a harness had crashed."""
    comparison = found["comparison"]
    for role, run in (("base", found["base_run"]), ("candidate", found["run"])):
        if run["status"] != "completed":
            return f"the {role} run is {run['status']}, not completed"
    if missing := comparison["excluded_because"]["missing"]:
        return f"the candidate lacks scored results for {plural(missing, 'case')} that the base scored"
    if held_out := comparison["excluded_because"]["held_out"]:
        return (
            f"{plural(held_out, 'hidden test case')} cannot be paired, since the runs scored different test cases "
            "(score the base on the same version, or compare with a credential that has revealed both)"
        )
    if not comparison["n"]:
        unjudged = comparison["metric"] == "pass_rate" and comparison["excluded_because"]["other"]
        advice = " (to compare scores, pass --grader)" if unjudged and found["run"]["graders"] else ""
        return f"no case can be paired{advice}"
    return None


def why_it_fails(comparison: Comparison, fail_on_regression: bool, max_broken: int | None) -> str | None:
    """Which of the limits that the user set the candidate is past, if any."""
    if fail_on_regression and comparison["verdict"] == "regressed":
        return f"the candidate regressed (p = {comparison['p_value']:.2g})"
    if max_broken is not None and comparison["broken"] > max_broken:
        return f"{plural(comparison['broken'], 'case')} broke, and --max-broken is {max_broken}"
    return None
