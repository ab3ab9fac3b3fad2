"""An eval: how its scores move, its datasets and its runs."""

from starlette.responses import Response

from ax_evals.records.datasets import SPLITS
from ax_evals.records.runs import PASS_RATE
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.charts import TrendChart, ran_together
from ax_evals.server.web.console.leaderboard import Leaderboard, read_leaderboard
from ax_evals.server.web.console.metrics import Metric, chosen, metrics_of
from ax_evals.server.web.console.place import Place, placed

_CHART_SPANS = ("50", "200")
_LEADERS = 10


@placed
async def show_eval(place: Place) -> Response:
    query = place.query
    chosen_runs = {"dataset_id": query.get("dataset"), "metadata": query.get("meta")}
    runs = await place.page("eval_runs", status=query.get("status"), **chosen_runs)
    latest = (await place.call("eval_run_latest", **chosen_runs))["record"]
    metrics = await _recent_metrics(place, latest) if latest else []
    metric = chosen(metrics, query.get("grader"))
    splits = [split for split in SPLITS if any(metric.of(run["summary"], split) for run in runs["rows"])]
    datasets = await place.page("dataset_list", 200, "datasets")
    return place.render(
        "evals/eval.html",
        metrics=metrics,
        metric=metric,
        latest=latest,
        **await _picture(place, metric, latest),
        spans=_CHART_SPANS,
        runs=runs,
        splits=splits if len(splits) > 1 else [],
        datasets=datasets,
        dataset_names={dataset["id"]: dataset["name"] for dataset in datasets["rows"]},
    )


def _like(place: Place, latest: Payload) -> Payload:
    """One dataset only, since scores on different datasets cannot be compared."""
    return {"dataset_id": latest["dataset_id"], "metadata": place.query.get("meta")}


async def _recent_metrics(place: Place, latest: Payload) -> list[Metric]:
    """Also those of earlier runs, since a run in which everything errored has no scores."""
    points = await place.call("eval_trend", page_size=200, **_like(place, latest))
    graders = [point["grader"] for point in points["rows"] if point["grader"] != PASS_RATE]
    return metrics_of(latest["summary"], graders=graders)


async def _picture(place: Place, metric: Metric, latest: Payload | None) -> Payload:
    """A line through time, or a ranking of runs that were made together and so have no order."""
    if not latest:
        return {"chart": None, "board": None}
    asked = {"grader": metric.name, **_like(place, latest)}
    span = place.query.get("last") or _CHART_SPANS[0]
    runs = (await place.call("eval_trend", page_size=span, **asked))["rows"]
    if ran_together(runs):
        leaders = await read_leaderboard(place, latest["dataset_id"], _LEADERS, grader=metric.name)
        return {"chart": None, "board": Leaderboard(leaders)}
    by_split: Payload = {
        split: (await place.call("eval_trend", split=split, page_size=span, **asked))["rows"] for split in SPLITS
    }
    return {"chart": TrendChart(runs, by_split) if runs else None, "board": None}
