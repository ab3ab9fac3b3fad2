"""What the settings pages' forms share."""

from starlette.requests import Request

from ax_evals.errors import AlreadyExists, FailedPrecondition, InvalidArgument, ResourceExhausted
from ax_evals.server.core.access import Caller

# Refusals that are shown beside the form, since the person can put them right there.
CORRECTABLE = (InvalidArgument, AlreadyExists, FailedPrecondition, ResourceExhausted)


def field(request: Request, name: str) -> str:
    """A field of the checked form, which is empty if it was not sent."""
    return str(request.state.form.get(name, ""))


def page_org(request: Request, caller: Caller) -> str | None:
    """The organization that a form was shown for, though another tab may have switched the session since."""
    return (request.method == "POST" and field(request, "org_id")) or caller.org_id


def shown_at(request: Request, path: str) -> Request:
    """For a page that answers a form sent to another path: its links must lead to the page, and not to the form's."""
    return Request({**request.scope, "path": path})
