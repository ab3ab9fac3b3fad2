"""The database that a command works on: the configured one, or an embedded cluster shared between commands."""

import fcntl
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from ax_evals.errors import AxError, InvalidArgument
from ax_evals.server.core.db.embedded_cluster import Cluster, try_lock

WATCH_SECONDS = 1.0


@contextmanager
def database_url(configured: str | None, data_dir: Path) -> Iterator[str]:
    """Yields the configured URL, or else the embedded cluster's, which its last user stops."""
    if configured:
        yield configured
        return
    cluster = Cluster(data_dir / "postgres")
    turn = FileLock(data_dir / "postgres.lock")
    with ExitStack() as stack:
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            users = stack.enter_context((data_dir / "postgres.users").open("a"))
        except OSError as error:
            raise InvalidArgument(f"AX_DATA_DIR: cannot write to {data_dir} ({error.strerror}).") from error
        # The kernel drops a killed user's share, so the count of users is never wrong.
        with turn:
            fcntl.flock(users, fcntl.LOCK_SH)
            cluster.start()
        try:
            with _restarting_after_crashes(cluster, turn):
                yield cluster.url()
        finally:
            with turn, users:
                if try_lock(users.fileno()) and cluster.directory.exists():
                    cluster.stop()


@contextmanager
def _restarting_after_crashes(cluster: Cluster, turn: FileLock) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        while not done.wait(WATCH_SECONDS) and cluster.directory.exists():
            try:
                with turn:
                    if not cluster.is_running():
                        cluster.start()
            except AxError as error:
                print(error.message, file=sys.stderr)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
