"""The home page, with every agent's evals at a glance, and the way in for a link that names no organization."""

from contextlib import suppress

from starlette.responses import Response

from ax_evals.errors import InvalidArgument, NotFound, PermissionDenied
from ax_evals.server.web.console.charts import TrendChart, ran_together
from ax_evals.server.web.console.frame import account_page
from ax_evals.server.web.console.links import org_path
from ax_evals.server.web.console.metrics import Metric
from ax_evals.server.web.console.place import Place, placed
from ax_evals.server.web.sign_in.addresses import asked_for, moved_to
from ax_evals.server.web.state import Request

# In place of an organization's id, so that someone who is in none still has their account's pages.
_NO_ORGANIZATION = "none"


@placed
async def home(place: Place) -> Response:
    overview = await place.page("eval_overview")
    for row in overview["rows"]:
        if points := row["points"]:
            row["metric"] = Metric(row["grader"], row["is_pass_rate"])
            row["chart"] = None if ran_together(points) else TrendChart(points, {"all": points})
    return place.render("evals/home.html", overview=overview)


@account_page
async def find_organization(request: Request) -> Response:
    """Goes on to the organization that has the link's agent, or else to the one that the session last chose."""
    identity = request.state["identity"]
    own = sorted(identity["organizations"], key=lambda org: org != identity["current_organization"])
    org_ids = [org["id"] for org in own]
    org_id = await _home_of_agent(request, org_ids) or next(iter(org_ids), _NO_ORGANIZATION)
    return moved_to(org_path(request, org_id) + asked_for(request))


async def _home_of_agent(request: Request, org_ids: list[str]) -> str | None:
    if agent_id := request.path_params.get("agent_id"):
        for org_id in org_ids:
            with suppress(NotFound, PermissionDenied, InvalidArgument):
                await request.state["service"].call(
                    request.state["caller"], "agent_get", org_id=org_id, agent_id=agent_id
                )
                return org_id
    return None
