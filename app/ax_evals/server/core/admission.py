"""Asks the database to admit a call and resolve its ids, and words the refusals."""

from typing import Any

from ax_evals.errors import AxError, NotFound, PermissionDenied, Unauthenticated
from ax_evals.server.core.access import Caller, Scope
from ax_evals.server.core.arguments import Arguments
from ax_evals.server.core.db.session import Row, Session
from ax_evals.server.core.fields import UUID
from ax_evals.server.core.operation import Operation

CHAIN = ("org_id", "agent_id", "eval_id", "dataset_id", "run_id", "base_run_id")

# None of these repeats the id, so another tenant's id and one that never existed read alike.
_REFUSALS: dict[str, tuple[type[AxError], str]] = {
    "credential": (Unauthenticated, "This credential has been revoked. Sign in again."),
    "membership": (PermissionDenied, "You are not a member of that organization. whoami lists the ones you can use."),
    "departure": (
        PermissionDenied,
        "This credential was issued before you were last removed from the organization. Sign in again.",
    ),
    "client": (
        PermissionDenied,
        "This organization allows only its own OAuth clients. Ask one of its admins for one.",
    ),
    "role": (PermissionDenied, "{name} needs the {role} role in this organization. Ask one of its admins."),
    "entitlement": (
        PermissionDenied,
        "Agent evals are not enabled for this organization. Ask the service's operator to enable them.",
    ),
    "agent_id": (NotFound, "agent_id matches no agent in this organization. agent_list shows them."),
    "eval_id": (NotFound, "eval_id matches no eval of this agent. eval_list shows them."),
    "dataset_id": (NotFound, "dataset_id matches no dataset of this eval. dataset_list shows them."),
    "run_id": (
        NotFound,
        "run_id matches no run of this eval and dataset. eval_runs shows their names and ids.",
    ),
    "base_run_id": (NotFound, "base_run_id matches no run of this eval. eval_runs shows them."),
}


async def enter(session: Session, caller: Caller, operation: Operation, args: Arguments) -> Row:
    references: dict[str, Any] = {}
    for link in CHAIN:
        reference = args.__dict__.get(link)
        is_id = reference is not None and UUID.fullmatch(reference) is not None
        references[link] = reference if is_id else None
        references[f"{link}_name"] = None if is_id else reference
    (entered,) = await session.rows(
        "enter",
        credential_id=caller.credential_id,
        unchecked_token=None,
        least_role=operation.role,
        needs_evals=operation.within == "evals",
        may_reveal=Scope.REVEAL in caller.scopes,
        **references,
    )
    problem = entered.pop("problem")
    if problem:
        error, message = _REFUSALS[problem]
        raise error(message.format(name=operation.name, role=operation.role))
    return entered
