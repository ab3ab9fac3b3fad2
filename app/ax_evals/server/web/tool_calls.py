"""Answers a well-formed `tools/call`, for the protocol versions that start with a handshake.

For those, the SDK sets up a session with its own tasks and streams for each request, which costs more than most calls
do. Whatever is not recognized here goes to the SDK, and a test holds the two to the same answers.
"""

from typing import Any, Literal

import msgspec
from mcp.server.streamable_http import check_accept_headers
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import Response

from ax_evals.errors import AxError
from ax_evals.server.core.json_values import encode
from ax_evals.server.web.responses import json_response


class _Meta(msgspec.Struct, rename="camel"):
    progress_token: int | str = ""


class _Params(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] = {}
    _meta: _Meta | msgspec.UnsetType = msgspec.UNSET


class ToolCall(msgspec.Struct, forbid_unknown_fields=True):
    jsonrpc: Literal["2.0"]
    id: int | str
    method: Literal["tools/call"]
    params: _Params


_decode = msgspec.json.Decoder(ToolCall).decode


def recognize(request: Request[Any], body: bytes) -> ToolCall | None:
    accepts_json, _ = check_accept_headers(request)
    if (
        request.method != "POST"
        or not accepts_json
        or request.headers.get("content-type", "").partition(";")[0] != "application/json"
        or request.headers.get("mcp-protocol-version") not in (None, *HANDSHAKE_PROTOCOL_VERSIONS)
    ):
        return None
    try:
        return _decode(body)
    except (ValueError, RecursionError):
        return None


def answer(request_id: int | str, payload: bytes) -> Response:
    content = [{"type": "text", "text": payload.decode()}]
    return _reply(request_id, {"content": content, "isError": False, "structuredContent": msgspec.Raw(payload)})


def refusal(request_id: int | str, error: AxError) -> Response:
    content = [{"type": "text", "text": refusal_text(error)}]
    return _reply(request_id, {"content": content, "isError": True})


def refusal_text(error: AxError) -> str:
    return f"{error.code}: {error.message}"


def _reply(request_id: int | str, result: dict[str, Any]) -> Response:
    return json_response(encode({"jsonrpc": "2.0", "id": request_id, "result": result}))
