"""The console's addresses. Paths hold only ids, so they outlive a renaming; keys and names travel in the query."""

from urllib.parse import quote, urlencode

from ax_evals.server.web.sign_in.addresses import asked_for, in_console, local_path
from ax_evals.server.web.state import Request


def link(path: str, /, **query: object) -> str:
    """None leaves a parameter out."""
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path


def with_query(request: Request, /, **changes: object) -> str:
    """This page with some query parameters changed."""
    return link(in_console(request, request.url.path), **{**request.query_params, **changes})


def org_path(request: Request, org_id: str | None = None) -> str:
    """What an organization's addresses start with. By default it is the organization of this page."""
    org_id = org_id or request.path_params.get("org_id")
    # Without one, the link finds its organization when it is followed.
    return in_console(request, f"/orgs/{quote(org_id)}" if org_id else "")


def eval_path(request: Request, agent_id: str, eval_id: str) -> str:
    return f"{org_path(request)}/agents/{agent_id}/evals/{eval_id}"


def sign_in_path(request: Request) -> str:
    """The sign-in page, which then leads back here."""
    return link(in_console(request, "/login"), next=local_path(asked_for(request)) if request.method != "POST" else "/")


def shown_at(request: Request, path: str) -> Request:
    """The request as if it were for `path`, so that links on a form's result page do not lead to the POST URL."""
    return Request({**request.scope, "path": org_path(request) + path})
