"""The authorization endpoint, where a person decides what a client may do.

Nothing is kept between the page and its answer. The form posts the same request back with the CSRF token of the
browser that was shown it, and the request is checked again.
"""

from functools import partial
from typing import Any

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import AuthorizationEndpointMixin, InvalidRequestError
from starlette.datastructures import FormData
from starlette.responses import Response

from ax_evals.errors import InvalidArgument
from ax_evals.server.core.access import Caller, Scope
from ax_evals.server.identity.redirects import destination, stays_on_device
from ax_evals.server.identity.scopes import CHOSEN, MEANINGS, in_order
from ax_evals.server.web.console.forms.confirming import confirm, sender
from ax_evals.server.web.console.frame import identify, public_page
from ax_evals.server.web.console.links import link, sign_in_path
from ax_evals.server.web.console.pages import redirect, render, render_form
from ax_evals.server.web.oauth.code_flow import Consent, add_code_flow
from ax_evals.server.web.oauth.documents import check_document_url, names_document, read_document
from ax_evals.server.web.oauth.models import Client
from ax_evals.server.web.oauth.registration import count_registration, save_client
from ax_evals.server.web.oauth.server import FormRequest, Server
from ax_evals.server.web.sign_in import sessions
from ax_evals.server.web.state import Request, state_of

_GETS_THE_COOKIE = "Its redirect URI would be sent the cookie that signs you in here. It needs another address."


@public_page
async def authorize(request: Request) -> Response:
    answer = state_of(request).get("form")
    # A client opens this page by itself, so the tab may well be locked. Denying works there too.
    caller = state_of(request).get("caller") if answer is None else await sender(request, may_be_locked=True)
    if caller:
        await identify(request, caller)
    try:
        asked = FormRequest(request, request.scope["query_string"])
        client_id = asked.payload.client_id or ""
        if names_document(client_id) and answer is None:
            check_document_url(client_id)
            if caller is None:  # Only a signed-in person can make this server fetch anything.
                return redirect(sign_in_path(request))
            await _learn_client(request, caller, client_id)
    except OAuth2Error as error:
        return _refusal_page(request, error)
    if answer is not None and answer.get("decision") == "allow":
        if answer.get("test_cases") == "reveal":
            await confirm(request, "connect a client that can reveal test cases")
        elif answer.get("administer") == "yes":
            await confirm(request, "connect a client that can manage the organization")
        elif caller and sessions.is_locked(caller):
            await confirm(request, "connect a client")
    return await Server.run(request, partial(_respond, request, asked, caller, answer))


async def _learn_client(request: Request, caller: Caller, url: str) -> None:
    """A client's metadata document is fetched for each consent, and the rest of the flow uses that copy."""
    await count_registration(request, f"documents for {caller.user_id}")
    metadata = await read_document(url)
    async with request.state["service"].database.transaction("ax_auth") as session:
        await save_client(session, url, "document", metadata)


def _respond(
    request: Request, asked: FormRequest, caller: Caller | None, answer: FormData | None, server: Server
) -> Response:
    settings = request.state["settings"]
    add_code_flow(server)
    try:
        flow = server.get_consent_grant(asked)
    except OAuth2Error as error:
        if not error.redirect_uri:  # RFC 6749 4.1.2.1: never to an address that is not the client's.
            return _refusal_page(request, error)
        if sessions.receives_cookie(settings, error.redirect_uri):
            return _refusal_page(request, InvalidRequestError(_GETS_THE_COOKIE))
        back = server.handle_error_response(asked, error)
        # RFC 9700 4.11.2: anyone can register a site, so only a trusted one is sent errors without a click.
        if caller and (stays_on_device(error.redirect_uri) or asked.client.origin == "issued"):
            return back
        return _refusal_page(request, error, back.headers["Location"])
    if sessions.receives_cookie(settings, flow.redirect_uri or ""):
        return _refusal_page(request, InvalidRequestError(_GETS_THE_COOKIE))
    if caller is None:
        return redirect(sign_in_path(request))
    offer = _Offer(server, flow, caller)
    if answer is None:
        return render_form(request, "consent.html", None, form_action=False, offer=offer)
    try:
        consent = offer.read(answer)
    except InvalidArgument as error:
        return render_form(request, "consent.html", error, form_action=False, offer=offer)
    return server.create_authorization_response(asked, consent, flow)


class _Offer:
    """What the consent page offers. The submitted form can choose only from this."""

    def __init__(self, server: Server, flow: AuthorizationEndpointMixin[Client, Any], caller: Caller) -> None:
        self.caller = caller
        self.client: Client = flow.client
        self.destination = destination(flow.redirect_uri or "")
        self.on_device = stays_on_device(flow.redirect_uri or "")
        self.publisher = destination(self.client.client_id) if self.client.origin == "document" else None
        organizations = server.wait(
            server.session.rows,
            "oauth_consent_organizations",
            session_id=caller.credential_id,
            client_org_id=self.client.org_id,
        )
        self.organizations = [org for org in organizations if org["takes_client"]]
        self.closed_to_it = [org for org in organizations if not org["takes_client"]]
        asked = (flow.request.scope or "").split()
        # It names the scopes shown, since a client's defaults can change before the answer comes.
        self.action = link("/oauth/authorize", **{**flow.request.payload.data, "scope": " ".join(asked)})
        self.scopes = {scope: MEANINGS[scope] for scope in asked if scope not in CHOSEN}
        self.may_reveal = self.client.may_have(Scope.REVEAL)
        self.may_administer = Scope.ADMIN in asked and any(org["role"] == "admin" for org in self.organizations)

    def read(self, answer: FormData) -> Consent | None:
        """None when the person declines."""
        if answer.get("decision") != "allow":
            return None
        org_id = str(answer.get("org_id"))
        if org_id not in (org["id"] for org in self.organizations):
            raise InvalidArgument("Choose one of the organizations that admit this client.")
        if self.may_reveal and answer.get("test_cases") not in ("hidden", "reveal"):
            raise InvalidArgument("Choose whether test cases stay hidden from this client.")
        granted = set(self.scopes)
        if self.may_reveal and answer["test_cases"] == "reveal":
            granted.add(Scope.REVEAL)
        if self.may_administer and answer.get("administer") == "yes":
            granted.add(Scope.ADMIN)
        return Consent(self.caller.credential_id, org_id, in_order(granted)) if granted else None


def _refusal_page(request: Request, error: OAuth2Error, back: str | None = None) -> Response:
    return render(request, "consent_refused.html", 400, error=error, back=back, destination=back and destination(back))
