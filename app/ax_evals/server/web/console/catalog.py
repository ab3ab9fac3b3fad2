"""Creating agents, evals and datasets, and changing their settings."""

from starlette.responses import Response

from ax_evals.errors import Aborted, AlreadyExists, AxError
from ax_evals.server.web.console import catalog_form
from ax_evals.server.web.console.calls import require_role_for
from ax_evals.server.web.console.frame import Endpoint
from ax_evals.server.web.console.links import eval_path, link, org_path
from ax_evals.server.web.console.merging import CONFLICT, RACE, Form
from ax_evals.server.web.console.pages import redirect
from ax_evals.server.web.console.place import Place, placed


def creating(subject: str) -> Endpoint:
    @placed
    async def create(place: Place) -> Response:
        blank = catalog_form.form_of(subject, {})
        if place.request.method != "POST":
            return _page(place, subject, blank)
        form = Form(catalog_form.submitted(subject, place.request.state["form"]).rebased(blank), blank.revision)
        try:
            created = await place.record(f"{subject}_create", values={"name": ""} | catalog_form.changed_values(form))
        except AxError as error:
            return _page(place, subject, form, error.status, _problem(subject, error))
        return redirect(_next_step(place, subject, created["id"]))

    return create


def changing(subject: str) -> Endpoint:
    @placed
    async def change(place: Place) -> Response:
        record = getattr(place, subject)
        now = catalog_form.form_of(subject, record)
        if place.request.method != "POST":
            return _page(place, subject, now)
        require_role_for(place.request, f"{subject}_update")
        typed = catalog_form.submitted(subject, place.request.state["form"])
        form = Form(typed.rebased(now), now.revision)
        if clashing := typed.clashes(now):
            fields = " and ".join(clashing).replace("max_test_runs", "limit on test runs")
            return _page(place, subject, form, Aborted.status, CONFLICT.format(subject, fields))
        try:
            if values := catalog_form.changed_values(form):
                await place.call(f"{subject}_update", expected_updated_at=record["updated_at"], values=values)
        except AxError as error:
            return _page(place, subject, form, error.status, _problem(subject, error))
        return redirect(link(place.request.url.path, saved=1))

    return change


def _next_step(place: Place, subject: str, new_id: str) -> str:
    if subject == "agent":
        return f"{org_path(place.request)}/agents/{new_id}/new-eval"
    return eval_path(place.request, place.agent["id"], new_id) if subject == "eval" else place.dataset_path(new_id)


def _problem(subject: str, error: AxError) -> str:
    if isinstance(error, AlreadyExists):
        return f"Another {subject} here already has that name."
    return RACE if isinstance(error, Aborted) else error.message


def _page(place: Place, subject: str, form: Form, status: int = 200, problem: str | None = None) -> Response:
    template = "datasets/settings.html" if subject == "dataset" and form.revision else "catalog/page.html"
    graders = catalog_form.grader_rows(form)
    return place.render(template, status, subject=subject, form=form, graders=graders, problem=problem)
