"""What the settings pages' forms share."""

from ax_evals.errors import AlreadyExists, FailedPrecondition, InvalidArgument, ResourceExhausted
from ax_evals.server.core.access import Caller
from ax_evals.server.web.state import Request

# Refusals that are shown beside the form, since the person can put them right there.
CORRECTABLE = (InvalidArgument, AlreadyExists, FailedPrecondition, ResourceExhausted)


def field(request: Request, name: str) -> str:
    """A field of the checked form, which is empty if it was not sent."""
    return str(request.state["form"].get(name, ""))


def page_org(request: Request, caller: Caller) -> str | None:
    """The organization that a form was shown for, though another tab may have switched the session since."""
    return (request.method == "POST" and field(request, "org_id")) or caller.org_id


def shown_at(request: Request, path: str) -> Request:
    """The request as if it were for `path`, so that links on a form's result page do not lead to the POST URL."""
    return Request({**request.scope, "path": path})
