"""The gate that CI relies on: when a comparison fails a build, and when it cannot be trusted either way."""

from collections.abc import Sequence
from dataclasses import dataclass

from ax_evals.cli.output import plural
from ax_evals.cli.runs.significance import broken_is_noise, could_differ, regressions
from ax_evals.records.analysis import ComparePage, Comparison, MetricComparison, Paired
from ax_evals.records.runs import ERROR_RATE, PASS_RATE


@dataclass(frozen=True)
class Limits:
    """What the user has asked the gate to hold the candidate to."""

    fail_on_regression: bool = False
    max_broken: int | None = None
    minimum: float | None = None

    def __bool__(self) -> bool:
        return self.fail_on_regression or self.max_broken is not None or self.minimum is not None


def judged_by_default(comparison: Comparison) -> list[str]:
    """The pass rate (or what stands in for it), and every declared grader that either run used on these cases."""
    declared = [
        metric["metric"]
        for metric in comparison["metrics"].values()
        if metric["direction"] == "declared"
        and (metric["n"] or metric["excluded_because"]["missing"] or metric["excluded_because"]["base_missing"])
    ]
    # A grader stands in when only the base has a pass rate. That loss must not go unjudged.
    lost = PASS_RATE in comparison["metrics"] and comparison["metrics"][PASS_RATE]["excluded_because"]["missing"]
    return list(dict.fromkeys([comparison["metric"], *([PASS_RATE] if lost else []), *declared]))


def why_it_cannot_judge(found: ComparePage, judged: Sequence[Comparison]) -> str | None:
    """Why the comparison may flatter the candidate, as it would if a harness had crashed."""
    for role, run in (("base", found["base_run"]), ("candidate", found["run"])):
        if run["status"] != "completed":
            return f"the {role} run is {run['status']}, not completed"
    errors = found["comparison"]["metrics"][ERROR_RATE]
    # Every case that was run has an error rate, so its figures count them all.
    if (edited := errors["excluded_because"]["changed"]) > errors["n"]:
        return (
            f"{plural(edited, 'case')} changed between the versions, and only {errors['n']:,} can be paired "
            "(score the base on the same version)"
        )
    # A case with an error has no score. If the pass rate is judged the error counts there, so that gap is allowed.
    judges_passing = any(each["metric"] == PASS_RATE for each in judged)
    for each in judged:
        if obstacle := _unpaired(each, errors if judges_passing and each["metric"] != PASS_RATE else None):
            return obstacle if len(judged) == 1 else f"for {each['metric']}, {obstacle}"
    # Any grader can decide whether a result passes.
    judged_graders = {each["metric"] for each in judged}
    if changed := [name for name in found["comparison"]["graders_changed"] if judges_passing or name in judged_graders]:
        return (
            f"the grader {changed[0]} differs between the runs "
            f"(grade the base again with `ax run --regrade {found['base_run']['name']}`)"
        )
    return None


def _unpaired(metric: MetricComparison, errors: Paired | None) -> str | None:
    """With `errors`, a run may lack as many scores as it has cases with more errors than the other run."""
    left_out = metric["excluded_because"]
    if (missing := left_out["missing"]) > (errors["broken"] if errors else 0):
        return f"the candidate lacks scored results for {plural(missing, 'case')} that the base scored"
    if (missing := left_out["base_missing"]) > (errors["fixed"] if errors else 0):
        return f"the base lacks scored results for {plural(missing, 'case')} that the candidate scored"
    if held_out := left_out["held_out"]:
        return (
            f"{plural(held_out, 'hidden test case')} cannot be paired, since the runs scored different test cases "
            "(score the base on the same version, or compare with a credential that has revealed both)"
        )
    return (
        None if metric["n"] else "no case can be paired (check that both runs scored this --split, --tag and --grader)"
    )


def why_it_fails(judged: Sequence[Comparison], limits: Limits, candidate_mean: float | None) -> list[str]:
    """The limits that the candidate is past. `candidate_mean` is of the first metric, over all of its own cases."""
    if not limits:
        return []
    failures = _regressed(judged, limits)
    for each in judged:
        if limits.max_broken is not None and each["broken"] > limits.max_broken:
            failures.append(_too_many_broke(each, limits.max_broken, named=len(judged) > 1))
    if limits.minimum is not None and candidate_mean is not None and candidate_mean < limits.minimum:
        failures.append(f"{judged[0]['metric']} is {candidate_mean:.6g}, and --min is {limits.minimum:g}")
    return failures


def put_down_to_chance(judged: Sequence[Comparison], limits: Limits) -> str | None:
    """For a gate that passed, why it did although the summary says `regressed`."""
    tests, unlisted = _tests(judged, limits)
    if not limits or not any(test["verdict"] == "regressed" for test in tests.values()):
        return None
    count = unlisted + sum(map(could_differ, tests.values()))
    return f"among {count:,} comparisons, chance alone can give a regression as weak as any here"


def _regressed(judged: Sequence[Comparison], limits: Limits) -> list[str]:
    tests, unlisted = _tests(judged, limits)
    return [f"{name} (p = {tests[name]['p_value']:.2g})" for name in regressions(tests, others=unlisted)]


def _tests(judged: Sequence[Comparison], limits: Limits) -> tuple[dict[str, Paired], int]:
    """The gate's tests, by what a failure would say, and how many more tags were tested that the server did not list.

    A gain elsewhere must not hide a loss on the test split or on a tag, so those are tested by themselves too.
    Each test makes the others harder to fail, so the same changes seen twice count once.
    """
    tests: list[tuple[str, Paired]] = []
    unlisted = 0
    for each in judged if limits.fail_on_regression else ():
        failure, parts = f"{subject_of(each['metric'])} regressed", parts_of(each)
        tests.append((failure, each))
        # A part that holds all of the changes is the same test as the whole.
        tests += [(f"{failure} on {name}", part) for name, part in parts.items() if _changes(part) != _changes(each)]
        unlisted += each["tags_tested"] - sum(map(could_differ, each["tags"]))
    tests.append(("the error rate rose", judged[0]["metrics"][ERROR_RATE]))

    # A grader that decides passing repeats the pass rate's figures.
    distinct: dict[object, tuple[str, Paired]] = {}
    for name, test in tests:
        distinct.setdefault((test["n"], _changes(test), test["p_value"], test["verdict"]), (name, test))
    return dict(distinct.values()), unlisted


def subject_of(metric: str) -> str:
    return "the candidate" if metric == PASS_RATE else metric


def parts_of(comparison: Comparison) -> dict[str, Paired]:
    """The test split and the listed tags, by what a sentence calls them."""
    splits = comparison["splits"]
    parts: dict[str, Paired] = {"the test split": splits["test"]} if "test" in splits else {}
    return parts | {f"the tag {tag['tag']}": tag for tag in comparison["tags"]}


def _changes(test: Paired) -> tuple[int, int]:
    return test["fixed"], test["broken"]


def _too_many_broke(metric: MetricComparison, most: int, *, named: bool) -> str:
    where = f" on {metric['metric']}" if named else ""
    failure = f"{plural(metric['broken'], 'case')} broke{where}, and --max-broken is {most}"
    if broken_is_noise(metric):
        failure += (
            f" (but {metric['fixed']:,} got better and the runs do not differ, so this looks like noise: "
            "for an agent that varies, use --fail-on-regression instead)"
        )
    return failure
