"""A run, its failure groups, and one of its results."""

from starlette.responses import Response

from ax_evals.records.datasets import SPLITS
from ax_evals.records.runs import STATUSES
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.charts import Scale
from ax_evals.server.web.console.conversation import turns
from ax_evals.server.web.console.metrics import Metric, metrics_of
from ax_evals.server.web.console.place import Place, placed
from ax_evals.server.web.console.review import agreement_in_brief, label_form

# Grouping reads every result, so a larger run shows its groups only on their own page.
_MOST_RESULTS_GROUPED_INLINE = 10_000
_GROUPS_INLINE = 5
_LISTED_FIELDS = ["split", "status", "scores", "tags", "input", "output", "error"]


async def _run(place: Place) -> Payload:
    run = await place.record("eval_run_get", run_id=place.request.path_params["run_id"], full=True)
    return run | {"dataset": await place.record("dataset_get", dataset_id=run["dataset_id"])}


async def _hidden_cases(place: Place, run: Payload) -> int:
    """A filtered list says how many cases it leaves out."""
    listed = await place.call("eval_results", run_id=run["id"], status="error", fields=["status"], page_size=1)
    hidden: int = listed["held_out"]
    return hidden


def _listed_counts(summary: Payload, split: str | None, hidden: int) -> dict[str, int]:
    """How many results each status filter lists, which is never a hidden one."""
    splits = [name for name in SPLITS if name in summary and split in (None, name) and not (hidden and name == "test")]
    counts = {status: sum(summary[name]["results"].get(status, 0) for name in splits) for status in STATUSES}
    return {status: count for status, count in counts.items() if count}


def _weakest_tags(failures: Payload, most: int | None = None) -> Payload:
    rows = failures["weakest_tags"][:most]
    scale = Scale.covering(row[name] for row in rows for name in ("ci_low", "mean", "ci_high"))
    return {"rows": rows, "scale": scale, "metric": Metric.measured(failures), "direction": failures}


@placed
async def show_run(place: Place) -> Response:
    run, query = await _run(place), place.query
    part = {"run_id": run["id"], "split": query.get("split"), "tag": query.get("tag") or None}
    outcome = {"failing": True} if query.get("status") == "failing" else {"status": query.get("status")}
    results = await place.page("eval_results", grader=query.get("grader"), fields=_LISTED_FIELDS, **part, **outcome)
    hidden = await _hidden_cases(place, run)
    counts = _listed_counts(run["summary"], part["split"], hidden)
    failures = None
    if 0 < sum(counts.values()) <= _MOST_RESULTS_GROUPED_INLINE:
        failures = await place.call("eval_failures", page_size=_GROUPS_INLINE, **part)
    return place.render(
        "evals/run.html",
        run=run,
        metrics=metrics_of(run["summary"]),
        results=results,
        agreement=await agreement_in_brief(place, run),
        hidden=hidden,
        counts=counts,
        failures=failures,
        tags=failures and _weakest_tags(failures, _GROUPS_INLINE),
    )


@placed
async def show_failures(place: Place) -> Response:
    run = await _run(place)
    filters = {name: place.query.get(name) or None for name in ("split", "tag", "grader")}
    failures = await place.page("eval_failures", run_id=run["id"], **filters)
    shown: Payload = {"failures": failures, "tags": _weakest_tags(failures), "metrics": metrics_of(run["summary"])}
    return place.render("evals/failures.html", run=run, **shown)


def _telling_trial(trials: list[Payload], grader: str | None, status: str | None) -> int | None:
    """A link to a case comes from a group of failures, so it opens on a trial that failed in that way."""
    failed = [trial for trial in trials if trial.get("status") in ("failed", "error")]
    alike = [trial for trial in failed if grader in trial["failed_graders"] or trial["status"] == status]
    return next((trial["trial"] for trial in alike or failed), None)


@placed
async def show_result(place: Place) -> Response:
    run, query = await _run(place), place.query
    case = {"run_id": run["id"], "case_key": query.get("key")}
    trials = (await place.call("eval_result_trials", page_size=200, **case))["rows"]
    trial = query.get("trial") or _telling_trial(trials, query.get("grader"), query.get("status"))
    asked = {"dataset_id": run["dataset_id"], "trial": trial, **case}
    result, detail = await place.record("eval_result_get", **asked), None
    if not result["redacted_held_out"]:
        tokens = {f"{name}_page_token": query.get(name) for name in ("assertions", "events")}
        detail = await place.call("eval_result_detail", page_size=200, **asked, **tokens)
        detail["turns"] = turns(detail["events"])
        detail["form"] = await label_form(place, run)
    return place.render("evals/result.html", run=run, result=result, trials=trials, detail=detail)
