"""A dataset's draft: finding, adding and editing its cases."""

from contextlib import suppress
from typing import Any

from starlette.responses import Response

from ax_evals.errors import Aborted, AlreadyExists, AxError, FailedPrecondition, NotFound
from ax_evals.server.core.operation import Payload
from ax_evals.server.heldout.redaction import MARKER
from ax_evals.server.web.console import case_form
from ax_evals.server.web.console.calls import call, require_role_for
from ax_evals.server.web.console.links import link
from ax_evals.server.web.console.merging import CONFLICT, RACE
from ax_evals.server.web.console.pages import redirect
from ax_evals.server.web.console.place import Place, placed

_KEYS_TRIED = 20
_HIDDEN_CONFLICT = (
    "Someone else changed this case while you were editing, and it is held out, so nothing was saved. "
    "What you typed is kept below, but saving it would replace all of the hidden content."
)


@placed
async def show_cases(place: Place) -> Response:
    query = place.query
    cases = await place.page(
        "dataset_cases",
        query=query.get("q", "").strip(),
        split=query.get("split"),
        tag=query.get("tag"),
        include_inactive="inactive" in query,
        fields=["split", "tags", "active", "input", "expected"],
    )
    return place.render("datasets/cases.html", cases=cases)


@placed
async def add_case(place: Place) -> Response:
    if place.request.method != "POST":
        start, result = await _start_from_result(place) if place.query.get("from_run") else ({}, None)
        form, key = case_form.form_of(start), start.get("case_key", "")
        return place.render("datasets/case_new.html", key=key, form=form, result=result, problem=None)
    fields = place.request.state["form"]
    key, typed = str(fields.get("case_key", "")).strip(), case_form.submitted(fields)
    try:
        values = case_form.new_values(typed, place.request.state["settings"])
        await place.call("dataset_case_create", values={"case_key": key, **values})
    except AxError as error:
        problem = "The dataset already has a case with that key." if isinstance(error, AlreadyExists) else error.message
        return place.render("datasets/case_new.html", error.status, key=key, form=typed, problem=problem)
    return _saved(place, key)


async def _start_from_result(place: Place) -> tuple[Payload, Payload]:
    """A result, and a copy of its case under a free key. A copy of a test case starts in test, so it leaks nothing."""
    in_eval = {"agent_id": place.agent["id"], "eval_id": place.eval["id"]}
    run = (await call(place.request, "eval_run_get", run_id=place.query["from_run"], **in_eval))["record"]
    key = place.query.get("key", "")
    result = await place.record("eval_result_get", run_id=run["id"], case_key=key, trial=place.query.get("trial"))
    if result[MARKER]:
        raise FailedPrecondition("This result is held out, so no case can be made from it.")
    if result.get("erased"):
        raise FailedPrecondition("This result has been erased, so no case can be made from it.")
    start = {"split": result["split"]}
    with suppress(FailedPrecondition):  # A version without a snapshot has no case to copy.
        start |= await place.record("dataset_version_case_get", version=run["version"], case_key=key)
    for free_key in (key, *(f"{key[:500]}-{number}" for number in range(2, _KEYS_TRIED))):
        if not await _cases_of_key(place, free_key):
            break
    return start | {"case_key": free_key}, result


@placed
async def edit_case(place: Place) -> Response:
    case = await _case(place)
    if place.request.method != "POST":
        return await _case_page(place, case, case_form.form_of(case))
    require_role_for(place.request, "dataset_case_update")
    fields, settings = place.request.state["form"], place.request.state["settings"]
    form = case_form.submitted(fields)
    clashing, confirmed = case_form.conflicts(form, case), form.control("discard_hidden") in fields
    try:
        form = case_form.rebased(form, case, settings)
        if clashing:
            problem = _HIDDEN_CONFLICT if case[MARKER] else CONFLICT.format("case", " and ".join(clashing))
            return await _case_page(place, case, form, Aborted.status, problem=problem)
        if values := case_form.changed_values(form, settings, held_out=case[MARKER], confirmed=confirmed):
            await place.call(
                "dataset_case_update", id=case["id"], expected_updated_at=case["updated_at"], values=values
            )
    except AxError as error:
        # The form still knows what it was drawn from, so sending it again merges anew.
        problem = RACE if isinstance(error, Aborted) else error.message
        return await _case_page(place, case, form, error.status, problem=problem, confirmed=confirmed)
    return _saved(place, case["case_key"])


async def _case_page(place: Place, case: Payload, form: case_form.Form, status: int = 200, **context: Any) -> Response:
    holding = None
    if case[MARKER]:
        with suppress(NotFound):
            holding = await place.record("dataset_version_case_get", case_key=case["case_key"])
    return place.render("datasets/case.html", status, case=case, form=form, holding=holding, **context)


async def _cases_of_key(place: Place, key: str) -> list[Payload]:
    cases: list[Payload] = (await place.call("dataset_cases", case_key=key, include_inactive=True))["rows"]
    return cases


async def _case(place: Place) -> Payload:
    key = place.query.get("key")
    cases = await _cases_of_key(place, key) if key else []
    if not cases:
        raise NotFound("The dataset's draft has no case with that key.")
    return cases[0]


def _saved(place: Place, key: str) -> Response:
    return redirect(link(f"{place.dataset_path()}/case", key=key, saved=1))
