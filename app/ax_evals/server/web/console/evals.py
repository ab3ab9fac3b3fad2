"""An eval: how its scores move, its datasets and its runs."""

from starlette.responses import Response

from ax_evals.records.datasets import SPLITS
from ax_evals.records.runs import PASS_RATE
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.charts import TrendChart
from ax_evals.server.web.console.metrics import Metric, chosen, metrics_of
from ax_evals.server.web.console.place import Place, placed

_CHART_SPANS = ("50", "200")


@placed
async def show_eval(place: Place) -> Response:
    query = place.query
    dataset_id, latest = query.get("dataset"), place.eval["latest_run"]
    if dataset_id:
        completed = await place.call("eval_runs", dataset_id=dataset_id, status="completed", page_size=1)
        latest = next(iter(completed["rows"]), None)
    runs = await place.page("eval_runs", dataset_id=dataset_id, status=query.get("status"), metadata=query.get("meta"))
    metrics = await _recent_metrics(place, latest) if latest else []
    metric = chosen(metrics, query.get("grader"))
    datasets = await place.page("dataset_list", 200, "datasets")
    return place.render(
        "evals/eval.html",
        metrics=metrics,
        metric=metric,
        latest=latest,
        chart=latest and await _trend(place, metric, latest["dataset_id"]),
        spans=_CHART_SPANS,
        runs=runs,
        splits=[split for split in SPLITS if any(metric.of(run["summary"], split) for run in runs["rows"])],
        datasets=datasets,
        dataset_names={dataset["id"]: dataset["name"] for dataset in datasets["rows"]},
    )


async def _recent_metrics(place: Place, latest: Payload) -> list[Metric]:
    """Also those of earlier runs, since a run in which everything errored has no scores."""
    points = await place.call("eval_trend", dataset_id=latest["dataset_id"], page_size=200)
    graders = [point["grader"] for point in points["rows"] if point["grader"] != PASS_RATE]
    return metrics_of(latest["summary"], graders=graders)


async def _trend(place: Place, metric: Metric, dataset_id: str) -> TrendChart | None:
    """Covers one dataset only, since scores on different datasets cannot be compared."""
    asked = {"grader": metric.name, "dataset_id": dataset_id, "page_size": place.query.get("last") or _CHART_SPANS[0]}
    runs = (await place.call("eval_trend", **asked))["rows"]
    if not runs:
        return None
    return TrendChart(runs, {split: (await place.call("eval_trend", split=split, **asked))["rows"] for split in SPLITS})
