"""The points that a completed run adds to its eval's trend."""

from ax_evals.records.runs import PASS_RATE, Statistic
from ax_evals.server.core.call import Call
from ax_evals.server.runs.summary import Summary


async def record_trend(call: Call, summary: Summary) -> None:
    points = []
    for split, entry in summary.splits.items():
        series: list[tuple[str | None, Statistic]] = [*entry["graders"].items()]
        if entry["pass_rate"]["n"] and PASS_RATE not in entry["graders"]:
            series.append((None, entry["pass_rate"]))
        points += [
            {
                **statistic,
                "split": split,
                "rank": -index,
                "grader": grader or PASS_RATE,
                "is_pass_rate": grader is None,
                # The pass rate is listed only on request, unless the run has no grader to show instead.
                "listed": bool(grader) or len(series) == 1,
                "cases_hash": summary.cases_hashes[split, grader],
            }
            for index, (grader, statistic) in enumerate(series)
        ]
    await call.execute("trend_record", points=points)
