"""Settings of the engine's own process for as long as it has children."""

import resource
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ax_evals.runner.children.keeper import libc

_PR_SET_DUMPABLE = 4
_OPEN_FILES = 10_240


@contextmanager
def shielded() -> Iterator[None]:
    with ExitStack() as undo:
        core, files = resource.getrlimit(resource.RLIMIT_CORE), resource.getrlimit(resource.RLIMIT_NOFILE)
        undo.callback(resource.setrlimit, resource.RLIMIT_CORE, core)
        undo.callback(resource.setrlimit, resource.RLIMIT_NOFILE, files)
        # A crash, here or in a child, must not write test cases to a core file.
        resource.setrlimit(resource.RLIMIT_CORE, (0, core[1]))
        if 0 <= files[0] < _OPEN_FILES:  # Each child takes four.
            with suppress(ValueError, OSError):
                most = _OPEN_FILES if files[1] == resource.RLIM_INFINITY else min(files[1], _OPEN_FILES)
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, files[1]))
        if sys.platform == "linux":
            # The same user's processes can then no longer read this one's environment or memory through /proc.
            libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
            undo.callback(libc.prctl, _PR_SET_DUMPABLE, 1, 0, 0, 0)
        yield
