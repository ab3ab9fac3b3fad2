"""A form takes effect once. Sent again, to any replica, it gets the response that it got the first time.

Each form carries a random id. The response may hold a secret, so it is stored encrypted, under a key made from that
id and the form's other fields. The database holds none of them.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from starlette.responses import Response

from ax_evals.errors import AlreadyExists, InDoubt, Unavailable
from ax_evals.server.identity.tokens import token_digest
from ax_evals.server.web.console.forms.keeping import what_it_asks
from ax_evals.server.web.console.forms.reading import field
from ax_evals.server.web.sign_in import sessions
from ax_evals.server.web.sign_in.addresses import asked_for
from ax_evals.server.web.sign_in.sealing import seal, unseal
from ax_evals.server.web.state import Request

_POLL_SECONDS, _POLLS = 0.2, 300


@dataclass(frozen=True)
class _Outcome:
    # The browser's cookie before and after. Once it has signed out, it cannot see the response again.
    cookies: list[str | None]
    status: int
    headers: dict[str, str]
    body: bytes


async def once(request: Request, act: Callable[[], Awaitable[Response]]) -> Response:
    """`act` answers a refusal with a status of 400 or more, and then the form can be sent again."""
    if not field(request, "form_id"):
        return await act()
    # With other contents it is another form, as after going back and changing a field.
    secret = json.dumps([asked_for(request), what_it_asks(request.state["form"])])
    if earlier := await _claim(request, secret):
        return earlier
    response = await act()
    with suppress(Unavailable):  # The person still learns what happened, and the claim keeps a repeat from acting.
        await _settle(request, secret, response)
    return response


async def _settle(request: Request, secret: str, response: Response) -> None:
    async with request.state["service"].database.transaction("ax_auth") as session:
        # A write that is in doubt may have happened, so a reload must not make it again.
        if response.status_code >= 400 and response.status_code != InDoubt.status:
            await session.execute("sent_form_release", digest=token_digest(secret))
        else:
            cookies = [sessions.sent_cookie(request), sessions.cookie(request)]
            outcome = _Outcome(cookies, response.status_code, dict(response.headers), bytes(response.body))
            await session.execute("sent_form_finish", digest=token_digest(secret), outcome=seal(secret, outcome))


async def _claim(request: Request, secret: str) -> Response | None:
    """None if this request is the one to act. While an earlier one is at work, it waits without a connection."""
    digest = token_digest(secret)
    for _ in range(_POLLS):
        async with request.state["service"].database.transaction("ax_auth") as session:
            if await session.execute("sent_form_claim", digest=digest, lifetime=sessions.SESSION_LIFETIME):
                return None
            earlier = await session.row("sent_form", digest=digest)
        if earlier and earlier["settled"]:
            outcome = earlier["outcome"] and unseal(secret, earlier["outcome"], _Outcome)
            if outcome and sessions.sent_cookie(request) in outcome.cookies:
                return Response(outcome.body, outcome.status, outcome.headers)
            break
        await asyncio.sleep(_POLL_SECONDS)
    raise AlreadyExists("This form was already sent, so it was not carried out again. Open its page to see the result.")
