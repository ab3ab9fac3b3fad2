"""`ax datasets diff` and `check`."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from cyclopts import Parameter

from ax_evals.cli.advice import UNDO_TEST_EDITS
from ax_evals.cli.options import InDataset
from ax_evals.cli.output import plural, print_json, print_table, say, warn
from ax_evals.cli.reports import DEFAULT_ROWS, RowLimit, fetch_report, unlisted
from ax_evals.client import DatasetVersion
from ax_evals.hashing import canon
from ax_evals.records.datasets import CaseChange, DiffPage, Finding, FindingPage

_FIELDS = ("split", "tags", "input", "expected", "metadata")
_EXCERPT = 40
_MEANINGS = {
    "split_overlap": "a test input is also in another split",
    "previously_visible": "a test input was once in another split, or a person revealed it",
    "conflicting_expected": "one input has different expected answers",
    "duplicate_input": "one input is in several cases",
    "never_passed": "it failed in every one of 3 or more runs",
}
# The other kinds are worth a look, but a sound dataset may have them.
_FAULTS = ("split_overlap", "conflicting_expected")


def diff(
    *,
    where: InDataset,
    from_version: Annotated[
        int | None, Parameter(name=("--from", "--from-version"), help="By default the latest version.")
    ] = None,
    to_version: Annotated[int | None, Parameter(name=("--to", "--to-version"), help="By default the draft.")] = None,
    limit: RowLimit = DEFAULT_ROWS,
) -> None:
    """Show the cases added, removed and changed between two versions, or since one."""
    with where.connect() as client:
        if from_version is None:
            from_version = where.open(client).version().number
        found = fetch_report(
            client, "dataset_diff", DiffPage, limit, **where.address, from_version=from_version, to_version=to_version
        )
    if where.json:
        print_json(found)
        return
    if found["rows"]:
        print_table(
            ("CHANGE", "CASE", "DETAIL"), ([row["change"], row["case_key"], _detail(row)] for row in found["rows"])
        )
        _end_table(found)
    counts = ", ".join(f"{count:,} {change}" for change, count in found["counts"].items())
    say(f"Version {from_version} to {f'version {to_version}' if to_version else 'the draft'}: {counts}.")
    if found["rows"] and "draft_revision" in found:
        say(f"Draft revision: {found['draft_revision']}")
    if found["rows"] and found.get("blind_test_edit"):
        warn(f"A credential without heldout:reveal has edited the draft's test cases. {UNDO_TEST_EDITS}")


def check(
    *,
    where: InDataset,
    version: Annotated[int | None, Parameter(help="By default the draft.")] = None,
    limit: RowLimit = DEFAULT_ROWS,
) -> int:
    """Find leaks, duplicates and conflicts. Exits 1 on split_overlap or conflicting_expected."""
    with where.connect() as client:
        found = fetch_report(client, "dataset_check", FindingPage, limit, **where.address, version=version)
    if where.json:
        print_json(found)
    elif found["rows"]:
        print_table(("FINDING", "CASES"), ([row["kind"], _keys(row)] for row in found["rows"]))
        _end_table(found)
        for kind, count in found["counts"].items():
            if count:
                say(f"{count:,} {kind}: {_MEANINGS[kind]}.")
    else:
        say("No findings.")
    return int(any(found["counts"][kind] for kind in _FAULTS))


def describe_overlap(version: DatasetVersion) -> str | None:
    """What a publish found of leaks into the test split, if anything."""
    if not (exposure := version.info["test_exposure"]):
        return None
    leaks = {"also in another split": exposure["split_overlap"], "visible before": exposure["previously_visible"]}
    found = [f"{plural(count, 'test case')} {finding}" for finding, count in leaks.items() if count]
    return f"{'; '.join(found)}. `ax datasets check --version {version.number}` names them." if found else None


def _end_table(found: DiffPage | FindingPage) -> None:
    counts: Mapping[str, Any] = found["counts"]
    for line in (*unlisted(found["rows"], sum(counts.values())), ""):
        say(line)


def _keys(finding: Finding) -> str:
    more = finding["case_count"] - len(finding["case_keys"])
    return ", ".join(finding["case_keys"]) + (f" and {more:,} more" if more else "")


def _detail(row: CaseChange) -> str:
    before, after = row["before"], row["after"]
    if not (before and after):
        [case] = filter(None, (before, after))
        return f"{case['split']}: {'held out' if case['redacted_held_out'] else _excerpt(_text(case['input']), 0)}"
    changed = [field for field in _FIELDS if canon(before.get(field)) != canon(after.get(field))]
    details = [f"{field}: {_change(before.get(field), after.get(field))}" for field in changed]
    return "; ".join(details + ["content held out"] * before["redacted_held_out"])


def _change(before: Any, after: Any) -> str:
    """Both values around the first place where they differ."""
    texts = _text(before), _text(after)
    same = next((at for at, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts)))
    return " -> ".join(_excerpt(text, max(0, same - _EXCERPT // 2)) for text in texts)


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _excerpt(text: str, start: int) -> str:
    return "…" * (start > 0) + text[start : start + _EXCERPT] + "…" * (len(text) > start + _EXCERPT)
