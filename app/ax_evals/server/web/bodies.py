"""Request bodies, bounded in size."""

from collections.abc import AsyncIterator

from starlette.requests import ClientDisconnect, Request

from ax_evals.errors import InvalidArgument
from ax_evals.server.core.json_values import check_size
from ax_evals.server.settings import Settings


async def stream_body(request: Request, limit_setting: str, settings: Settings) -> AsyncIterator[bytes]:
    check_size(int(request.headers.get("content-length", 0)), "The request", limit_setting, settings)
    size = 0
    try:
        async for chunk in request.stream():
            size += len(chunk)
            check_size(size, "The request", limit_setting, settings)
            yield chunk
    except ClientDisconnect:
        raise InvalidArgument("The connection closed before the request was whole.") from None


async def read_body(request: Request, settings: Settings) -> bytes:
    return b"".join([chunk async for chunk in stream_body(request, "max_request_bytes", settings)])
