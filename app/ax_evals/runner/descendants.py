"""Finding the processes that a process started."""

from contextlib import suppress
from pathlib import Path


def children_of(process: int, thread: int | None = None) -> list[int]:
    """Those that one thread of the process started, or any thread. Only Linux tells."""
    children: list[int] = []
    with suppress(OSError):
        for listing in Path(f"/proc/{process}/task").glob(f"{thread or '*'}/children"):
            children += map(int, listing.read_text().split())
    return children
