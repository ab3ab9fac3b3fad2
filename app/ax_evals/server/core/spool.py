"""Keeps an upload in an unnamed file, within its organization's share of the disk."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import IO

from ax_evals.errors import Unavailable
from ax_evals.server.core.capacity import Capacity
from ax_evals.server.core.logs import log
from ax_evals.server.settings import MIB

# The share is taken in steps, so that a body sent in tiny pieces leaves few to give back.
_STEP_BYTES = MIB


async def within_share(
    body: AsyncIterator[bytes], capacity: Capacity, held: ExitStack, holder: str
) -> AsyncGenerator[bytes, None]:
    """The same chunks, counted as being on disk until `held` closes."""
    uncounted = 0
    async for chunk in body:
        uncounted += len(chunk)
        if uncounted >= _STEP_BYTES:
            capacity.hold_spool(held, holder, uncounted)
            uncounted = 0
        yield chunk
    capacity.hold_spool(held, holder, uncounted)


async def spooled(body: AsyncIterator[bytes], capacity: Capacity, held: ExitStack, holder: str) -> IO[bytes]:
    """The file, at its start. It lasts until `held` closes."""
    try:
        spool = TemporaryFile()  # noqa: SIM115
        held.callback(_close, spool)
        async for chunk in within_share(body, capacity, held, holder):
            spool.write(chunk)
        spool.seek(0)
    except OSError as error:
        log.error("spool_failed", reason=error.strerror)
        raise Unavailable("The server has no room for the upload just now. Nothing was imported; retry.") from None
    return spool


def _close(spool: IO[bytes]) -> None:
    with suppress(OSError):  # Closing writes what is buffered, which fails again on a full disk.
        spool.close()
