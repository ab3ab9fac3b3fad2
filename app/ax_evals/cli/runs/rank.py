"""`ax runs rank`."""

from ax_evals.cli.options import AmongRuns, Repeated, Split
from ax_evals.cli.output import plural, print_json, print_table, say
from ax_evals.cli.reports import DEFAULT_ROWS, RowLimit, fetch_report, unlisted
from ax_evals.cli.runs.comparison_output import assumed_direction, figure
from ax_evals.cli.runs.lookup import find_run, key_values
from ax_evals.records.analysis import LeaderboardPage, Standing


def rank(
    *run: str,
    meta: Repeated = (),
    split: Split | None = None,
    tag: str | None = None,
    grader: str | None = None,
    limit: RowLimit = DEFAULT_ROWS,
    where: AmongRuns,
) -> None:
    """Rank completed runs on the same cases, best first, and say which cannot be told from the best.

    Args:
        run: The runs to rank, by name or id, or as latest or latest:KEY=VALUE. Default: all.
        meta: KEY=VALUE that the metadata must hold. May be repeated.
        split: Rank on this split alone.
        tag: Rank on the cases with this tag alone. Hidden test cases are left out.
        grader: Rank by this grader, latency_ms or cost_usd. Default: the pass rate.
    """
    with where.connect() as client:
        named = [find_run(client, where, each)["id"] for each in run]
        runs = {"dataset_id": where.dataset, "run_ids": named or None, "metadata": key_values(meta, "--meta") or None}
        board = fetch_report(
            client,
            "eval_leaderboard",
            LeaderboardPage,
            limit,
            **where.address,
            **runs,
            split=split,
            tag=tag,
            grader=grader,
        )
    if where.json:
        print_json(board)
        return
    if board["rows"]:
        headers = ("RANK", "RUN", board["metric"].upper(), "95% INTERVAL", "CASES", "STANDING", "COST", "P50 MS")
        print_table(headers, (_row(standing, board["metric"]) for standing in board["rows"]))
    for note in _notes(board):
        say(note)


def _row(standing: Standing, metric: str) -> list[str]:
    low, high, cost, latency = standing["ci_low"], standing["ci_high"], standing["cost_usd"], standing["latency_p50_ms"]
    return [
        str(standing["rank"]),
        standing["run_name"],
        figure(metric, standing["mean"]),
        "-" if low is None else f"{figure(metric, low)} to {figure(metric, high)}",
        f"{standing['n']:,}",
        "best" if standing["rank"] == 1 else "tied" if standing["tied_with_best"] else "worse",
        "-" if cost is None else f"${cost:.4g}",
        "-" if latency is None else format(latency, ".2g" if latency < 10 else ",.0f"),
    ]


def _notes(board: LeaderboardPage) -> list[str]:
    if board["rows"]:
        notes = unlisted(board["rows"], board["ranked"])
    elif board["left_out"]:
        notes = [f"No completed run has a {board['metric']} on these cases. Check --grader, --split and --tag."]
    else:
        notes = ["No completed run matches. See `ax runs list`."]
    if board["rows"] and board["direction"] == "assumed":
        notes.append(assumed_direction([board["metric"]]))
    if board["rows"] and (left_out := board["left_out"]):
        names = ", ".join(board["left_out_runs"]) + (", ..." if left_out > len(board["left_out_runs"]) else "")
        notes.append(f"Left out {plural(left_out, 'run')} that did not complete the same cases: {names}.")
    if board["held_out"]:
        notes.append(f"Left out {plural(board['held_out'], 'hidden test case')}.")
    return notes
