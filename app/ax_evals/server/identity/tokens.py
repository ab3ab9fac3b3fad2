"""Opaque tokens. They are random, so a plain SHA-256 is all that needs storing."""

from hashlib import sha256
from secrets import token_urlsafe
from typing import Literal

from ax_evals.server.core.access import Caller
from ax_evals.server.core.db.pool import Database
from ax_evals.server.core.db.session import Session

TokenKind = Literal["bearer", "cookie"]


def new_token(prefix: str = "ax") -> str:
    return f"{prefix}_{token_urlsafe(32)}"


def token_digest(token: str) -> bytes:
    return sha256(token.encode(errors="replace")).digest()


async def authenticate(database: Database, token: str, kind: TokenKind = "bearer") -> Caller | None:
    row = await database.row("authenticate", digest=token_digest(token), kind=kind)
    return Caller(scopes=frozenset(row.pop("scopes")), **row) if row else None


async def revoke_everything(session: Session, user_id: str) -> None:
    """Revokes the user's sessions, tokens, connected apps and the invitations that they made."""
    # Again until none is left, since a credential may have been issuing another just then.
    while await session.execute("credentials_revoke_all", user_id=user_id):
        pass
    await session.execute("invitations_revoke_all", user_id=user_id)
