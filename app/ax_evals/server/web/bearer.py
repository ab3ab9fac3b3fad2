"""Admits only requests with a valid bearer token, and leaves their caller in `request.state["caller"]`.

The token is looked up on every request, so a revocation holds at once on every replica.
"""

from starlette.types import ASGIApp, Receive, Scope, Send

from ax_evals.errors import AxError, Unauthenticated
from ax_evals.server.identity.tokens import authenticate
from ax_evals.server.web.origins import addressed_origin
from ax_evals.server.web.responses import error_response
from ax_evals.server.web.state import Request


class BearerAuthentication:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        service = request.state["service"]
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        presented = scheme.lower() == "bearer"
        try:
            caller = await authenticate(service.database, token.strip()) if presented else None
            if caller is None:
                raise Unauthenticated("Send a valid token as `Authorization: Bearer <token>`, or sign in with OAuth.")
            service.rate_limiter.spend(caller.user_id)
        except AxError as error:
            origin = addressed_origin(request.headers, service.settings.public_url)
            as_addressed = service.settings.model_copy(update={"public_url": origin})
            await error_response(error, as_addressed, token_presented=presented)(scope, receive, send)
            return
        request.state["caller"] = caller
        await self.app(scope, receive, send)
