"""Request bodies, held to a size by Starlette's limit, and to their sender's share of the worker's memory.

On a route, Starlette's limit answers with a plain-text 413. It wraps only the reading here, so that the refusal is an
InvalidArgument, which each endpoint sends in its own format.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from io import BytesIO
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, empty_send
from starlette.types import Receive, Scope, Send

from ax_evals.errors import InvalidArgument
from ax_evals.server.core.json_values import too_large
from ax_evals.server.core.pacing import give_way
from ax_evals.server.core.value_count import ValueCount
from ax_evals.server.settings import KIB
from ax_evals.server.web.state import Request, holder_of

T = TypeVar("T")
Reader = Callable[[AsyncIterator[bytes]], Awaitable[T]]


# A body this small is read without a share, so that an organization's large requests never hold up its ordinary ones.
SMALL_BYTES = 8 * KIB
# About what it takes to receive and count one chunk.
_CHUNK_SECONDS = 0.000_5


async def stream_import(request: Request, read: Reader[T]) -> T:
    """Hands the body to `read` in chunks, and returns what it makes of them."""
    limit = request.state["settings"].max_import_bytes
    return await _read_limited(request, limit, too_large("The request", "max_import_bytes", limit), read)


async def read_body(request: Request) -> bytes:
    """The whole body, with its JSON values counted."""
    limit = request.state["settings"].max_request_bytes
    refusal = too_large("The request", "max_request_bytes", limit)
    return await _read_limited(request, limit, refusal, partial(_join, request, limit))


async def read_at_most(request: Request, max_bytes: int) -> bytes:
    """A lower limit than the API's, for bodies that anyone may send without signing in."""
    if max_bytes >= request.state["settings"].max_request_bytes:
        return await read_body(request)
    refusal = f"The request is cut short, or larger than {max_bytes:,} bytes."
    return await _read_limited(request, max_bytes, refusal, partial(_join, request, max_bytes))


async def _join(request: Request, max_bytes: int, chunks: AsyncIterator[bytes]) -> bytes:
    """A large body's memory is taken from its sender's share before it is used, until the request ends."""
    state = request.state
    capacity, holder = state["service"].capacity, holder_of(request.scope)
    body, values = BytesIO(), ValueCount("The request", state["settings"])
    async for chunk in chunks:
        values.add(chunk)
        if body.tell() <= SMALL_BYTES < body.tell() + len(chunk):
            # All of it at once, since requests that each held a part would wait for each other.
            await capacity.hold_received(state["held"], holder, int(request.headers.get("content-length", max_bytes)))
        body.write(chunk)
    if body.tell() > SMALL_BYTES:
        await capacity.hold_parsed(state["held"], holder, body.tell(), values.total)
    return body.getvalue()


async def _read_limited(request: Request, max_bytes: int, refusal: str, read: Reader[T]) -> T:
    outcome: list[T] = []

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        outcome.append(await read(_chunks(Request(scope, receive), refusal)))

    await RequestBodyLimitMiddleware(app, max_bytes)(request.scope, request.receive, empty_send)
    return outcome[0]


async def _chunks(request: Request, refusal: str) -> AsyncIterator[bytes]:
    try:
        async for chunk in request.stream():
            yield chunk
            if len(chunk) > SMALL_BYTES:
                await give_way(_CHUNK_SECONDS)
    except HTTPException:
        raise InvalidArgument(refusal) from None
    except ClientDisconnect:
        raise InvalidArgument("The connection closed before the request was whole.") from None
