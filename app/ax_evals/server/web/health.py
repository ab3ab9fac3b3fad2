"""Probes: /healthz says that the process is serving, /readyz that its database also takes writes."""

import asyncio
import threading
import time
from dataclasses import dataclass

from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ax_evals.errors import Unavailable
from ax_evals.server.core.db.queries import sql
from ax_evals.server.core.db.url import CONNECT_ERRORS, connect
from ax_evals.server.web.responses import error_response
from ax_evals.server.web.state import Request

PROBE_SECONDS = 2.0
FRESH_SECONDS = 1.0

# Set when the process is told to stop. Both probes then fail, so that proxies turn away before the port closes.
stopping = threading.Event()


@dataclass
class _Probe:
    started: float
    outcome: asyncio.Task[bool]

    def is_current(self) -> bool:
        return not self.outcome.done() or time.monotonic() - self.started < FRESH_SECONDS


async def healthz(request: Request) -> Response:
    if stopping.is_set():
        return error_response(Unavailable("This replica is stopping."), request.state["settings"])
    return JSONResponse({"status": "ok"})


async def readyz(request: Request) -> Response:
    # Anyone may ask, so callers share a probe: at most one connection a second.
    state = request.app.state
    probe: _Probe | None = getattr(state, "readiness_probe", None)
    if probe is None or not probe.is_current():
        outcome = asyncio.create_task(_takes_writes(request.state["settings"].database_url))
        probe = state.readiness_probe = _Probe(time.monotonic(), outcome)
    if await asyncio.shield(probe.outcome):
        return await healthz(request)
    return error_response(Unavailable("The database is not taking writes."), request.state["settings"])


async def _takes_writes(url: str | None) -> bool:
    """Asks on a connection of its own: a replica whose pool is merely busy must stay in service."""
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            connection = await connect(url)
            try:
                async with connection.transaction():
                    return bool(await connection.fetchval(sql("takes_writes")))
            finally:
                await connection.close(timeout=PROBE_SECONDS)
    except CONNECT_ERRORS:
        return False


routes = [Route("/healthz", healthz), Route("/readyz", readyz)]
