"""Every operation as `POST /api/v1/<name>`."""

from functools import partial

from starlette.responses import Response, StreamingResponse

from ax_evals.errors import AxError, NotFound
from ax_evals.server.core import json_values
from ax_evals.server.core.access import Caller
from ax_evals.server.core.service import Service
from ax_evals.server.registry import operations
from ax_evals.server.web.bodies import read_body, stream_import
from ax_evals.server.web.responses import error_response, json_response, started
from ax_evals.server.web.state import Request


async def call_operation(request: Request) -> Response:
    service = request.state["service"]
    caller = request.state["caller"]
    try:
        response = await _respond(request, service, caller)
    except AxError as error:
        response = error_response(error, service.settings)
    response.headers["X-Request-Id"] = caller.request_id
    return response


async def _respond(request: Request, service: Service, caller: Caller) -> Response:
    operation = operations().get(request.path_params["name"])
    if operation is None:
        raise NotFound("There is no such operation. /api/v1/openapi.json lists them.")
    if operation.body == "upload":
        upload = partial(service.upload, caller, operation, dict(request.query_params))
        return json_response(await stream_import(request, upload))
    arguments = json_values.parse_counted(await read_body(request) or b"{}", "The request", service.settings)
    if operation.body == "download":
        chunks = await started(service.download(caller, operation, arguments))
        return StreamingResponse(chunks, media_type="application/jsonl", headers={"Cache-Control": "no-store"})
    return json_response(await service.run(caller, operation, arguments))
