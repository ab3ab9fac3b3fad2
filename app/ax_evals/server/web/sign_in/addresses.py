"""Where the console is. Every page that reads the session's cookie is under one path, and nothing else is.

On a loopback address the path goes on with the session's tab key, as in `/console/~KEY/login`. sessions.py says why.
"""

import re

from starlette.responses import RedirectResponse, Response

from ax_evals.server.identity.redirects import CONSOLE_PATH
from ax_evals.server.web.state import Request, state_of

KEYED_PATH = CONSOLE_PATH + "/~{tab_key}"

_ROOT = re.compile(rf"^{CONSOLE_PATH}(/~[^/?]*)?(?=/)")
# Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks before they look.
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,8000}")


def tab_key(request: Request) -> str | None:
    """That of a session which this request started, or else the one in its address."""
    return state_of(request).get("new_tab_key") or request.path_params.get("tab_key")


def without_root(path: str) -> str:
    return _ROOT.sub("", path)


def in_console(request: Request, path: str = "") -> str:
    """The full address of `path`, for this tab."""
    key = tab_key(request)
    return (KEYED_PATH.format(tab_key=key) if key else CONSOLE_PATH) + without_root(path)


def asked_for(request: Request) -> str:
    """The request's own path and query within the console, spelled as the browser sent them."""
    path, query = request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
    return without_root(f"{path}?{query}" if query else path).replace("\\", "%5C")


def local_path(wanted: object) -> str:
    """Where to go after signing in: the path asked for if it is on this site, or else the home page."""
    return wanted if isinstance(wanted, str) and _LOCAL_PATH.fullmatch(wanted) else "/"


def moved_to(url: str) -> Response:
    """The same request, at its full address."""
    return RedirectResponse(url, 307, {"Cache-Control": "no-store"})


async def enter_console(request: Request) -> Response:
    """Answers the addresses outside the console, which people, OAuth clients and identity providers are given."""
    return moved_to(in_console(request, asked_for(request)))
