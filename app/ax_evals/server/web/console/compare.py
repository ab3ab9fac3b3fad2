"""Runs compared: two with a verdict for every metric and the cases that changed, or several side by side."""

from starlette.responses import Response

from ax_evals.errors import InvalidArgument, NotFound
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.charts import Scale
from ax_evals.server.web.console.links import link
from ax_evals.server.web.console.metrics import Metric, metrics_of
from ax_evals.server.web.console.pages import redirect
from ax_evals.server.web.console.place import Place, placed

_CASES_A_PAGE = 20
_MOST_SIDE_BY_SIDE = 12
_FILTERS = ("grader", "split", "tag")


def _filters(place: Place, *more: str) -> Payload:
    return {name: place.query.get(name) or None for name in (*_FILTERS, *more)}


@placed
async def show_comparison(place: Place) -> Response:
    query = place.query
    if picked := list(dict.fromkeys(query.getlist("pick"))):
        return await _compare_picked(place, picked)
    recent = (await place.call("eval_runs", page_size=50, fields=["status"]))["rows"]

    def choose(problem: str | None = None, status: int = 200) -> Response:
        return place.render("evals/compare_choose.html", status, recent=recent, problem=problem)

    if not (query.get("base") and query.get("run")):
        return choose()
    runs = {"base_run_id": query["base"], "run_id": query["run"]}
    try:
        found = await place.page("eval_compare", _CASES_A_PAGE, **runs, **_filters(place, "change"))
    except NotFound as error:
        return choose("This eval does not have both of those runs. Check their names.", error.status)
    except InvalidArgument as error:
        if not (error.message.startswith("grader") and query.get("grader")):
            raise
        return choose(f"Neither of those runs has scores of {query['grader']}. Compare again without it.", error.status)

    comparison = found["comparison"]
    metric = Metric.measured(comparison)
    drawn = (comparison, *comparison["splits"].values(), *comparison["tags"])
    return place.render(
        "evals/compare.html",
        found=found,
        recent=recent,
        metric=metric,
        metrics={name: Metric.measured(figures) for name, figures in comparison["metrics"].items()},
        listed=_listed_counts(found),
        scale=Scale.covering([0, *(row[end] for row in drawn for end in ("ci_low", "delta", "ci_high"))]),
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
    """One run is compared with its previous one, and of two the base is the one that finished first."""
    if len(picked) > _MOST_SIDE_BY_SIDE:
        raise InvalidArgument(f"At most {_MOST_SIDE_BY_SIDE} runs fit side by side, and {len(picked)} were picked.")
    runs = [await place.record("eval_run_get", run_id=run_id) for run_id in picked]
    if len(runs) > 2:
        run_ids = ",".join(run["id"] for run in runs)
        return redirect(link(f"{place.eval_path}/side-by-side", runs=run_ids, **_filters(place)))
    *earlier, run = sorted(runs, key=lambda run: (not run["finished_at"], run["finished_at"] or run["started_at"]))
    # Finding a previous run may read the whole history, so other pages link here rather than look it up for each row.
    previous = {"run_id": run["id"], "earlier": True, "metadata": place.query.get("meta")}
    base = earlier[0] if earlier else await place.record("eval_run_latest", **previous)
    chosen_runs = {"base": base["id"], "run": run["id"]} if base else {"run": run["name"]}
    return redirect(link(f"{place.eval_path}/compare", **chosen_runs, **_filters(place)))


@placed
async def show_side_by_side(place: Place) -> Response:
    if not place.query.get("runs"):
        return redirect(f"{place.eval_path}/compare")
    asked = {"run_ids": place.query["runs"].split(","), "differing": bool(place.query.get("differing"))}
    found = await place.page("eval_side_by_side", _CASES_A_PAGE, **asked, **_filters(place))
    runs = [await place.record("eval_run_get", run_id=run["id"], full=True) for run in found["runs"]]
    return place.render(
        "evals/side_by_side.html",
        found=found,
        runs=runs,
        metric=Metric.measured(found),
        metrics=metrics_of(*(run["summary"] for run in runs)),
    )
