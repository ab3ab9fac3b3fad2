"""A run's summary. PostgreSQL does the sums for each split, and they add up to those of `all`."""

from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256

from ax_evals.hashing import shown
from ax_evals.records.datasets import SPLITS
from ax_evals.records.runs import PASS_RATE, STATUSES, SplitSummary
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.json_values import decode
from ax_evals.server.runs.metrics import BUILT_IN, GRADER_PREFIX
from ax_evals.server.stats.intervals import Values, estimate
from ax_evals.server.stats.pass_rates import AllPassed, pass_hat_k
from ax_evals.server.stats.rounding import rounded, six_digits


@dataclass
class Summary:
    splits: dict[str, SplitSummary]
    # By split and grader, with None for the pass rate. Equal when the same cases were scored.
    cases_hashes: dict[tuple[str, str | None], str]


def as_values(row: Row) -> Values:
    return Values(row["n"], row["total"], row["spread"], row["least"], row["most"])


async def summarize(call: Call, left_out: int = 0) -> Summary:
    """`left_out` cases have results that are hidden while the run goes on, and so are not missing."""
    version_counts = decode(await call.value("run_version_counts") or "{}")
    for row in await call.rows("erased_and_not_run"):
        version_counts[row["split"]] -= row["cases"]
    version_counts["all"] = sum(version_counts.values()) - left_out
    totals = {row["split"]: row for row in await call.rows("summary_totals")}

    values: defaultdict[str, defaultdict[str | None, Values]] = defaultdict(lambda: defaultdict(Values))
    fingerprints: defaultdict[tuple[str, str | None], int] = defaultdict(int)
    for row in sorted(await call.rows("metric_totals", metric=None), key=lambda row: row["metric"]):
        if row["metric"] == PASS_RATE or row["metric"] not in BUILT_IN:
            grader = None if row["metric"] == PASS_RATE else row["metric"].removeprefix(GRADER_PREFIX)
            for split in ("all", row["split"]):
                values[split][grader] += as_values(row)
                fingerprints[split, grader] ^= row["fingerprint"]
    passes: defaultdict[str, AllPassed] = defaultdict(AllPassed)
    for row in await call.rows("summary_passes"):
        for split in ("all", row["split"]):
            passes[split] += AllPassed(row["n"], tuple(row["totals"]))

    splits: dict[str, SplitSummary] = {}
    for split in filter(totals.__contains__, ("all", *SPLITS)):
        total = totals[split]
        p50, p95 = total["latency"] or (None, None)
        splits[split] = {
            "cases": total["cases"],
            "missing": max(0, version_counts.get(split, 0) - total["cases"]),
            "results": {status: total[status] for status in STATUSES if total[status]},
            "pass_rate": rounded(estimate(values[split][None])),
            "pass_hat_k": rounded(pass_hat_k(passes[split])),
            "graders": {name: rounded(estimate(each)) for name, each in values[split].items() if name is not None},
            "latency_ms": {"p50": six_digits(p50), "p95": six_digits(p95)},
            "cost_usd": six_digits(total["cost_usd"]),
        }
    hashes = {series: shown(sha256(str(each).encode()).digest()) for series, each in fingerprints.items()}
    return Summary(splits, hashes)
