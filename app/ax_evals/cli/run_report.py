"""What `ax run` prints at its end. Of the test split it gives only totals, even to a user who has revealed."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ax_evals.cli.output import plural, print_table, say, warn
from ax_evals.client import DatasetVersion
from ax_evals.errors import AxError
from ax_evals.records.analysis import ComparePage, SplitComparison
from ax_evals.records.runs import PASS_RATE, Run, SplitSummary, Statistic
from ax_evals.runner.plan import VISIBLE_SPLITS

_FAILURES_SHOWN = 5
_CHARACTERS_SHOWN = 60


def print_report(version: DatasetVersion, run: Run) -> None:
    splits = {split: entry for split, entry in (run["summary"] or {}).items() if entry["cases"]}
    if len(splits) == 2:
        del splits["all"]  # It would only repeat the one split.
    say(f"{run['name']} completed, on version {run['version']}.")
    say()
    print_table(("SPLIT", "RESULTS", "COST", "LATENCY P50", "P95"), map(_totals, splits.items()))
    say()
    print_table(("SPLIT", "METRIC", "CASES", "MEAN", "95% INTERVAL"), _scores(splits))
    try:
        if failures := list(islice(_visible_failures(version, run), _FAILURES_SHOWN)):
            say()
            print_table(("FIRST FAILURES", "INPUT", "EXPECTED", "OUTPUT", "WHY"), failures)
        say()
        _print_verdict(version, run)
        say(_console_link(version, run))
    except AxError as error:  # The run is complete, whatever happens to its report.
        warn(f"The rest of the report could not be fetched. {error.message}")


def last_comparable_run(version: DatasetVersion, run: Run) -> Run | None:
    """The previous run with the same graders. Failing that, one with no fingerprints, such as an imported one."""
    graders = {"grader_fingerprints": run["metadata"]["grader_fingerprints"]}
    for metadata in (graders, None):
        arguments = {**version.dataset.eval_address, "run_id": run["id"], "earlier": True, "metadata": metadata}
        base: Run | None = version.client.call("eval_run_latest", **arguments)["record"]
        if base and (metadata or "grader_fingerprints" not in base["metadata"]):
            return base
    return None


def _totals(item: tuple[str, SplitSummary]) -> list[str]:
    split, entry = item
    results = ", ".join(f"{count:,} {status}" for status, count in entry["results"].items() if count)
    cost = "" if entry["cost_usd"] is None else f"${entry['cost_usd']:,.4f}"
    return [split, results, cost, _duration(entry["latency_ms"]["p50"]), _duration(entry["latency_ms"]["p95"])]


def _duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    return f"{milliseconds / 1000:,.1f} s" if milliseconds >= 999.5 else f"{milliseconds:.3g} ms"


def _scores(splits: dict[str, SplitSummary]) -> Iterator[list[str]]:
    for split, entry in splits.items():
        metrics: list[tuple[str, Statistic, str]] = [("pass rate", entry["pass_rate"], ".1%")]
        metrics += ((name, score, ".4g") for name, score in entry["graders"].items())
        for name, score, form in metrics:
            if score["n"]:
                interval = "" if score["ci_low"] is None else f"{score['ci_low']:{form}} to {score['ci_high']:{form}}"
                yield [split, name, f"{score['n']:,}", f"{score['mean']:{form}}", interval]


def _visible_failures(version: DatasetVersion, run: Run) -> Iterator[list[str]]:
    address = {**version.dataset.eval_address, "dataset_id": run["dataset_id"], "run_id": run["id"]}
    summary, shown = run["summary"] or {}, set()
    for status in ("error", "failed"):
        for split in VISIBLE_SPLITS:
            if split in summary and summary[split]["results"].get(status):
                filters = {"split": split, "status": status, "fields": ["case_key", "trial"], "page_size": 50}
                for row in version.client.call("eval_results", **address, **filters)["rows"]:
                    if (key := row["case_key"]) not in shown:
                        shown.add(key)
                        yield _failure(
                            version.client.call("eval_result_detail", **address, case_key=key, trial=row["trial"])
                        )


def _failure(detail: dict[str, Any]) -> list[str]:
    result = detail["result"]
    failed = (each for each in detail["assertions"] if each["passed"] is False)
    why = result["error"] or "; ".join(": ".join(filter(None, (each["grader"], each["message"]))) for each in failed)
    values = (_short(result[name], _CHARACTERS_SHOWN) for name in ("input", "expected", "output"))
    return [result["case_key"], *values, _short(why, 3 * _CHARACTERS_SHOWN)]


def _short(value: Any, most: int) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"


def _print_verdict(version: DatasetVersion, run: Run) -> None:
    if (base := last_comparable_run(version, run)) is None:
        say("There is no verdict: no earlier run scored these cases with these graders.")
        return
    whole = (run["summary"] or {})["all"]
    has_verdicts = whole["results"].get("passed") or whole["results"].get("failed")
    runs = {"base_run_id": base["id"], "run_id": run["id"]}
    grader = None if has_verdicts else next(iter(whole["graders"]), None)
    address = version.dataset.eval_address
    comparison = version.client.call("eval_compare", ComparePage, **address, **runs, grader=grader, page_size=1)[
        "comparison"
    ]
    say(f"Against {base['name']}: {_verdict(comparison)}")
    # The comparison also lists the splits that only the base scored.
    scored = {split for split, entry in (run["summary"] or {}).items() if entry["cases"]}
    if "test" in scored and scored.intersection(VISIBLE_SPLITS):
        say(f"On the test split alone: {_verdict(comparison['splits']['test'])}")


def _verdict(found: SplitComparison) -> str:
    if found["delta"] is None:
        return f"{found['verdict']}, with no case to pair."
    name, form = ("Pass rate", "+.1%") if found["metric"] == PASS_RATE else (found["metric"], "+.4g")
    interval = "" if found["ci_low"] is None else f" ({found['ci_low']:{form}} to {found['ci_high']:{form}})"
    changed = f"{plural(found['fixed'], 'case')} fixed and {found['broken']:,} broken"
    return f"{found['verdict']}. {name} {found['delta']:{form}}{interval}, {changed}."


def _console_link(version: DatasetVersion, run: Run) -> str:
    agent_id = version.client.record("eval_get", **version.dataset.eval_address)["agent_id"]
    return f"{version.client.url}/console/agents/{agent_id}/evals/{run['eval_id']}/runs/{run['id']}"
