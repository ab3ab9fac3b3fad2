"""Runs the app under uvicorn, in one process or several."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
from types import FrameType

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from ax_evals.errors import InvalidArgument, Unavailable
from ax_evals.server.settings import Settings, load_settings
from ax_evals.server.web import health, metrics
from ax_evals.server.web.overload import OverloadGuard
from ax_evals.server.web.protocol import LimitedProtocol

# Longer than a proxy keeps an idle connection, so that it never sends a request down one that is closing.
KEEP_ALIVE_SECONDS = 130


def bind(host: str, port: int) -> socket.socket:
    """Claims the address at once, so that a taken port fails first. Nothing connects until it listens."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InvalidArgument(
            f"Cannot listen on {host} port {port} ({error.strerror}). Choose another --port or --host."
        ) from error
    return listener


def run(settings: Settings, listener: socket.socket, workers: int) -> None:
    """Serves until SIGTERM or SIGINT, then finishes the requests in hand."""
    config = uvicorn.Config(
        f"{__name__}:worker_app",
        factory=True,
        workers=workers,
        http=LimitedProtocol,
        ws="none",
        lifespan="on",
        log_config=None,  # uvicorn's own handler would print exceptions' messages, which may quote a case
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=bool(settings.trusted_proxies),
        forwarded_allow_ips=settings.trusted_proxies,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        timeout_worker_healthcheck=60,
        callback_notify=_leave_if_orphaned,
        timeout_notify=0,
    )
    if sys.platform == "linux":
        # Closing a connection waits for its last bytes to be read. This ends the wait on a client that never reads.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(2000 * settings.stall_seconds))
    with metrics.exposed(settings.metrics_host, settings.metrics_port):
        if workers == 1:
            uvicorn.Server(config).run([listener])
            return
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
        if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
            raise Unavailable("A worker could not start; its error is above.")


def worker_app() -> ASGIApp:
    # Objects made at start-up are never freed, so the garbage collector is told to skip them.
    gc.disable()
    from ax_evals.server.app import create_app

    settings = load_settings()
    LimitedProtocol.max_header_bytes = settings.max_header_bytes
    app = OverloadGuard(create_app(settings), settings)
    gc.freeze()
    gc.enable()
    _fail_probes_on_sigterm()
    return app


def _fail_probes_on_sigterm() -> None:
    begin_shutdown = signal.getsignal(signal.SIGTERM)  # uvicorn's handler

    def handle(number: int, frame: FrameType | None) -> None:
        health.stopping.set()
        if callable(begin_shutdown):
            begin_shutdown(number, frame)

    signal.signal(signal.SIGTERM, handle)


async def _leave_if_orphaned() -> None:
    """A worker whose supervisor was killed would otherwise hold the port against the next start."""
    supervisor = multiprocessing.parent_process()
    if supervisor and not supervisor.is_alive():
        os.kill(os.getpid(), signal.SIGTERM)
