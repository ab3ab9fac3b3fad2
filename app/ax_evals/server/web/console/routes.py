"""Every page of the console."""

from starlette.routing import BaseRoute, Mount, Route

from ax_evals.server.identity.redirects import CONSOLE_PATH
from ax_evals.server.web.console import eval_routes
from ax_evals.server.web.console.account import routes as account
from ax_evals.server.web.console.admin import routes as admin
from ax_evals.server.web.console.assets import serve_asset
from ax_evals.server.web.console.home import find_organization
from ax_evals.server.web.sign_in.addresses import KEYED_PATH, enter_console

IN_ORGANIZATION = [*account.routes, *admin.routes, *eval_routes.routes]
# Links that name no organization, as all of release 0.1.0's are.
_SHORT_PATHS = ("/", "/agents/{agent_id}/{rest:path}", "/account", "/account/{rest:path}", "/admin/{rest:path}")


def routes(consent: Route) -> list[BaseRoute]:
    """`consent` is the authorization server's page, which needs the session too."""
    entrances = [consent, *account.sign_in_routes, *(Route(path, find_organization) for path in _SHORT_PATHS)]
    pages = [Mount("/orgs/{org_id}", routes=IN_ORGANIZATION), *entrances]
    return [
        Route("/static/{name}", serve_asset),
        Mount(KEYED_PATH, routes=pages),
        Mount(CONSOLE_PATH, routes=pages),
        *(Route(route.path, enter_console) for route in entrances if "GET" in (route.methods or ())),
    ]
