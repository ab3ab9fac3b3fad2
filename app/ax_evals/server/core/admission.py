"""Asks the database to admit a call and resolve its ids, in one round trip."""

from ax_evals.server.core.access import Caller
from ax_evals.server.core.arguments import Arguments
from ax_evals.server.core.db.session import Row, Session
from ax_evals.server.core.fields import UUID
from ax_evals.server.core.operation import Operation

# The arguments that name a record, parents first. A new one also needs its lookup in the SQL function resolve_chain.
CHAIN = ("org_id", "agent_id", "eval_id", "dataset_id", "run_id", "base_run_id")


async def enter(session: Session, caller: Caller, operation: Operation, args: Arguments) -> Row:
    """The caller's role, and an id for each link of CHAIN: None if the call names no such record."""
    given = args.__dict__
    org_id, org_name = id_or_name(given.get("org_id"))
    links = [link for link in CHAIN[1:] if given.get(link) is not None]
    references = [id_or_name(given[link]) for link in links]
    (entered,) = await session.rows(
        "enter",
        credential_id=caller.credential_id,
        scopes=list(caller.scopes),
        org_id=org_id,
        org_name=org_name,
        operation=operation.name,
        least_role=operation.role,
        needs_evals=operation.within == "evals",
        links=links or None,
        ids=[by_id for by_id, _ in references],
        names=[by_name for _, by_name in references],
    )
    resolved = zip(links, entered.pop("ids") or (), strict=True)
    return dict.fromkeys(CHAIN) | entered | dict(resolved)


def id_or_name(reference: str | None) -> tuple[str | None, str | None]:
    return (reference, None) if reference and UUID.fullmatch(reference) else (None, reference)
