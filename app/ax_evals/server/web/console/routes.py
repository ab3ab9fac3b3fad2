"""Every page of the console."""

from starlette.routing import BaseRoute, Route

from ax_evals.server.settings import Settings
from ax_evals.server.web.console import eval_routes
from ax_evals.server.web.console.account import routes as account
from ax_evals.server.web.console.admin import routes as admin
from ax_evals.server.web.console.assets import serve_asset


def routes(settings: Settings) -> list[BaseRoute]:
    return [
        Route("/static/{name}", serve_asset),
        *account.routes,
        *admin.routes,
        *eval_routes.routes,
    ]
