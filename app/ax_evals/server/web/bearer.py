"""Admits only requests with a valid bearer token, and leaves their caller in `request.state.caller`.

Whose a token is never changes, so that is remembered. Whether it is still valid is asked on every request: by
`enter()`, in a round trip that the operation makes anyway, or else here, before any of the response is sent.
"""

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ax_evals.errors import AxError, Unauthenticated
from ax_evals.server.core.access import Caller
from ax_evals.server.core.service import Service
from ax_evals.server.identity.tokens import authenticate, token_digest
from ax_evals.server.web.origins import addressed_origin
from ax_evals.server.web.responses import error_response

_REMEMBERED_TOKENS = 10_000
# A larger body is not even read until its token has been checked.
_SMALL_BODY_BYTES = 2**16
_NO_VALID_TOKEN = "Send a valid token as `Authorization: Bearer <token>`, or sign in with OAuth."


class BearerAuthentication:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._owners: dict[bytes, Caller] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service: Service = scope["state"]["service"]
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        presented, token = scheme.lower() == "bearer", token.strip()

        def refusal(error: AxError) -> Response:
            origin = addressed_origin(headers, service.settings.public_url)
            as_addressed = service.settings.model_copy(update={"public_url": origin})
            return error_response(error, as_addressed, token_presented=presented)

        try:
            if not presented:
                raise Unauthenticated(_NO_VALID_TOKEN)
            caller = self._recall(token, headers) or await self._look_up(service, token)
        except AxError as error:
            await refusal(error)(scope, receive, send)
            return

        refused = False

        async def send_if_valid(message: Message) -> None:
            nonlocal refused
            if caller.unchecked_token and not refused:
                try:
                    await self._look_up(service, token)
                    caller.unchecked_token = None
                except AxError as error:
                    refused = True
                    await refusal(error)(scope, receive, send)
            if not refused:
                await send(message)

        scope["state"]["caller"] = caller
        try:
            service.rate_limiter.spend(caller.user_id)
            answer = self.app
        except AxError as error:
            answer = refusal(error)
        await answer(scope, receive, send_if_valid)

    def _recall(self, token: str, headers: Headers) -> Caller | None:
        digest = token_digest(token)
        owner = self._owners.get(digest)
        if owner is None or int(headers.get("content-length", _SMALL_BODY_BYTES)) >= _SMALL_BODY_BYTES:
            return None
        return Caller(owner.credential_id, owner.user_id, owner.org_id, owner.client_id, owner.scopes, digest)

    async def _look_up(self, service: Service, token: str) -> Caller:
        digest = token_digest(token)
        self._owners.pop(digest, None)
        caller = await authenticate(service.database, token)
        if caller is None:
            raise Unauthenticated(_NO_VALID_TOKEN)
        self._owners[digest] = caller
        if len(self._owners) > _REMEMBERED_TOKENS:
            del self._owners[next(iter(self._owners))]
        return caller
