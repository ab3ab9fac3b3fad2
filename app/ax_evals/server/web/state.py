"""What a request carries in `request.state`."""

from contextlib import ExitStack
from typing import NotRequired, TypeAlias, TypedDict

from starlette import requests
from starlette.datastructures import FormData, UploadFile
from starlette.types import Scope

from ax_evals.server.core.access import Caller
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.service import Service
from ax_evals.server.settings import Settings


class State(TypedDict):
    service: Service
    settings: Settings
    # Closed when the request ends. The overload guard sets it.
    held: NotRequired[ExitStack]
    # Behind the bearer middleware, and on a page whose visitor is signed in.
    caller: NotRequired[Caller]
    # On a page that needs a session: what `whoami` says of the user.
    identity: NotRequired[Row]
    # On a page's POST, once it is known to come from this site.
    form: NotRequired[FormData]
    file: NotRequired[UploadFile]
    # The sender signed in with this very form.
    confirmed: NotRequired[bool]
    # What the response gives the browser, when the request changed its session.
    new_cookie: NotRequired[str]
    new_tab_key: NotRequired[str | None]


Request: TypeAlias = requests.Request[State]


def state_of(request: Request) -> State:
    """For the entries that may be missing: Starlette's `request.state` has no `get`."""
    state: State = request.scope["state"]
    return state


def holder_of(scope: Scope) -> str:
    """Whose share a request uses. Everyone who has not signed in has one between them."""
    caller: Caller | None = scope["state"].get("caller")
    return caller.holder if caller else ""
