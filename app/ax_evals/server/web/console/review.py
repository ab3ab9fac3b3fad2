"""Labelling a run's results one at a time, and how far its grader agrees with the labels."""

from typing import Any

from starlette.responses import Response

from ax_evals.errors import AxError, InvalidArgument, PermissionDenied
from ax_evals.server.core.operation import Payload
from ax_evals.server.review.labels import LONGEST_CATEGORY, LONGEST_COMMENT
from ax_evals.server.stats.correction import FEWEST_SAMPLED
from ax_evals.server.web.console.conversation import turns
from ax_evals.server.web.console.forms.reading import field
from ax_evals.server.web.console.links import link
from ax_evals.server.web.console.metrics import metrics_of
from ax_evals.server.web.console.pages import redirect
from ax_evals.server.web.console.place import Place, placed

_VERDICTS = {"pass": {"passed": True}, "fail": {"passed": False}, "undo": {"withdrawn": True}}
_DISAGREEMENTS_INLINE = 5
_GOAL_STEP = 100


async def _run(place: Place) -> Payload:
    return await place.record("eval_run_get", run_id=place.request.path_params["run_id"], full=True)


async def _detail(place: Place, run: Payload, key: str, trial: object, **paging: Any) -> Payload:
    result = {"run_id": run["id"], "dataset_id": run["dataset_id"], "case_key": key, "trial": trial or None}
    return await place.call("eval_result_detail", **result, **paging)


async def label_form(place: Place, run: Payload) -> Payload:
    """What the form for a label needs, besides its result."""
    used = await place.call("eval_label_categories", dataset_id=run["dataset_id"])
    return {**used, "longest_category": LONGEST_CATEGORY, "longest_comment": LONGEST_COMMENT}


async def agreement_in_brief(place: Place, run: Payload) -> Payload:
    return await place.call("eval_agreement", run_id=run["id"], page_size=_DISAGREEMENTS_INLINE)


@placed
async def show_agreement(place: Place) -> Response:
    run = await _run(place)
    found = await place.page("eval_agreement", run_id=run["id"], grader=place.query.get("grader") or None)
    return place.render("review/agreement.html", run=run, found=found, metrics=metrics_of(run["summary"]))


@placed
async def review(place: Place) -> Response:
    run = await _run(place)
    if place.request.method == "POST":
        return await _record(place, run)
    try:
        queue = await place.call("eval_review_next", run_id=run["id"])
    except PermissionDenied as error:
        return place.render("review/review.html", run=run, refusal=error.message, shown=None, previous=None)
    claim = queue["record"]
    return place.render(
        "review/review.html",
        run=run,
        refusal=None,
        queue=queue,
        shown=claim and await _without_grading(place, run, claim["case_key"], claim["trial"]),
        progress=claim and _progress(run, claim["place"], queue["held_out"]),
        previous=await _just_labelled(place, run),
    )


async def _record(place: Place, run: Payload) -> Response:
    key, trial, verdict = (field(place.request, name) for name in ("result", "trial", "verdict"))
    words = {name: field(place.request, name).replace("\r\n", "\n").strip() for name in ("category", "comment")}
    try:
        if verdict not in _VERDICTS:
            raise InvalidArgument("Choose Pass or Fail.")
        label = {"case_key": key, "trial": trial or None, **_VERDICTS[verdict], **words}
        await place.call("eval_labels_record", run_id=run["id"], labels=[label])
    except InvalidArgument as error:
        return await _refused(place, run, error)
    if field(place.request, "from_result"):
        return redirect(link(f"{place.run_path(run['id'])}/result", key=key, trial=trial) + "#labels")
    done = {"undone": 1} if verdict == "undo" else {"labelled": key, "trial": trial or None}
    return redirect(link(f"{place.run_path(run['id'])}/review", **done))


async def _refused(place: Place, run: Payload, error: AxError) -> Response:
    shown = await _without_grading(place, run, field(place.request, "result"), field(place.request, "trial"))
    problem = " ".join(f"The {path[-1]}: {problem}." for path, problem in error.fields) or error.message
    return place.render("review/review.html", error.status, run=run, shown=shown, previous=None, problem=problem)


async def _without_grading(place: Place, run: Payload, key: str, trial: object) -> Payload:
    """All that the template is given of a result that awaits its label, so that it cannot show a verdict."""
    detail = await _detail(place, run, key, trial, page_size=200, events_page_token=place.query.get("events"))
    result, labels = detail["result"], detail["labels"]
    # Beside an answer, an error may be a grader's, or the reason why a test failed.
    crashed = result["status"] == "error" and result.get("output") in (None, "", [], {})
    events = [event for event in detail["events"] if event["type"] != "grader"]
    # After an undo, the words are there to be corrected.
    undone = labels[1] if len(labels) > 1 and all(_is_own(place, label) for label in labels[:2]) else {}
    return {
        **{name: result.get(name) for name in ("case_key", "trial", "split", "input", "expected", "output")},
        "error": result.get("error") if crashed else None,
        "turns": [turn for turn in turns(events) if turn.grader is None],
        "more_events": detail["eventsNextPageToken"],
        "words": {name: undone.get(name) for name in ("category", "comment")},
        "form": await label_form(place, run),
    }


async def _just_labelled(place: Place, run: Payload) -> Payload | None:
    """Only while its label stands, since Back can lead here after an undo."""
    if not (key := place.query.get("labelled")):
        return None
    detail = await _detail(place, run, key, place.query.get("trial"), page_size=20)
    label = next(iter(detail["labels"]), None)
    return detail | {"label": label} if label and label["passed"] is not None and _is_own(place, label) else None


def _is_own(place: Place, label: Payload) -> bool:
    user = place.request.state["identity"]["user"]
    return bool(label["author"] == (user["email"] or user["name"]))


def _progress(run: Payload, place_in_queue: int, hidden: int) -> Payload:
    """Nobody labels a large run whole, so the bar leads to the next round number."""
    # A running run's summary has left the hidden cases out already.
    cases = max(place_in_queue, run["summary"]["all"]["cases"] - hidden + run.get("held_out", 0))
    done = place_in_queue - 1
    goal = FEWEST_SAMPLED if done < FEWEST_SAMPLED else (done // _GOAL_STEP + 1) * _GOAL_STEP
    return {
        "place": place_in_queue,
        "cases": cases,
        "goal": min(goal, cases),
        "is_first_goal": goal == FEWEST_SAMPLED <= cases,
    }
