"""Every operation as `POST /api/v1/<name>`."""

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from ax_evals.errors import AxError, NotFound
from ax_evals.server.core import json_values
from ax_evals.server.core.access import Caller
from ax_evals.server.core.service import Service
from ax_evals.server.registry import operations
from ax_evals.server.web.bodies import read_body, stream_body
from ax_evals.server.web.responses import error_response, json_response, started


async def call_operation(request: Request) -> Response:
    service: Service = request.state.service
    caller: Caller = request.state.caller
    try:
        response = await _respond(request, service, caller)
    except AxError as error:
        response = error_response(error, service.settings)
    response.headers["X-Request-Id"] = caller.request_id
    return response


async def _respond(request: Request, service: Service, caller: Caller) -> Response:
    settings = service.settings
    operation = operations().get(request.path_params["name"])
    if operation is None:
        raise NotFound("There is no such operation. /api/v1/openapi.json lists them.")
    if operation.body == "upload":
        body = stream_body(request, "max_import_bytes", settings)
        return json_response(await service.upload(caller, operation, dict(request.query_params), body))
    arguments = json_values.parse(await read_body(request, settings) or b"{}", "The request", settings)
    if operation.body == "download":
        chunks = await started(service.download(caller, operation, arguments))
        return StreamingResponse(chunks, media_type="application/jsonl", headers={"Cache-Control": "no-store"})
    return json_response(await service.run(caller, operation, arguments))
