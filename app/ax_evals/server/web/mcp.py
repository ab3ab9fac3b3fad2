"""The operations that are tools, behind the SDK's streamable-HTTP transport."""

import json
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import mcp_types as types
import pydantic_core
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from mcp.shared.exceptions import MCPError
from starlette import requests
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from ax_evals.errors import AxError, InvalidArgument
from ax_evals.server.core import json_values
from ax_evals.server.core.arguments import validate
from ax_evals.server.core.operation import Operation
from ax_evals.server.core.schemas import Schema, input_schema, output_schema
from ax_evals.server.registry import operations, tools
from ax_evals.server.settings import Settings, is_loopback
from ax_evals.server.web import tool_calls
from ax_evals.server.web.bodies import read_body
from ax_evals.server.web.instructions import INSTRUCTIONS
from ax_evals.server.web.responses import error_response, json_response
from ax_evals.server.web.state import Request, State

Context = ServerRequestContext[Any, Request]


@cache
def describe_tool(operation: Operation) -> types.Tool:
    return types.Tool(
        name=operation.name,
        description=operation.description,
        input_schema=input_schema(operation.arguments),
        output_schema=output_schema(operation.returns),
        annotations=types.ToolAnnotations(
            read_only_hint=not operation.writes,
            destructive_hint=operation.effect in ("changes", "irreversible"),
            idempotent_hint=operation.idempotent,
            open_world_hint=False,
        ),
    )


def _tool_named(name: str) -> Operation | None:
    operation = operations().get(name)
    return operation if operation and operation.tool else None


def _tool_input_schema(name: str) -> Schema | None:
    operation = _tool_named(name)
    return input_schema(operation.arguments) if operation else None


async def _list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    scopes = _state(context)["caller"].scopes
    return types.ListToolsResult(tools=[describe_tool(tool) for tool in tools() if tool.allowed_by(scopes)])


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    operation = _tool_named(params.name)
    if operation is None:
        raise MCPError(types.INVALID_PARAMS, "NotFound: there is no such tool. tools/list shows them.")
    state = _state(context)
    try:
        text = await state["service"].run(state["caller"], operation, params.arguments or {})
    except AxError as error:
        return _refusal(error)
    return types.CallToolResult(content=[types.TextContent(text=text.decode())])


async def _add_structured_content(ctx: Context, call_next: CallNext) -> HandlerResult:
    """Added after the SDK has checked the result's envelope, which would otherwise copy the payload three times."""
    result = await call_next(ctx)
    if ctx.method == "tools/call" and isinstance(result, dict) and not result.get("isError"):
        result["structuredContent"] = json_values.decode(result["content"][0]["text"])
    return result


def _state(context: Context) -> State:
    assert context.request is not None, "the only transport is HTTP"
    return context.request.state


def _refusal(error: AxError) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=tool_calls.refusal_text(error))], is_error=True)


def _transport_security(settings: Settings) -> TransportSecuritySettings:
    public = urlsplit(settings.public_url)
    hosts, origins = [public.netloc], [settings.public_url, *settings.allowed_origins]
    if is_loopback(public.hostname or ""):
        local = ["localhost:*", "127.0.0.1:*", "[::1]:*"]
        hosts, origins = [*hosts, *local], [*origins, *(f"http://{host}" for host in local)]
    elif public.port is None:
        hosts.append(f"{public.netloc}:443")
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


class McpEndpoint:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        server: Server[Any] = Server(
            "ax-evals",
            version=version("ax-evals"),
            instructions=INSTRUCTIONS,
            get_tool_input_schema=_tool_input_schema,
            on_list_tools=_list_tools,
            on_call_tool=_call_tool,
        )
        server.middleware.append(_add_structured_content)
        self.security = TransportSecurityMiddleware(_transport_security(settings))
        self.manager = StreamableHTTPSessionManager(
            server,
            json_response=True,
            stateless=True,
            security_settings=self.security.settings,
            max_request_body_size=settings.max_request_bytes,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            body = await read_body(request)
        except AxError as error:
            await error_response(error, self.settings)(scope, receive, send)
            return
        if response := await self._answer_tool_call(request, body) or self._refuse_unparsable_call(body):
            await response(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.manager.handle_request(scope, replay, send)

    async def _answer_tool_call(self, request: Request, body: bytes) -> Response | None:
        call = tool_calls.recognize(request, body)
        if call is None or (operation := _tool_named(call.params.name)) is None:
            return None
        if wrong_host_or_origin := await self.security.validate_request(requests.Request(request.scope)):
            return wrong_host_or_origin
        try:
            payload = await request.state["service"].run(request.state["caller"], operation, call.params.arguments)
        except AxError as error:
            return tool_calls.refusal(call.id, error)
        return tool_calls.answer(call.id, payload)

    def _refuse_unparsable_call(self, body: bytes) -> Response | None:
        """The transport's parser stops at a lone surrogate or very deep JSON, without saying which field has it."""
        try:
            pydantic_core.from_json(body)
            return None
        except ValueError:
            pass
        try:
            message = json_values.parse_counted(body, "The request", self.settings)
        except InvalidArgument as error:
            return None if _has_bad_syntax(body) else _tool_error_response(None, error)
        match message:
            case {"method": "tools/call", "params": {"name": str(name), "arguments": arguments}}:
                if operation := _tool_named(name):
                    try:
                        validate(operation.arguments, arguments, self.settings)
                    except InvalidArgument as error:
                        return _tool_error_response(_request_id(message), error)
        return None


def _has_bad_syntax(body: bytes) -> bool:
    """The transport answers those itself. JSON that is only too deep, or has too long a number, is not among them."""
    try:
        json_values.parse_leniently(body)
    except (ValueError, RecursionError) as error:
        return isinstance(error, json.JSONDecodeError | UnicodeDecodeError)
    return False


def _request_id(message: dict[str, Any]) -> types.RequestId | None:
    """The message's id, if it is one that a reply can carry."""
    try:
        request_id = types.JSONRPCRequest(jsonrpc="2.0", id=message["id"], method=message["method"]).id
        json_values.check_unicode(str(request_id))
    except (KeyError, ValueError):
        return None
    return request_id


def _tool_error_response(request_id: types.RequestId | None, error: AxError) -> Response:
    if request_id is None:
        # A client would wait for ever on a successful response that answers none of its requests.
        problem = {"code": types.PARSE_ERROR, "message": tool_calls.refusal_text(error)}
        return json_response(json_values.encode({"jsonrpc": "2.0", "id": None, "error": problem}), error.status)
    result = _refusal(error).model_dump(by_alias=True, exclude_none=True)
    return json_response(json_values.encode({"jsonrpc": "2.0", "id": request_id, "result": result}))
