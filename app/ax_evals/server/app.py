"""The Starlette application: every route, and what lives as long as the process."""

import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route

from ax_evals.server.core.db.pool import Database
from ax_evals.server.core.logs import configure_logs
from ax_evals.server.core.pacing import SLICE_SECONDS
from ax_evals.server.core.service import Service
from ax_evals.server.identity.sweeper import sweeping
from ax_evals.server.registry import operations
from ax_evals.server.settings import Settings
from ax_evals.server.web import health, metrics
from ax_evals.server.web.api import call_operation
from ax_evals.server.web.bearer import BearerAuthentication
from ax_evals.server.web.console import routes as console
from ax_evals.server.web.mcp import McpEndpoint
from ax_evals.server.web.oauth import routes as oauth
from ax_evals.server.web.openapi import serve_openapi
from ax_evals.server.web.state import State

# Outside authentication, so that a browser can read the 401. These routes take no cookies, so any origin may ask.
_CORS = Middleware(
    CORSMiddleware,
    allow_origins=["*"],
    allow_methods=["GET", "POST", "DELETE"],
    allow_headers=["*"],
    expose_headers=["WWW-Authenticate", "Retry-After", "Mcp-Protocol-Version"],
)
_BEARER = Middleware(BearerAuthentication)


def create_app(settings: Settings) -> Starlette:
    configure_logs(settings.log_level)
    declared = operations()
    mcp = McpEndpoint(settings)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[State]:
        async with Database.open(settings) as database, mcp.manager.run(), sweeping(database):
            yield State(service=Service(database, settings, declared, metrics.observe), settings=settings)

    app = Starlette(
        routes=[
            # Two routes, because clients break on the redirect that a mount would send.
            Route("/mcp", mcp, middleware=[_CORS, _BEARER]),
            Route("/mcp/", mcp, middleware=[_CORS, _BEARER]),
            Route("/api/v1/openapi.json", serve_openapi),
            Route("/api/v1/{name}", call_operation, methods=["POST"], middleware=[_BEARER]),
            *health.routes,
            *oauth.routes(settings),
            *console.routes(oauth.consent_route()),
        ],
        lifespan=lifespan,
    )
    # Parsing a large request makes millions of objects, which the garbage collector would by default scan many times.
    gc.set_threshold(50_000)
    # The event loop waits no longer for the thread that works on large values than for any other slice of work.
    sys.setswitchinterval(SLICE_SECONDS)
    return app
