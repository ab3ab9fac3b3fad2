"""The keeper: a process that runs none of the user's code, and kills a worker with everything that the worker started.

It holds one end of a socket, the lifeline, and the engine holds the other. The engine ends a worker by closing its
end, and the system closes it if the engine dies, even by `kill -9`.
"""

import ctypes
import os
import select
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

from ax_evals.runner.descendants import children_of

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36

libc = ctypes.CDLL(None)


def fork_under_a_keeper(lifeline: int, workers_own: Iterable[int]) -> None:
    """Returns in a new process, the worker. The calling process becomes its keeper, and never returns."""
    if sys.platform == "linux":
        # Descendants whose parents die become this process's children, even those that left the process group.
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    worker = os.fork()
    if worker == 0:
        os.close(lifeline)
        os.setpgid(0, 0)
        if sys.platform == "linux":
            libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        return
    try:
        for descriptor in workers_own:
            os.close(descriptor)
        status = _watch(worker, lifeline)
        _kill_descendants(worker)
        os.write(lifeline, str(-signal.SIGKILL if status is None else status).encode())
    finally:
        os._exit(0)


def _watch(worker: int, lifeline: int) -> int | None:
    """Waits for the worker to end, and gives its exit status. Gives None if it is to be killed."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    poll = select.poll()  # Not select(), which fails on a descriptor past 1,023.
    for descriptor in (lifeline, woken):
        poll.register(descriptor, select.POLLIN)
    while True:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == worker:
                return os.waitstatus_to_exitcode(ended[1])
        if lifeline in dict(poll.poll()):
            with suppress(OSError):
                os.kill(worker, signal.SIGKILL)
            return None
        os.read(woken, 1024)


def _kill_descendants(worker: int) -> None:
    with suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            for child in children_of(os.getpid()):
                with suppress(OSError):
                    os.kill(child, signal.SIGKILL)
            os.wait()
