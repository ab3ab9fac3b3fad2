"""Request bodies, held to a size by Starlette's limit.

On a route, that limit answers with a plain-text 413. It wraps only the reading here, so that the refusal is an
InvalidArgument, which each endpoint sends in its own format.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Literal, TypeVar

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, empty_send
from starlette.types import Receive, Scope, Send

from ax_evals.errors import InvalidArgument
from ax_evals.server.core.json_values import too_large
from ax_evals.server.web.state import Request

T = TypeVar("T")
Reader = Callable[[AsyncIterator[bytes]], Awaitable[T]]


async def stream_body(
    request: Request, setting: Literal["max_request_bytes", "max_import_bytes"], read: Reader[T]
) -> T:
    """Hands the body to `read` in chunks, and returns what it makes of them."""
    limit: int = getattr(request.state["settings"], setting)
    return await _read_limited(request, limit, too_large("The request", setting, limit), read)


async def read_body(request: Request) -> bytes:
    return await stream_body(request, "max_request_bytes", _join)


async def read_at_most(request: Request, max_bytes: int) -> bytes:
    """A lower limit than the API's, for bodies that anyone may send without signing in."""
    if max_bytes >= request.state["settings"].max_request_bytes:
        return await read_body(request)
    refusal = f"The request is cut short, or larger than {max_bytes:,} bytes."
    return await _read_limited(request, max_bytes, refusal, _join)


async def _join(chunks: AsyncIterator[bytes]) -> bytes:
    return b"".join([chunk async for chunk in chunks])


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
    except HTTPException:
        raise InvalidArgument(refusal) from None
    except ClientDisconnect:
        raise InvalidArgument("The connection closed before the request was whole.") from None
