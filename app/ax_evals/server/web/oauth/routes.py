"""The routes of the authorization server."""

from importlib import import_module

from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from ax_evals.server.identity.oauth_settings import oauth_settings
from ax_evals.server.settings import Settings
from ax_evals.server.web.console.frame import Endpoint
from ax_evals.server.web.oauth.discovery import resource_metadata, server_metadata
from ax_evals.server.web.origins import addressed_origin
from ax_evals.server.web.state import Request

_CACHED = {"Cache-Control": "max-age=300"}
# For clients that run in a browser. No route with this takes a cookie; /oauth/authorize does, and has none.
_ANY_ORIGIN = Middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"])


def routes(settings: Settings) -> list[BaseRoute]:
    oauth_settings()  # A bad setting stops the start, and not the first sign-in.
    return [
        _open_route("GET", "/.well-known/oauth-protected-resource", _resource),
        _open_route("GET", "/.well-known/oauth-protected-resource/mcp", _resource),
        _open_route("GET", "/.well-known/oauth-authorization-server", _server),
        _open_route("POST", "/oauth/token", _on_first_use("endpoints", "token")),
        _open_route("POST", "/oauth/revoke", _on_first_use("endpoints", "revoke")),
        _open_route("POST", "/oauth/register", _on_first_use("endpoints", "register")),
    ]


def consent_route() -> Route:
    """It is served among the console's pages, where the session's cookie goes."""
    return Route("/oauth/authorize", _on_first_use("consent", "authorize"), methods=["GET", "POST"])


def _open_route(method: str, path: str, endpoint: Endpoint) -> Route:
    async def answer(request: Request) -> Response:
        return Response(status_code=204) if request.method == "OPTIONS" else await endpoint(request)

    return Route(path, answer, methods=[method, "OPTIONS"], middleware=[_ANY_ORIGIN])


async def _resource(request: Request) -> Response:
    public_url = request.state["settings"].public_url
    return JSONResponse(resource_metadata(public_url, addressed_origin(request.headers, public_url)), headers=_CACHED)


async def _server(request: Request) -> Response:
    return JSONResponse(server_metadata(request.state["settings"].public_url), headers=_CACHED)


def _on_first_use(module: str, name: str) -> Endpoint:
    """Authlib and its cryptography cost start-up time and memory that a server with only personal tokens can save."""

    async def serve(request: Request) -> Response:
        endpoint: Endpoint = getattr(import_module(f"{__package__}.{module}"), name)
        return await endpoint(request)

    return serve
