"""Counts attempts in PostgreSQL, so that a limit holds across replicas."""

from datetime import timedelta
from ipaddress import IPv6Address, ip_address, ip_network
from math import ceil

from ax_evals.errors import ResourceExhausted
from ax_evals.server.core.db.pool import Database
from ax_evals.server.identity.tokens import token_digest
from ax_evals.server.web.state import Request


def client_network(request: Request) -> str:
    """The sender's address. With IPv6 it is their /64, since one machine has all of that to choose from."""
    try:
        address = ip_address(request.client.host if request.client else "")
    except ValueError:
        return "unknown"
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False))
    return str(address)


async def spend(database: Database, limits: dict[str, int], period: timedelta) -> None:
    """Counts one attempt under every key, or under none if any is at its limit for the period."""
    async with database.transaction("ax_auth") as session:
        for key, limit in limits.items():
            (count,) = await session.rows("attempt_spend", digest=token_digest(key), period=period)
            if count["used"] > limit:
                wait = count["seconds_left"]
                raise ResourceExhausted(f"Too many attempts. Try again in {ceil(wait / 60)} min.", wait)


async def refund(database: Database, limits: dict[str, int]) -> None:
    async with database.transaction("ax_auth") as session:
        for key in limits:
            await session.execute("attempt_refund", digest=token_digest(key))
