"""A comparison of two runs, as text for a terminal or Markdown for a pull request."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from ax_evals.cli.output import plural, print_table, safe, say
from ax_evals.cli.reports import unlisted
from ax_evals.records.analysis import ChangedCase, ComparePage, Comparison, Paired, TagComparison
from ax_evals.records.runs import ERROR_RATE, LATENCY, PASS_RATE

_FIGURES = ("Cases", "Base", "Candidate", "Change", "95% interval", "p", "Fixed", "Broken", "Verdict")
_CASE_HEADERS = ("Case", "Split", "Change", "Base", "Candidate")
_EXCLUSIONS = {
    "changed": "changed between the versions",
    "missing": "not scored by the candidate",
    "base_missing": "not scored by the base",
    "held_out": "hidden, and not paired because the runs have not both finished on the same test cases",
    "other": "not in both versions or scored by neither run",
}
_TAGS_SHOWN = 5
_PLAIN_WORD = re.compile(r"\(?(?:[^\W_]|[-'=,%]|(?<=\d)\.(?=\d))*[).,:;]*")

Table = tuple[tuple[str, ...], list[list[str]]]


def print_text(found: ComparePage, judged: Sequence[str]) -> None:
    comparison = found["comparison"]
    say(f"{found['run']['name']} against {found['base_run']['name']}, {comparison['metric']}: {comparison['verdict']}")
    cases = (_CASE_HEADERS, [[row["case_key"], *_change(row)] for row in found["rows"]])
    for headers, rows in (*_tables(comparison, str), cases):
        if rows:
            say()
            print_table([header.upper() for header in headers], rows)
    for note in _notes(found, judged, str, test_listed=not found["held_out"]):
        say()
        say(note)


def without_test_cases(found: ComparePage, open_splits: Mapping[str, ComparePage], most_rows: int) -> ComparePage:
    """Takes the rows and tags from the other splits' own comparisons, as a pull request's readers have not revealed.

    Anyone can see which cases have a tag, so a tag's figures would tell them how its test cases went.
    """
    rows = sorted(
        (row for page in open_splits.values() for row in page["rows"]), key=lambda row: (row["change"], row["case_key"])
    )
    tags: list[TagComparison] = [
        {**tag, "tag": f"{tag['tag']} ({split})"}
        for split, page in open_splits.items()
        for tag in page["comparison"]["tags"]
    ]
    higher_is_better = found["comparison"]["higher_is_better"]
    tags.sort(key=lambda tag: (((tag["delta"] or 0) > 0) == higher_is_better, tag["p_value"]))
    return {**found, "rows": rows[:most_rows], "comparison": {**found["comparison"], "tags": tags}}


def print_markdown(found: ComparePage, judged: Sequence[str], caution: str | None) -> None:
    comparison, run, base = found["comparison"], found["run"], found["base_run"]
    blocks = [
        f"### Evals: {comparison['verdict']}",
        caution and f"**{_as_text(caution)}**",
        f"{_code(run['name'])} (version {run['version']}) against {_code(base['name'])} (version {base['version']}), "
        f"by {_code(comparison['metric'])}.",
        *(_markdown_table(headers, rows) for headers, rows in _tables(comparison, _code_in_cell) if rows),
    ]
    if listed := [row for row in found["rows"] if row["split"] != "test"]:
        rows = [[_code_in_cell(row["case_key"]), *_change(row)] for row in listed]
        blocks += ["<details><summary>Cases that changed</summary>", _markdown_table(_CASE_HEADERS, rows), "</details>"]
    for line in "\n\n".join(filter(None, [*blocks, *_notes(found, judged, _code, test_listed=False)])).split("\n"):
        say(line)


def _as_text(sentence: str) -> str:
    """A sentence that holds users' names. A word that could be markup, a link or a mention goes in a code span."""
    return " ".join(word if _PLAIN_WORD.fullmatch(word) else _code(word) for word in sentence.replace("`", "").split())


def _code_in_cell(text: str) -> str:
    """In a table, a pipe ends the cell even inside a code span."""
    return _code(text).replace("|", "\\|")


def _markdown_table(headers: tuple[str, ...], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headers, ["---"] * len(headers), *rows))


