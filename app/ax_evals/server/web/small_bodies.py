"""Request bodies under a lower limit than the API's, since anyone may send them without signing in."""

from starlette.requests import Request

from ax_evals.errors import InvalidArgument
from ax_evals.server.settings import Settings
from ax_evals.server.web.bodies import read_body


async def read_at_most(request: Request, max_bytes: int) -> bytes:
    settings: Settings = request.app.state.settings
    if max_bytes >= settings.max_request_bytes:
        return await read_body(request, settings)
    try:
        return await read_body(request, settings.model_copy(update={"max_request_bytes": max_bytes}))
    except InvalidArgument:
        raise InvalidArgument(f"The request is cut short, or larger than {max_bytes:,} bytes.") from None
