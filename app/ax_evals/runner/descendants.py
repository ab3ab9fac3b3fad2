"""Finding and killing the processes that a process started. Only Linux lists them."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress


def children_of(process: int, thread: int | None = None) -> list[int]:
    """Those that one thread of the process started, or any thread."""
    children: list[int] = []
    # Not pathlib, whose first use in each forked keeper would copy many pages of memory.
    with suppress(OSError):
        for each in [thread] if thread else os.listdir(f"/proc/{process}/task"):  # noqa: PTH208
            with suppress(OSError), open(f"/proc/{process}/task/{each}/children", "rb") as listing:  # noqa: PTH123
                children += map(int, listing.read().split())
    return children


def kill_with_descendants(processes: Iterable[int]) -> None:
    for process in processes:
        with suppress(OSError):
            if os.name == "posix":
                os.kill(process, signal.SIGSTOP)  # So that it starts no more.
                kill_with_descendants(children_of(process))
            os.kill(process, getattr(signal, "SIGKILL", signal.SIGTERM))