def _code(text: str) -> str:
    """A code span, in which a name cannot become a link, a mention or markup."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{safe(text)}{padding}{fence}"


def _tables(comparison: Comparison, name: Callable[[str], str]) -> Iterator[Table]:
    """The first metric by split, then every other metric, then the tags that moved most. `name` shows a user's name."""
    metric, splits = comparison["metric"], comparison["splits"]
    by_split: Mapping[str, Paired] = splits if len(splits) == 1 else {"all": comparison, **splits}
    yield ("Split", *_FIGURES), [[split, *_figures(metric, each)] for split, each in by_split.items()]
    others = {other: each for other, each in comparison["metrics"].items() if other != metric and each["n"]}
    yield ("Metric", *_FIGURES), [[name(other), *_figures(other, each)] for other, each in others.items()]
    yield ("Tag", *_FIGURES), [[name(tag["tag"]), *_figures(metric, tag)] for tag in comparison["tags"][:_TAGS_SHOWN]]


def _figures(metric: str, found: Paired) -> list[str]:
    low, high, p_value = found["ci_low"], found["ci_high"], found["p_value"]
    return [
        f"{found['n']:,}",
        figure(metric, found["base_mean"]),
        figure(metric, found["mean"]),
        figure(metric, found["delta"], "+"),
        "-" if low is None else f"{figure(metric, low, '+')} to {figure(metric, high, '+')}",
        # Near 0.05, two digits would not show on which side it lies.
        "-" if p_value is None else format(p_value, ".6g" if round(p_value, 3) == 0.05 else ".2g"),
        f"{found['fixed']:,}",
        f"{found['broken']:,}",
        found["verdict"],
    ]


def figure(metric: str, value: float | None, sign: str = "") -> str:
    """Only zero is shown as zero, so an interval that excludes it is seen to."""
    if value is None:
        return "-"
    if metric in (PASS_RATE, ERROR_RATE):
        return f"{value * 100:{sign}.1g}%" if 0 < abs(value) < 0.001 else f"{value:{sign}.1%}"
    if metric == LATENCY:
        return format(value, sign + (".2g" if 0 < abs(value) < 1 else ",.1f"))
    return f"{value:{sign}.4g}"


def assumed_direction(graders: Sequence[str]) -> str:
    return (
        f"Higher is assumed to be better for {', '.join(graders)}. "
        "To say otherwise, run `ax evals grader NAME --lower-is-better`."
    )


def _change(row: ChangedCase) -> list[str]:
    return [row["split"], row["change"], f"{row['base']:.4g}", f"{row['candidate']:.4g}"]


def _outcome(found: Paired) -> tuple[float | None, ...]:
    return found["n"], found["base_mean"], found["mean"], found["fixed"], found["broken"]


def _notes(found: ComparePage, judged: Sequence[str], name: Callable[[str], str], *, test_listed: bool) -> list[str]:
    comparison = found["comparison"]
    changed = {split: each["fixed"] + each["broken"] for split, each in comparison["splits"].items()}
    only_counted = 0 if test_listed else changed.pop("test", 0)
    assumed = {each["metric"]: each for each in comparison["metrics"].values() if each["direction"] == "assumed"}
    # A grader that decides passing repeats the pass rate's figures, and is judged through it.
    passing = (
        _outcome(comparison["metrics"][PASS_RATE])
        if PASS_RATE in judged and PASS_RATE in comparison["metrics"]
        else None
    )
    moved = [
        metric
        for metric, each in assumed.items()
        if metric not in judged and each["verdict"] != "inconclusive" and _outcome(each) != passing
    ]
    notes = []
    if with_verdict := [name(metric) for metric in assumed if metric in (*judged, *moved)]:
        notes.append(assumed_direction(with_verdict))
    if moved:
        notes.append(f"A gate does not judge {', '.join(map(name, moved))} until declared, or named with `--grader`.")
    if changed_graders := comparison["graders_changed"]:
        notes.append(f"These graders differ between the runs: {', '.join(map(name, changed_graders))}.")
    notes += unlisted([row for row in found["rows"] if row["split"] in changed], sum(changed.values()))
    if only_counted:
        notes.append(f"{plural(only_counted, 'test case')} changed. Test cases are counted, and not listed.")
    if found["held_out"] and "test" not in comparison["splits"]:
        notes.append(f"Left out {plural(found['held_out'], 'hidden test case')} with this tag.")
    if comparison["excluded"]:
        reasons = (f"{count:,} {_EXCLUSIONS[why]}" for why, count in comparison["excluded_because"].items() if count)
        notes.append(f"Left out {plural(comparison['excluded'], 'case')}: {', '.join(reasons)}.")
    return notes
