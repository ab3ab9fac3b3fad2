"""One private PostgreSQL cluster on a Unix socket: created, started and stopped."""

import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ax_evals.errors import FailedPrecondition, Unavailable
from ax_evals.server.core.db.embedded_binaries import server_binaries

SUPERUSER = "ax"
PATIENCE_SECONDS = 300  # crash recovery replays the log before the server answers


class Cluster:
    """Calls on one directory must not overlap; `embedded.database_url` takes turns between processes."""

    def __init__(self, directory: Path, settings: Mapping[str, str] | None = None) -> None:
        self.directory = directory.resolve()
        self.settings = dict(settings or {})
        self.log_path = self.directory.with_suffix(".log")
        # A socket's path holds about 100 bytes, so it cannot live under a directory of the user's choosing.
        self.socket_dir = Path("/tmp") / f"ax-evals-{hashlib.sha256(bytes(self.directory)).hexdigest()[:16]}"

    def url(self, database: str = "postgres", user: str = SUPERUSER) -> str:
        return f"postgresql://{user}@/{database}?host={self.socket_dir}&port={self.settings.get('port', '5432')}"

    def is_running(self) -> bool:
        """Every server process inherits a lock on the directory, which unlike a pid file cannot go stale."""
        with _opened(self.directory) as descriptor:
            return not try_lock(descriptor)

    def start(self) -> None:
        """Returns once the cluster accepts connections, whoever started it."""
        if not self.directory.exists():
            self._create()
        launched = False
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if not self.is_running():
                if launched:
                    break
                self._launch()
                launched = True
            elif self._is_ready():
                return
            time.sleep(0.005)
        raise self._failure("start")

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        if self.is_running() and (pid := self.pid()):
            with suppress(ProcessLookupError):
                os.kill(pid, how)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.is_running():
            if time.monotonic() > deadline:
                raise self._failure("stop")
            time.sleep(0.005)
        with suppress(OSError):
            self.socket_dir.rmdir()

    def pid(self) -> int | None:
        return next(map(int, self._pid_file()), None)

    def _pid_file(self) -> list[str]:
        try:
            return (self.directory / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return []

    def _is_ready(self) -> bool:
        lines = self._pid_file()
        return bool(lines) and lines[-1].strip() in ("ready", "standby")

    def _create(self) -> None:
        # Built aside and renamed, so that an interrupted first start leaves no half-made cluster.
        draft = self.directory.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700, parents=True)
        if os.geteuid() == 0:
            accounts = {account.pw_name: account for account in pwd.getpwall()}
            account = accounts.get("postgres") or pwd.getpwnam("nobody")
            os.chown(draft, account.pw_uid, account.pw_gid)
        options = ["--username", SUPERUSER, "--auth=trust", "--encoding=UTF8", "--locale=C"]
        if self.settings.get("fsync") == "off":
            options.append("--no-sync")
        if self._spawn(server_binaries() / "initdb", draft, options).wait():
            raise self._failure("be created")
        draft.rename(self.directory)

    def _launch(self) -> None:
        binaries = server_binaries(major=int((self.directory / "PG_VERSION").read_text()))
        self._prepare_socket_dir()
        (self.directory / "postmaster.pid").unlink(missing_ok=True)
        settings = {
            "listen_addresses": "",
            "port": "5432",
            "unix_socket_directories": str(self.socket_dir),
            # An error's detail and statement can quote a held-out case.
            "log_error_verbosity": "terse",
            "log_min_error_statement": "panic",
            "log_checkpoints": "off",
            **self.settings,
        }
        server = self._spawn(binaries / "postgres", self.directory, [f"--{k}={v}" for k, v in settings.items()])
        threading.Thread(target=server.wait, daemon=True).start()

    def _prepare_socket_dir(self) -> None:
        """Whoever can enter this directory is the superuser, so it must be the cluster owner's alone."""
        owner = self.directory.stat()
        with suppress(FileExistsError):
            self.socket_dir.mkdir(mode=0o700)
            os.chown(self.socket_dir, owner.st_uid, -1)
        found = self.socket_dir.lstat()
        if found.st_uid != owner.st_uid or found.st_mode != 0o40700:
            raise FailedPrecondition(f"{self.socket_dir} is not private to the embedded database. Remove it.")
        for stale in self.socket_dir.glob(".s.PGSQL.*"):
            stale.unlink()

    def _spawn(self, program: Path, directory: Path, options: list[str]) -> subprocess.Popen[bytes]:
        owner = directory.stat()
        as_root = os.geteuid() == 0
        with _opened(directory) as descriptor, self.log_path.open("ab") as log:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            # PostgreSQL refuses to run as root, and its own account may be unable to walk down to the directory
            # (under /root, say). The inherited descriptor reaches it without opening up any parent.
            path = f"/proc/self/fd/{descriptor}" if as_root and sys.platform == "linux" else directory
            return subprocess.Popen(
                [program, "-D", path, *options],
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[descriptor],
                start_new_session=True,
                user=owner.st_uid if as_root else None,
                group=owner.st_gid if as_root else None,
                extra_groups=[] if as_root else None,
            )

    def _failure(self, action: str) -> Unavailable:
        tail = "\n".join(self.log_path.read_text(errors="replace").splitlines()[-5:])
        return Unavailable(f"The embedded PostgreSQL could not {action}. {self.log_path} ends:\n{tail}")


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _opened(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
