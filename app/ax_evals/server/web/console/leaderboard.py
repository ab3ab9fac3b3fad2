"""Runs ranked on the same cases, with their scores against what they cost."""

from typing import Any

from starlette.responses import Response

from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.charts import Scale, TradeOffChart
from ax_evals.server.web.console.metrics import Metric, metrics_of
from ax_evals.server.web.console.place import Place, placed

# Unless all are asked for, only this many of the latest runs are ranked, so a long history costs nothing.
_ROWS = 200
_SORTS = {"rank": "rank", "name": "run_name", "cost": "cost_per_case_usd", "latency": "latency_p50_ms"}
_PRICES = {"cost": Metric("cost_usd", True), "latency": Metric("latency_ms", True)}


class Leaderboard:
    """A page of eval_leaderboard. `sort` names a column, with a minus sign for the reverse order."""

    def __init__(self, page: Payload, sort: str | None = None) -> None:
        self.page, self.metric = page, Metric.measured(page)
        self.sort = sort if sort and sort.removeprefix("-") in _SORTS else "rank"
        column, rows = _SORTS[self.sort.removeprefix("-")], page["rows"]
        known = [row for row in rows if row[column] is not None]
        known.sort(key=lambda row: _ignoring_case(row[column]), reverse=self.sort.startswith("-"))
        self.rows: list[Payload] = known + [row for row in rows if row[column] is None]
        self.scale = Scale.covering(row[name] for row in rows for name in ("ci_low", "mean", "ci_high"))
        self.tied = sum(row["tied_with_best"] for row in rows)
        # A harness that does not know its prices reports 0 for every run.
        self.prices = {name: price for name, price in _PRICES.items() if any(row[_SORTS[name]] for row in rows)}

    def trade_off(self, price: str) -> TradeOffChart:
        return TradeOffChart(self.page["rows"], _SORTS[price])


def _ignoring_case(value: Any) -> Any:
    return value.casefold() if isinstance(value, str) else value


async def read_leaderboard(place: Place, dataset_id: str, size: int, *, every: bool = False, **filters: Any) -> Payload:
    chosen_runs = {"dataset_id": dataset_id, "metadata": place.query.get("meta")}
    recent = await place.call("eval_runs", status="completed", fields=["status"], page_size=_ROWS, **chosen_runs)
    only_recent = bool(recent["nextPageToken"]) and not every
    run_ids = [run["id"] for run in recent["rows"]] if only_recent else None
    page = await place.call("eval_leaderboard", page_size=size, run_ids=run_ids, **chosen_runs, **filters)
    return page | {"only_recent": _ROWS if only_recent else None}


@placed
async def show_leaderboard(place: Place) -> Response:
    query = place.query
    latest = await place.record("eval_run_latest", dataset_id=query.get("dataset"), metadata=query.get("meta"))
    if not latest:
        return place.render("evals/leaderboard.html", board=None)
    filters = {name: query.get(name) or None for name in ("grader", "split", "tag")} | {"page_token": query.get("page")}
    page = await read_leaderboard(place, latest["dataset_id"], _ROWS, every=bool(query.get("all")), **filters)
    board = Leaderboard(page, query.get("sort"))
    best = [await place.record("eval_run_get", run_id=row["run_id"], full=True) for row in page["rows"][:1]]
    against = query["against"] if query.get("against") in board.prices else next(iter(board.prices), None)
    return place.render(
        "evals/leaderboard.html",
        board=board,
        metrics=metrics_of(*(run["summary"] for run in (*best, latest))),
        summary=(best or [latest])[0]["summary"],
        dataset=await place.record("dataset_get", dataset_id=latest["dataset_id"]),
        against=against,
        chart=board.trade_off(against) if against else None,
    )
