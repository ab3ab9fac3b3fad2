"""The endpoints that clients call themselves. Their errors have the shape of RFC 6749 5.2."""

from functools import wraps

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import InvalidRequestError
from starlette.responses import Response

from ax_evals.errors import InvalidArgument, ResourceExhausted, Unavailable
from ax_evals.server.web.bodies import read_at_most
from ax_evals.server.web.console.frame import Endpoint
from ax_evals.server.web.oauth.code_flow import add_code_flow
from ax_evals.server.web.oauth.discovery import GRANT_TYPES
from ax_evals.server.web.oauth.refresh_flow import RefreshFlow
from ax_evals.server.web.oauth.registration import count_registration, read_metadata, register_client
from ax_evals.server.web.oauth.revocation import Revocation
from ax_evals.server.web.oauth.server import FormRequest, Server, respond
from ax_evals.server.web.oauth.service_flow import ServiceFlow
from ax_evals.server.web.sign_in.throttle import client_network
from ax_evals.server.web.state import Request

_MAX_BODY_BYTES = 16 * 1024


def _oauth_errors(endpoint: Endpoint) -> Endpoint:
    @wraps(endpoint)
    async def guarded(request: Request) -> Response:
        try:
            return await endpoint(request)
        except OAuth2Error as error:
            return respond(*error())
        except InvalidArgument as error:
            return respond(*InvalidRequestError(error.message)())
        except (ResourceExhausted, Unavailable) as error:
            body = {"error": "temporarily_unavailable", "error_description": error.message}
            return respond(error.status, body, [("Retry-After", str(getattr(error, "retry_after", 1)))])

    return guarded


async def _client_form(request: Request) -> FormRequest:
    form = FormRequest(request, await read_at_most(request, _MAX_BODY_BYTES))
    form.take_public_client_from_header()
    return form


@_oauth_errors
async def token(request: Request) -> Response:
    form = await _client_form(request)
    form.check_resource()
    if form.payload.grant_type is None:
        raise InvalidRequestError("Send grant_type, in a body of type application/x-www-form-urlencoded.")
    if form.payload.grant_type not in GRANT_TYPES:
        raise OAuth2Error(f"grant_type must be {' or '.join(GRANT_TYPES)}.", error="unsupported_grant_type")

    def issue(server: Server) -> Response:
        add_code_flow(server)
        server.register_grant(RefreshFlow)
        server.register_grant(ServiceFlow)
        return server.create_token_response(form)

    return await Server.run(request, issue)


@_oauth_errors
async def revoke(request: Request) -> Response:
    form = await _client_form(request)

    def end(server: Server) -> Response:
        server.register_endpoint(Revocation(server))
        return server.create_endpoint_response(Revocation.ENDPOINT_NAME, form)

    return await Server.run(request, end)


@_oauth_errors
async def register(request: Request) -> Response:
    metadata = read_metadata(await read_at_most(request, _MAX_BODY_BYTES))
    await count_registration(request, f"registration from {client_network(request)}")
    async with request.state["service"].database.transaction("ax_auth", share="oauth") as session:
        return respond(201, await register_client(session, metadata), [])
