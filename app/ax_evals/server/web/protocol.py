"""uvicorn's HTTP parser, with limits on what a client can make it buffer before the app sees a request."""

from time import monotonic
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ax_evals.errors import InvalidArgument
from ax_evals.server.core.json_values import encode, too_large
from ax_evals.server.settings import MIB

MAX_UNANSWERED_REQUESTS = 16
# The rest of a refused body is read and dropped, so that its sender can see the refusal, but only at this pace.
DISCARDED_BYTES_A_SECOND = 256 * MIB


class LimitedProtocol(HttpToolsProtocol):
    max_header_bytes: ClassVar[int]
    _discarding_ends: ClassVar[float] = 0
    # Read since the parser last finished a head or handed over some body. So a chunked body's trailers count too.
    _buffered = 0
    _unanswered = 0
    _in_body = False

    def data_received(self, data: bytes) -> None:
        size = len(data)
        while data and not self.transport.is_closing():
            room = self.max_header_bytes - self._buffered
            piece, data = data[:room], data[room:]
            self._buffered += len(piece)
            super().data_received(piece)
            if self._buffered == self.max_header_bytes:
                self._refuse(too_large("The request's URL with its headers", "max_header_bytes", self.max_header_bytes))
        if self._in_body and not self._unanswered and not self.transport.is_closing():
            self._rest_after_discarding(size)

    def on_headers_complete(self) -> None:
        self._buffered, self._in_body = 0, True
        self._unanswered += 1
        if self._unanswered > MAX_UNANSWERED_REQUESTS:
            self.transport.close()
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._buffered = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._buffered, self._in_body = 0, False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._unanswered -= 1
        super().on_response_complete()

    def _rest_after_discarding(self, size: int) -> None:
        now = monotonic()
        LimitedProtocol._discarding_ends = max(now, self._discarding_ends) + size / DISCARDED_BYTES_A_SECOND
        self.flow.pause_reading()
        self.loop.call_later(self._discarding_ends - now, self._resume)

    def _resume(self) -> None:
        if not self.transport.is_closing():
            self.flow.resume_reading()

    def _refuse(self, message: str) -> None:
        body = encode({"code": InvalidArgument.__name__, "message": message})
        head = b"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close\r\ncontent-length: %d"
        self.transport.write(head % len(body) + b"\r\n\r\n" + body)
        self.transport.close()
