"""The home page: every agent's evals at a glance."""

from starlette.responses import Response

from ax_evals.server.core.access import Caller
from ax_evals.server.web.console.charts import TrendChart
from ax_evals.server.web.console.metrics import Metric
from ax_evals.server.web.console.pages import page
from ax_evals.server.web.console.place import Place
from ax_evals.server.web.state import Request


@page
async def home(request: Request, caller: Caller) -> Response:
    place = Place(request, caller)
    overview = await place.page("eval_overview")
    for row in overview["rows"]:
        if points := row["points"]:
            row["metric"] = Metric(row["grader"], row["is_pass_rate"])
            row["chart"] = TrendChart(points, {"all": points})
    return place.render("evals/home.html", overview=overview)
