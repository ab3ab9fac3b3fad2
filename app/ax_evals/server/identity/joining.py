"""The invited person's side of an invitation."""

from ax_evals.errors import NotFound
from ax_evals.server.core.db.session import Row, Session

_GONE = "This invitation was already used, has expired or was withdrawn. Ask for a new link, or sign in."


async def find_invitation(session: Session, digest: bytes) -> Row:
    invitation = await session.row("invitation_of_link", digest=digest)
    if invitation is None:
        raise NotFound(_GONE)
    return invitation


async def accept_invitation(session: Session, invitation: Row, user_id: str) -> str:
    """Returns the organization joined. Start the session after this, so that it is newer than any removal."""
    org_id: str = await session.value("invitation_accept", digest=invitation["digest"], user_id=user_id)
    return org_id
