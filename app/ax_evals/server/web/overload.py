"""Keeps a worker responsive: refuses work beyond its capacity, and drops clients that stall."""

import asyncio
import gc
from collections.abc import Awaitable
from contextlib import ExitStack
from typing import TypeVar

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ax_evals.errors import InvalidArgument, Unavailable
from ax_evals.server.core.logs import log
from ax_evals.server.core.pacing import note_activity
from ax_evals.server.core.shares import Shares
from ax_evals.server.settings import MIB, Settings
from ax_evals.server.web import health, metrics
from ax_evals.server.web.responses import error_response
from ax_evals.server.web.state import holder_of

T = TypeVar("T")
PROBE_PATHS = frozenset(route.path for route in health.routes)
PIECE_BYTES = 256 * 1024
# How long a reader may pause while its organization's unread replies are past their share of memory.
HURRIED_SECONDS = 0.5
COLLECT_EVERY_BYTES = 16 * MIB


class OverloadGuard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.settings = settings
        self.working = 0
        self.replies = Shares(settings.max_bytes_in_flight)
        self._uncollected_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBE_PATHS:
            await self.app(scope, receive, send)
        elif self.working >= self.settings.max_concurrent_requests:
            busy = Unavailable("The server is at capacity (AX_MAX_CONCURRENT_REQUESTS). Retry shortly.")
            metrics.observe("(refused)", busy.code, 0)
            await error_response(busy, self.settings)(scope, receive, send)
        else:
            note_activity()
            exchange = _Exchange(self, scope, receive, send)
            self.working += 1
            try:
                with ExitStack() as scope["state"]["held"]:
                    await self.app(scope, exchange.receive, exchange.send)
            except Exception:
                if not exchange.stalled:
                    raise
            finally:
                self.working -= 1
                note_activity()
                if exchange.moved_bytes > PIECE_BYTES:
                    self._collect_after(exchange.moved_bytes)
            if exchange.stalled and not exchange.answering:
                silence = f"The request's body stopped for {self.settings.stall_seconds:g} s (AX_STALL_SECONDS)."
                response = error_response(InvalidArgument(silence), self.settings)
                response.headers["Connection"] = "close"
                await response(scope, receive, send)

    def _collect_after(self, moved_bytes: int) -> None:
        """An error or a cancellation can leave a request's data in a cycle. Python collects by the number of objects,
        however large they are, so by itself it would let gigabytes pile up."""
        self._uncollected_bytes += moved_bytes
        if self._uncollected_bytes > COLLECT_EVERY_BYTES:
            self._uncollected_bytes = 0
            asyncio.get_running_loop().call_soon(gc.collect)


class _Exchange:
    """One request's traffic. To the app, a client that stalls looks like one that has left."""

    def __init__(self, guard: OverloadGuard, scope: Scope, receive: Receive, send: Send) -> None:
        self._guard, self._scope, self._receive, self._send = guard, scope, receive, send
        self._uploading = True
        self.answering = False
        self.stalled = False
        self.moved_bytes = 0

    async def receive(self) -> Message:
        if not self._uploading:
            return await self._receive()
        patience = self._guard.settings.stall_seconds
        message = None if self.stalled else await self._wait_for_client(self._receive(), patience)
        if message is None:
            return {"type": "http.disconnect"}
        self._uploading = message.get("more_body", False)
        self.moved_bytes += len(message.get("body", b""))
        return message

    async def send(self, message: Message) -> None:
        patience, body = self._guard.settings.stall_seconds, message.get("body", b"")
        self.moved_bytes += len(body)
        if len(body) <= PIECE_BYTES:
            await self._send_piece(message, patience)
            return
        with ExitStack() as held:
            holder, replies = holder_of(self._scope), self._guard.replies
            if replies.take(holder, len(body)):
                held.callback(replies.give_back, holder, len(body))
            else:
                patience = min(patience, HURRIED_SECONDS)
            # In small pieces, so that a slow reader shows progress and is not taken for a stalled one.
            for start in range(0, len(body), PIECE_BYTES):
                more = start + PIECE_BYTES < len(body) or message.get("more_body", False)
                piece = {**message, "body": body[start : start + PIECE_BYTES], "more_body": more}
                await self._send_piece(piece, patience)

    async def _send_piece(self, piece: Message, patience: float) -> None:
        if not self.stalled:
            self.answering = True
            await self._wait_for_client(self._send(piece), patience)
        if self.stalled:
            raise ConnectionAbortedError("The client stalled.")

    async def _wait_for_client(self, transfer: Awaitable[T], patience: float) -> T | None:
        # Waiting on a client is not work, or a few slow ones could lock everyone else out.
        self._guard.working -= 1
        try:
            async with asyncio.timeout(patience):
                return await transfer
        except TimeoutError:
            log.warning("client_stalled")
            self.stalled = True
            return None
        finally:
            self._guard.working += 1
