"""A run's summary. PostgreSQL does the sums, for each split and for all of them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from hashlib import sha256
from operator import xor
from typing import Any

from ax_evals.hashing import shown
from ax_evals.records.datasets import SPLITS
from ax_evals.records.runs import STATUSES, SplitSummary
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.json_values import decode
from ax_evals.server.stats.intervals import estimate, load_distributions
from ax_evals.server.stats.pass_rates import Tally, pass_hat_k, pass_rate


@dataclass
class Summary:
    splits: dict[str, SplitSummary]
    # By split and grader, with None for the pass rate. Equal when the same cases were scored.
    cases_hashes: dict[tuple[str, str | None], str]


async def summarize(call: Call, left_out: int = 0) -> Summary:
    """`left_out` cases have results that are hidden while the run goes on, and so are not missing."""
    version_counts = decode(await call.value("run_version_counts") or "{}")
    version_counts["all"] = sum(version_counts.values()) - left_out
    totals = {row["split"]: row for row in await call.rows("summary_totals")}
    tallies, graders = _by_split(await call.rows("summary_tallies")), _by_split(await call.rows("summary_graders"))
    tallies["all"] = [row for split in SPLITS for row in tallies[split]]

    fractional_passes = any(0 < row["passed"] < row["trials"] for row in tallies["all"])
    if fractional_passes or not all(row["binary"] for row in graders["all"]):
        await load_distributions()

    summary = Summary({}, {})
    for split in filter(totals.__contains__, ("all", *SPLITS)):
        total, cases = totals[split], sum(row["cases"] for row in tallies[split])
        judged_rows = [row for row in tallies[split] if row["trials"]]
        judged = [Tally(row["passed"], row["trials"], row["cases"]) for row in judged_rows]
        p50, p95 = total["latency"] or (None, None)
        summary.splits[split] = {
            "cases": cases,
            "missing": max(0, version_counts.get(split, 0) - cases),
            "results": {status: total[status] for status in STATUSES if total[status]},
            "pass_rate": pass_rate(judged),
            "pass_hat_k": pass_hat_k(judged),
            "graders": {
                row["grader"]: estimate(row["n"], row["mean"], row["deviation"], binary=row["binary"], rate=row["rate"])
                for row in graders[split]
            },
            "latency_ms": {"p50": p50, "p95": p95},
            "cost_usd": total["cost_usd"],
        }
        test_cases = sum(row["cases"] for row in tallies[split] if row["split"] == "test")
        judged_tests = sum(row["cases"] for row in judged_rows if row["split"] == "test")
        judged_open = reduce(xor, (row["open_fingerprint"] for row in judged_rows), 0)
        series = [(None, judged_open, judged_tests)]
        series += [(row["grader"], row["open_fingerprint"], row["test_cases"]) for row in graders[split]]
        for grader, open_cases, scored_tests in series:
            # Test cases count as those that were run, and how many of them lack this score: never which.
            tests = total["test_fingerprint"] ^ (test_cases - scored_tests) if scored_tests else 0
            summary.cases_hashes[split, grader] = _cases_hash(open_cases ^ tests)
    return summary


def _by_split(rows: list[Row]) -> defaultdict[str, list[dict[str, Any]]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["split"]].append(row)
    return grouped


def _cases_hash(fingerprint: int) -> str:
    return shown(sha256(str(fingerprint).encode()).digest())
