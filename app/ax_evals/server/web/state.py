"""What a request carries in `request.state`."""

from typing import NotRequired, TypeAlias, TypedDict

from starlette import requests
from starlette.datastructures import FormData

from ax_evals.server.core.access import Caller
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.service import Service
from ax_evals.server.settings import Settings


class State(TypedDict):
    service: Service
    settings: Settings
    # Behind the bearer middleware.
    caller: NotRequired[Caller]
    # On a page that needs a session: what `whoami` says of the user.
    identity: NotRequired[Row]
    # On a page's POST, once its CSRF token has been checked.
    form: NotRequired[FormData]


Request: TypeAlias = requests.Request[State]
