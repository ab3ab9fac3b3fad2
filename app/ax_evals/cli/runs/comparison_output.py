"""A comparison of two runs, as text for a terminal or Markdown for a pull request."""

import re

from ax_evals.cli.output import plural, print_table, safe, say
from ax_evals.cli.reports import unlisted
from ax_evals.records.analysis import ChangedCase, ComparePage, Comparison

_HEADERS = ("Split", "Cases", "Base", "Candidate", "Change", "95% interval", "p", "Fixed", "Broken", "Verdict")
_CASE_HEADERS = ("Case", "Split", "Change", "Base", "Candidate")
_EXCLUSIONS = {
    "changed": "changed between the versions",
    "missing": "not scored by the candidate",
    "held_out": "hidden, and not paired because the runs have not both finished on the same test cases",
    "other": "not in both versions or not scored by the base",
}


def print_text(found: ComparePage) -> None:
    comparison = found["comparison"]
    say(f"{found['run']['name']} against {found['base_run']['name']}, {comparison['metric']}: {comparison['verdict']}")
    say()
    print_table([header.upper() for header in _HEADERS], _split_rows(comparison))
    if found["rows"]:
        say()
        print_table([header.upper() for header in _CASE_HEADERS], ([r["case_key"], *_change(r)] for r in found["rows"]))
    for note in _notes(found, test_listed=not found["held_out"]):
        say()
        say(note)


def print_markdown(found: ComparePage, caution: str | None) -> None:
    comparison, run, base = found["comparison"], found["run"], found["base_run"]
    blocks = [
        f"### Evals: {comparison['verdict']}",
        caution,
        f"{_code(run['name'])} (version {run['version']}) against {_code(base['name'])} (version {base['version']}), "
        f"by {_code(comparison['metric'])}.",
        _markdown_table(_HEADERS, _split_rows(comparison)),
    ]
    # Others read a pull request, whatever its writer has revealed.
    if listed := [row for row in found["rows"] if row["split"] != "test"]:
        # In a table, a pipe ends the cell even inside a code span.
        rows = [[_code(row["case_key"]).replace("|", "\\|"), *_change(row)] for row in listed]
        blocks += ["<details><summary>Cases that changed</summary>", _markdown_table(_CASE_HEADERS, rows), "</details>"]
    for line in "\n\n".join(filter(None, [*blocks, *_notes(found, test_listed=False)])).split("\n"):
        say(line)


def _markdown_table(headers: tuple[str, ...], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headers, ["---"] * len(headers), *rows))


def _code(text: str) -> str:
    """A code span, in which a name cannot become a link, a mention or markup."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{safe(text)}{padding}{fence}"


def _split_rows(comparison: Comparison) -> list[list[str]]:
    splits = comparison["splits"]
    form = ".1%" if comparison["metric"] == "pass_rate" else ".4g"

    def number(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    return [
        [
            split,
            f"{found['n']:,}",
            number(found["base_mean"], form),
            number(found["mean"], form),
            number(found["delta"], f"+{form}"),
            "-" if found["ci_low"] is None else f"{found['ci_low']:+{form}} to {found['ci_high']:+{form}}",
            number(found["p_value"], ".2g"),
            f"{found['fixed']:,}",
            f"{found['broken']:,}",
            found["verdict"],
        ]
        for split, found in (splits if len(splits) == 1 else {"all": comparison, **splits}).items()
    ]


def _change(row: ChangedCase) -> list[str]:
    return [row["split"], row["change"], f"{row['base']:.4g}", f"{row['candidate']:.4g}"]


def _notes(found: ComparePage, *, test_listed: bool) -> list[str]:
    comparison = found["comparison"]
    changed = {split: each["fixed"] + each["broken"] for split, each in comparison["splits"].items()}
    only_counted = 0 if test_listed else changed.pop("test", 0)
    notes = unlisted([row for row in found["rows"] if row["split"] in changed], sum(changed.values()))
    if only_counted:
        notes.append(f"{plural(only_counted, 'test case')} changed. Test cases are counted, and not listed.")
    if comparison["excluded"]:
        reasons = (f"{count:,} {_EXCLUSIONS[why]}" for why, count in comparison["excluded_because"].items() if count)
        notes.append(f"Left out {plural(comparison['excluded'], 'case')}: {', '.join(reasons)}.")
    return notes
