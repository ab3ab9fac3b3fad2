"""A dataset's versions: publishing one, reading one, restoring the draft to one, and revealing its test cases."""

from starlette.responses import Response

from ax_evals.errors import Aborted, AlreadyExists, AxError, InvalidArgument
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.calls import require_role_for
from ax_evals.server.web.console.forms.confirming import confirm
from ax_evals.server.web.console.forms.reading import field, has_typed_name
from ax_evals.server.web.console.links import link
from ax_evals.server.web.console.pages import redirect
from ax_evals.server.web.console.place import Place, placed
from ax_evals.server.web.sign_in.addresses import in_console

_CHANGES_A_PAGE = 20
_NOT_PUBLISHED: dict[type[AxError], str] = {
    Aborted: "The draft changed after you opened this page, so nothing was published. Review it again.",
    AlreadyExists: "Someone else published that version first, so nothing was published. Review the draft again.",
}
_NOT_RESTORED = "The draft changed after you opened this page, so nothing was restored. Look at its changes again."


async def _version(place: Place) -> Payload:
    return await place.record("dataset_version_find", version=place.request.path_params["version"])


async def _snapshot_before(place: Place, number: int) -> int | None:
    """The nearest earlier version that has cases to compare with."""
    token = None
    while token != "":
        page = await place.call("dataset_versions", page_token=token)
        for version in page["rows"]:
            if version["has_snapshot"] and version["version"] < number:
                return int(version["version"])
        token = page["nextPageToken"]
    return None


def _shown_revision(place: Place) -> object:
    """A review of several pages dates from its first, so their links carry the revision that it showed."""
    return place.query.get("reviewed") or place.dataset["draft_revision"]


def _sent_revision(place: Place) -> str:
    if not (reviewed := field(place.request, "draft_revision")):
        raise Aborted("The form does not say which draft was reviewed.")
    return reviewed


@placed
async def publish(place: Place) -> Response:
    number, notes, problem = (place.dataset["latest_version"] or 0) + 1, "", None
    if place.request.method == "POST":
        fields = place.request.state["form"]
        notes = str(fields.get("notes", "")).replace("\r\n", "\n")
        try:
            values = {"version": fields.get("version"), "notes": notes or None}
            reviewed = _sent_revision(place)
            version = await place.record("dataset_publish", values=values, expected_draft_revision=reviewed)
            return redirect(link(f"{place.dataset_path()}/versions/{version['version']}", published=1))
        except AxError as error:
            problem = error
    since = await _snapshot_before(place, number)
    return place.render(
        "datasets/publish.html",
        problem.status if problem else 200,
        number=number,
        reviewed=_shown_revision(place),
        notes=notes,
        problem=problem and _NOT_PUBLISHED.get(type(problem), problem.message),
        since=since,
        diff=since and await place.page("dataset_diff", _CHANGES_A_PAGE, from_version=since),
        checks=await place.page("dataset_check", _CHANGES_A_PAGE, "findings"),
    )


@placed
async def restore(place: Place) -> Response:
    version, problem = await _version(place), None
    if place.request.method == "POST":
        require_role_for(place.request, "dataset_draft_restore")
        try:
            if not has_typed_name(place.request, place.dataset["name"]):
                raise InvalidArgument("That is not its name, so nothing was restored.")
            choices = {"version": version["version"], "test_only": field(place.request, "cases") != "all"}
            await place.call("dataset_draft_restore", **choices, expected_draft_revision=_sent_revision(place))
            return redirect(link(f"{place.dataset_path()}/versions/{version['version']}/restore", done=1))
        except AxError as error:
            problem = error
    return place.render(
        "datasets/restore.html",
        problem.status if problem else 200,
        version=version,
        reviewed=_shown_revision(place),
        problem=problem and (_NOT_RESTORED if isinstance(problem, Aborted) else problem.message),
        diff=await place.page("dataset_diff", _CHANGES_A_PAGE, from_version=version["version"]),
    )


@placed
async def show_versions(place: Place) -> Response:
    return place.render("datasets/versions.html", versions=await place.page("dataset_versions"))


@placed
async def show_version(place: Place) -> Response:
    version, cases = await _version(place), None
    if version["has_snapshot"]:
        cases = await place.page("dataset_version_cases", version=version["version"], split=place.query.get("split"))
    return place.render("datasets/version.html", version=version, cases=cases)


@placed
async def show_published_case(place: Place) -> Response:
    version = await _version(place)
    case = await place.record("dataset_version_case_get", version=version["version"], case_key=place.query.get("key"))
    return place.render("datasets/version_case.html", version=version, case=case)


@placed
async def show_changes(place: Place) -> Response:
    version = await _version(place)
    since = await _snapshot_before(place, version["version"])
    between = {"from_version": since, "to_version": version["version"]}
    diff = since and await place.page("dataset_diff", _CHANGES_A_PAGE, **between)
    return place.render("datasets/changes.html", version=version, since=since, diff=diff)


@placed
async def show_reveals(place: Place) -> Response:
    return place.render("datasets/reveals.html", reveals=await place.page("dataset_reveals"))


@placed
async def reveal(place: Place) -> Response:
    version = await _version(place)
    if place.request.method != "POST":
        return place.render("datasets/reveal.html", version=version, reason="", problem=None)
    reason = str(place.request.state["form"].get("reason", "")).strip()
    try:
        if not reason:
            raise InvalidArgument("Give a reason. It goes in the audit log.")
        await confirm(place.request, f"reveal the test cases of {place.dataset['name']}, version {version['version']}")
        await place.call("dataset_reveal", version=version["version"], reason=reason)
    except AxError as error:
        return place.render("datasets/reveal.html", error.status, version=version, reason=reason, problem=error.message)
    back = in_console(place.request, place.query.get("next", ""))
    if not back.startswith(f"{place.eval_path}/"):
        back = link(f"{place.dataset_path()}/versions/{version['version']}", split="test")
    return redirect(back)
