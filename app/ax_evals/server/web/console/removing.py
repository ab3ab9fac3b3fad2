"""Erasing a case, deleting an agent, an eval, a dataset or a run, and renaming a run."""

from starlette.responses import Response

from ax_evals.errors import AlreadyExists, AxError, FailedPrecondition, InvalidArgument, PermissionDenied
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.calls import require_role_for
from ax_evals.server.web.console.forms.confirming import confirm
from ax_evals.server.web.console.forms.reading import CORRECTABLE, field, has_typed_name
from ax_evals.server.web.console.frame import Endpoint
from ax_evals.server.web.console.links import link, org_path
from ax_evals.server.web.console.pages import redirect
from ax_evals.server.web.console.place import Place, placed

_OPERATIONS = {"agent": "agent_delete", "eval": "eval_delete", "dataset": "dataset_delete", "run": "eval_run_delete"}


async def _run(place: Place) -> Payload:
    return await place.record("eval_run_get", run_id=place.request.path_params["run_id"], full=True)


def deleting(subject: str) -> Endpoint:
    @placed
    async def delete(place: Place) -> Response:
        record = await _run(place) if subject == "run" else getattr(place, subject)
        operation, sent = _OPERATIONS[subject], place.request.method == "POST"

        def page(status: int = 200, **context: object) -> Response:
            return place.render("catalog/delete.html", status, subject=subject, record=record, **context)

        try:
            require_role_for(place.request, operation)
            going = await _what_would_go(place, subject, record)
        except (PermissionDenied, FailedPrecondition) as error:
            return page(error.status if sent else 200, going=None, problem=_obstacle(error))
        if not sent:
            return page(going=going, problem=None)
        if not has_typed_name(place.request, record["name"]):
            return page(InvalidArgument.status, going=going, problem="That is not its name, so nothing was deleted.")
        if going.get("version"):
            await confirm(place.request, f"delete the {subject} {record['name']} with its published versions")
        await place.call(operation, **{f"{subject}_id": record["id"]})
        return redirect(place.eval_path if subject in ("dataset", "run") else f"{org_path(place.request)}/")

    return delete


async def _what_would_go(place: Place, subject: str, record: Payload) -> dict[str, int]:
    """By noun, without the subject itself."""
    if subject == "run":
        return {"result": sum(record["summary"]["all"]["results"].values())}
    counts = await place.record(_OPERATIONS[subject], dry_run=True)
    return {noun: counts[f"{noun}s"] for noun in ("eval", "dataset", "case", "version", "run") if noun != subject}


def _obstacle(error: AxError) -> str:
    if isinstance(error, FailedPrecondition):
        return "It holds a published version, so only an admin can delete it. A member can archive a dataset instead."
    return error.message


@placed
async def rename_run(place: Place) -> Response:
    run = await _run(place)
    if place.request.method != "POST":
        return place.render("catalog/run.html", run=run, problem=None)
    try:
        await place.call("eval_run_rename", run_id=run["id"], name=field(place.request, "name").strip())
    except CORRECTABLE as error:
        problem = "Another run of this eval has that name." if isinstance(error, AlreadyExists) else error.message
        return place.render("catalog/run.html", error.status, run=run, problem=problem)
    return redirect(link(f"{place.run_path(run['id'])}/settings", saved=1))


@placed
async def erase_case(place: Place) -> Response:
    """The key need not be in the draft: a version, or only a run, may hold it."""
    if not (key := place.query.get("key")):
        raise InvalidArgument("This link names no case.")
    if place.request.method != "POST":
        return place.render("datasets/erase.html", key=key, problem=None)
    require_role_for(place.request, "dataset_cases_erase")
    try:
        if not (reason := field(place.request, "reason").strip()):
            raise InvalidArgument("Give a reason, for the audit log.")
        await confirm(place.request, f"erase the case {key} for good")
        await place.call("dataset_cases_erase", case_keys=[key], reason=reason)
    except CORRECTABLE as error:
        return place.render("datasets/erase.html", error.status, key=key, problem=error.message)
    return redirect(link(f"{place.dataset_path()}/erase", key=key, done=1))
