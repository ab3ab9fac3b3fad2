"""A page's calls to the operations, with refusals in a person's words."""

from typing import Any, get_args

from ax_evals.errors import AxError, NotFound, PermissionDenied
from ax_evals.records.identity import Role
from ax_evals.server.core.operation import Operation, Payload
from ax_evals.server.web.state import Request

NOT_HERE = "That is not in this organization. It may have been deleted."
_ROLES = get_args(Role)
_NEEDS = {"member": "a member or an admin", "admin": "an admin"}
# Fields whose label is not simply their name.
_LABELS = {"case_key": "Key", "expires_in_days": "Expires", "redirect_uris": "Redirect URIs", "query": "Search"}


async def call(request: Request, name: str, /, **arguments: Any) -> Payload:
    """As the signed-in person, in the organization that the page's address names."""
    service, caller = request.state["service"], request.state["caller"]
    operation = service.operations[name]
    if operation.within != "account":
        arguments = {"org_id": request.path_params["org_id"]} | arguments
    try:
        return await service.call(caller, name, **arguments)
    except AxError as error:
        error.message, error.advice = _reworded(request, operation, error), ""
        raise


def require_role_for(request: Request, name: str) -> None:
    """Refuses early someone whom the operation would refuse, for a page that does other work before it calls."""
    if lacking := _lacking_role(request, request.state["service"].operations[name]):
        raise PermissionDenied(lacking)


def _lacking_role(request: Request, operation: Operation) -> str | None:
    organization = request.state["identity"]["current_organization"]
    if organization and operation.role and _ROLES.index(role := organization["role"]) < _ROLES.index(operation.role):
        return f"You are a {role} in {organization['name']}, and only {_NEEDS[operation.role]} can do this."
    return None


def _reworded(request: Request, operation: Operation, error: AxError) -> str:
    """An operation's message names arguments and tools, which is no help in a browser."""
    if isinstance(error, NotFound):
        return NOT_HERE
    if isinstance(error, PermissionDenied) and (lacking := _lacking_role(request, operation)):
        return lacking
    if error.argument in ("page_token", "events_page_token", "assertions_page_token"):
        return "This link to a later page no longer works. Start again from the first page."
    return on_screen(error)


def on_screen(error: AxError) -> str:
    if error.fields:
        return " ".join(_sentence(path, problem) for path, problem in error.fields)
    return error.problem if error.argument else error.message


def _sentence(path: tuple[str | int, ...], problem: str) -> str:
    names = [part for part in path if isinstance(part, str) and part != "values"]
    text = f"{_LABELS.get(names[0], names[0].replace('_', ' '))}: {problem}" if names else problem
    return f"{text[:1].upper()}{text[1:]}."
