"""The OpenAPI document of the HTTP API."""

from functools import cache
from importlib.metadata import version
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ax_evals.errors import BY_CODE
from ax_evals.server.core.json_values import encode
from ax_evals.server.core.operation import Operation
from ax_evals.server.core.schemas import input_schema, output_schema
from ax_evals.server.registry import operations
from ax_evals.server.web.responses import json_response

_ERROR = {
    "type": "object",
    "properties": {
        "code": {"type": "string", "enum": list(BY_CODE)},
        "message": {"type": "string"},
        "argument": {"type": "string", "description": "The argument to change."},
        "advice": {"type": "string", "description": "The end of the message, which says how to change it."},
        "lines": {
            "type": "object",
            "additionalProperties": {"type": "string"},
            "description": "By number, each bad line of an upload: what the message says after 'Line N'.",
        },
    },
    "required": ["code", "message"],
}


async def serve_openapi(request: Request) -> Response:
    return json_response(encoded_document())


@cache
def encoded_document() -> bytes:
    error = {"description": "A refusal. The message says what to do next.", **_content("application/json", _ERROR)}
    return encode(
        {
            "openapi": "3.1.0",
            "info": {"title": "ax-evals", "version": version("ax-evals")},
            "security": [{"bearer": []}],
            "paths": {f"/api/v1/{name}": {"post": _describe(operation)} for name, operation in operations().items()},
            "components": {
                "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
                "responses": {"Error": error},
            },
        }
    )


def _describe(operation: Operation) -> dict[str, Any]:
    arguments, result = input_schema(operation.arguments), output_schema(operation.returns)
    if operation.body == "download":
        success = {"description": "One row a line.", "content": {"application/jsonl": {"x-itemSchema": result}}}
    else:
        success = {"description": "Done.", **_content("application/json", result)}
    described: dict[str, Any] = {
        "operationId": operation.name,
        "description": operation.description,
        # The Python client reads this to decide whether a call whose answer was lost may be sent again.
        "x-idempotent": operation.idempotent,
        "security": [{"bearer": [operation.scope] if operation.scope else []}],
        "requestBody": {"required": True, **_content("application/json", arguments)},
        "responses": {"200": success, "default": {"$ref": "#/components/responses/Error"}},
    }
    if operation.body == "upload":
        described["requestBody"] = {"required": True, **_content("application/jsonl", {"type": "string"})}
        described["parameters"] = [
            {"name": name, "in": "query", "required": name in arguments["required"], "schema": schema}
            for name, schema in arguments["properties"].items()
        ]
    return described


def _content(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {media_type: {"schema": schema}}}
