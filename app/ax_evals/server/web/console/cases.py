"""A dataset's draft: finding, adding and editing its cases."""

from starlette.responses import Response

from ax_evals.errors import Aborted, AlreadyExists, AxError, NotFound
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console import case_form
from ax_evals.server.web.console.links import link
from ax_evals.server.web.console.pages import redirect
from ax_evals.server.web.console.place import Place, placed

_CONFLICT = (
    "Someone else changed this case while you were editing, so nothing was saved. What you typed is kept below, "
    "with their changes to the other fields. Save again to apply yours."
)


@placed
async def show_cases(place: Place) -> Response:
    query = place.query
    cases = await place.page(
        "dataset_cases",
        query=query.get("q"),
        split=query.get("split"),
        tag=query.get("tag"),
        include_inactive="inactive" in query,
        fields=["split", "tags", "active", "input", "expected"],
    )
    return place.render("datasets/cases.html", cases=cases)


@placed
async def add_case(place: Place) -> Response:
    if place.request.method != "POST":
        return place.render("datasets/case_new.html", key="", form=case_form.form_of({}), problem=None)
    fields = place.request.state["form"]
    key, typed = str(fields.get("case_key", "")), case_form.submitted(fields)
    try:
        values = case_form.new_values(typed, place.request.state["settings"])
        await place.call("dataset_case_create", values={"case_key": key, **values})
    except AxError as error:
        problem = "The dataset already has a case with that key." if isinstance(error, AlreadyExists) else error.message
        return place.render("datasets/case_new.html", error.status, key=key, form=typed, problem=problem)
    return _saved(place, key)


@placed
async def edit_case(place: Place) -> Response:
    case = await _case(place)
    if place.request.method != "POST":
        return place.render("datasets/case.html", case=case, form=case_form.form_of(case), seen=case["updated_at"])
    fields = place.request.state["form"]
    typed, seen = case_form.submitted(fields), fields.get("updated_at")
    try:
        settings = place.request.state["settings"]
        if values := case_form.changed_values(typed, settings, held_out="held_out" in fields):
            await place.call("dataset_case_update", id=case["id"], expected_updated_at=seen, values=values)
    except Aborted as error:
        case = await _case(place)
        kept = {"form": case_form.rebased(typed, case), "seen": case["updated_at"]}
        return place.render("datasets/case.html", error.status, case=case, problem=_CONFLICT, conflict=True, **kept)
    except AxError as error:
        return place.render("datasets/case.html", error.status, case=case, form=typed, seen=seen, problem=error.message)
    return _saved(place, case["case_key"])


async def _case(place: Place) -> Payload:
    key = place.query.get("key")
    cases: list[Payload] = (
        (await place.call("dataset_cases", case_key=key, include_inactive=True))["rows"] if key else []
    )
    if not cases:
        raise NotFound("The dataset's draft has no case with that key.")
    return cases[0]


def _saved(place: Place, key: str) -> Response:
    return redirect(link(f"{place.dataset_path()}/case", key=key, saved=1))
