"""Payloads, streams and errors as HTTP responses."""

from collections.abc import AsyncIterator

from starlette.responses import Response

from ax_evals.errors import AxError, PermissionDenied, ResourceExhausted, Unauthenticated, Unavailable
from ax_evals.server.core.json_values import encode
from ax_evals.server.settings import Settings


def json_response(body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(body, status, {"Cache-Control": "no-store", **(headers or {})}, "application/json")


def error_response(error: AxError, settings: Settings, *, token_presented: bool = True) -> Response:
    challenge = f'Bearer resource_metadata="{settings.public_url}/.well-known/oauth-protected-resource/mcp"'
    headers = {}
    match error:
        case Unauthenticated():
            # RFC 6750 3.1: a request with no token gets no error code.
            headers["WWW-Authenticate"] = challenge + (', error="invalid_token"' if token_presented else "")
        case PermissionDenied(missing_scope=str(scope)):
            headers["WWW-Authenticate"] = f'{challenge}, error="insufficient_scope", scope="{scope}"'
        case ResourceExhausted():
            headers["Retry-After"] = str(error.retry_after)
        case Unavailable(status=503):
            headers["Retry-After"] = "1"
    lines = {str(number): problem for number, problem in error.lines.items()}
    parts = {"argument": error.argument, "advice": error.advice, "lines": lines}
    body = {"code": error.code, "message": error.message} | {name: part for name, part in parts.items() if part}
    return json_response(encode(body), error.status, headers)


async def started(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Reads the first chunk now, while a refusal can still set the response's status."""
    first = await anext(chunks)

    async def all_chunks() -> AsyncIterator[bytes]:
        yield first
        async for chunk in chunks:
            yield chunk

    return all_chunks()
