"""The stylesheet, script and icon, at addresses that change with their content so that browsers may keep them."""

from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import PurePath

from starlette.responses import Response

from ax_evals.server.web.state import Request

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {"Cache-Control": "public, max-age=31536000, immutable", "X-Content-Type-Options": "nosniff"}


@cache
def _assets() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in files("ax_evals.server.web.console").joinpath("static").iterdir()}


@cache
def asset_url(name: str) -> str:
    return f"/static/{name}?v={sha256(_assets()[name]).hexdigest()[:12]}"


async def serve_asset(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _assets():
        return Response(status_code=404)
    return Response(_assets()[name], headers=_HEADERS, media_type=_MEDIA_TYPES[PurePath(name).suffix])
