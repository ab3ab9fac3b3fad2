"""Two runs compared: the verdict, the difference by split, and the cases that changed."""

from operator import itemgetter

from starlette.responses import Response

from ax_evals.errors import InvalidArgument, NotFound
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.charts import Scale
from ax_evals.server.web.console.links import link
from ax_evals.server.web.console.metrics import Metric, chosen, metrics_named
from ax_evals.server.web.console.pages import redirect
from ax_evals.server.web.console.place import Place, placed

_CASES_A_PAGE = 20


@placed
async def show_comparison(place: Place) -> Response:
    query = place.query
    if picked := query.getlist("pick"):
        return await _compare_picked(place, picked)
    recent = (await place.call("eval_runs", page_size=50))["rows"]
    if not (query.get("base") and query.get("run")):
        return place.render("evals/compare_choose.html", recent=recent, problem=None)
    runs = {"base_run_id": query["base"], "run_id": query["run"]}
    filters = {name: query.get(name) for name in ("grader", "split", "change")}
    try:
        found = await place.page("eval_compare", _CASES_A_PAGE, **runs, **filters)
    except NotFound as error:
        problem = "This eval does not have both of those runs. Check their names."
        return place.render("evals/compare_choose.html", error.status, recent=recent, problem=problem)
    except InvalidArgument as error:
        if not error.message.startswith("grader"):
            raise
        problem = f"Neither of those runs has scores of {query['grader']}. Compare again for their main metric."
        return place.render("evals/compare_choose.html", error.status, recent=recent, problem=problem)

    comparison = found["comparison"]
    metrics = metrics_named(sorted({*found["base_run"]["graders"], *found["run"]["graders"]}))
    metric = chosen(metrics, comparison["metric"])
    # Runs with scores but no verdicts have no pass rate to compare.
    if metric.is_pass_rate and not comparison["n"] and metrics[1:] and not query.get("grader"):
        return redirect(link(place.request.url.path, **{**query, "grader": metrics[1].name}))
    ends = [row[end] for row in (comparison, *comparison["splits"].values()) for end in ("ci_low", "delta", "ci_high")]
    return place.render(
        "evals/compare.html",
        found=found,
        recent=recent,
        metrics=metrics,
        metric=metric,
        listed=_listed_counts(found),
        scale=Scale.covering([0, *ends]),
        before=await _samples(place, found, metric, "base_run"),
        after=await _samples(place, found, metric, "run"),
    )


def _listed_counts(found: Payload) -> dict[str, int]:
    """The totals count hidden cases too, and the list does not."""
    comparison = found["comparison"]
    hidden = comparison["splits"].get("test", {}) if found["held_out"] else {}
    return {change: comparison[change] - hidden.get(change, 0) for change in ("broken", "fixed")}


async def _samples(place: Place, found: Payload, metric: Metric, side: str) -> dict[str, Payload]:
    """Picks the trial that shows the change, such as the lowest-scoring one of the run that did worse."""
    rows = found["rows"]
    payload = await place.call(
        "eval_result_samples",
        run_id=found[side]["id"],
        case_keys=[row["case_key"] for row in rows],
        grader=None if metric.is_pass_rate else metric.name,
        lowest=[row["case_key"] for row in rows if (row["candidate"] < row["base"]) == (side == "run")],
    )
    return {sample["case_key"]: sample for sample in payload["samples"]}


async def _compare_picked(place: Place, picked: list[str]) -> Response:
    """Of two runs, the earlier is the base. One run is compared with the completed run before it, if that is recent."""
    if len(picked) > 2:
        raise InvalidArgument(f"A comparison takes two runs, and {len(picked)} were picked. Go back and pick two.")
    runs = [await place.record("eval_run_get", run_id=run_id) for run_id in picked]
    *earlier, run = sorted(runs, key=itemgetter("started_at"))
    if not earlier:
        completed = await place.call("eval_runs", dataset_id=run["dataset_id"], status="completed", page_size=200)
        earlier = [other for other in completed["rows"] if other["started_at"] < run["started_at"]]
    chosen_runs = {"base": earlier[0]["id"], "run": run["id"]} if earlier else {"run": run["name"]}
    return redirect(link(f"{place.eval_path}/compare", **chosen_runs, grader=place.query.get("grader")))
