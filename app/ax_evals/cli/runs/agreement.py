"""`ax runs agreement`."""

from ax_evals.cli.options import AmongRuns
from ax_evals.cli.output import plural, print_json, print_table, say
from ax_evals.cli.reports import DEFAULT_ROWS, RowLimit, fetch_report, unlisted
from ax_evals.cli.runs.lookup import find_run
from ax_evals.records.review import Agreement, AgreementPage

_DISAGREEMENTS_SHOWN = 20


def agreement(run: str, /, *, grader: str | None = None, limit: RowLimit | None = None, where: AmongRuns) -> None:
    """Check a run's grading against people's labels.

    Args:
        run: A run's name or id, latest, or latest:KEY=VALUE.
        grader: Check this grader alone, instead of whether each result passed.
    """
    with where.connect() as client:
        arguments = {**where.address, "run_id": find_run(client, where, run)["id"], "grader": grader}
        limit = limit or (DEFAULT_ROWS if where.json else _DISAGREEMENTS_SHOWN)
        found = fetch_report(client, "eval_agreement", AgreementPage, limit, **arguments)
    if where.json:
        print_json(found)
        return
    counts = found["agreement"]
    _print_agreement(counts)
    if failing := [(each["category"], each["failed"]) for each in found["categories"] if each["failed"]]:
        say()
        print_table(("CATEGORY", "FAILURES"), failing)
    if found["rows"]:
        say()
        rows = (
            (row["case_key"], row["trial"], "passed" if row["passed"] else "failed", row["category"], row["comment"])
            for row in found["rows"]
        )
        print_table(("DISAGREEMENT", "TRIAL", "PERSON", "CATEGORY", "COMMENT"), rows)
    for note in unlisted(found["rows"], counts["grader_only"] + counts["person_only"]):
        say(note)
    if found["held_out"]:
        say(f"Left out {plural(found['held_out'], 'hidden test case')}.")


def _print_agreement(counts: Agreement) -> None:
    if not counts["labelled"] and not counts["sampled"]:
        say("No result of this run has both a label and a verdict. Label some on its review page in the console.")
        return
    kappa = "" if counts["kappa"] is None else f" (kappa {counts['kappa']:.2f})"
    agreed = counts["both_passed"] + counts["both_failed"]
    say(f"The grader agrees with {agreed:,} of {plural(counts['labelled'], 'label')}{kappa}.")
    table = [
        ("Grader passed", counts["both_passed"], counts["grader_only"]),
        ("Grader failed", counts["person_only"], counts["both_failed"]),
    ]
    print_table(("", "PERSON PASSED", "PERSON FAILED"), table)
    say()
    if (rate := counts["corrected"]) is None:
        lacking = plural(counts["labels_needed"], "more label") if counts["labels_needed"] else "more cases"
        say(f"A corrected pass rate needs labels on the first 20 cases of the review queue, so {lacking}.")
        return
    by_grader = "" if counts["grader_rate"] is None else f" The grader passes {counts['grader_rate']:.1%}."
    say(
        f"People would pass {rate['mean']:.1%} ({rate['ci_low']:.1%} to {rate['ci_high']:.1%}) of "
        f"{plural(rate['n'], 'case')}, judging by {counts['sampled']:,} sampled labels.{by_grader}"
    )
