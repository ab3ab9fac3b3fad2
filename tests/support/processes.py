"""Real processes for tests: a throwaway PostgreSQL cluster, and `ax serve` on a loopback port."""

import asyncio
import atexit
import functools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import asyncpg
import httpx2

from ax_evals.server.core.db.embedded_cluster import SUPERUSER, Cluster

AX = str(Path(sys.executable).with_name("ax"))
THROWAWAY = {"fsync": "off", "full_page_writes": "off", "max_connections": "300"}


@functools.cache
def _scratch_root():
    root = Path(tempfile.mkdtemp(prefix="ax-tests-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


def scratch_dir():
    """A new directory that is removed when the tests end."""
    return Path(tempfile.mkdtemp(dir=_scratch_root()))


@functools.cache
def shared_cluster():
    """This process's cluster: started on first use, stopped at exit."""
    cluster = Cluster(scratch_dir() / "postgres", THROWAWAY)
    cluster.start()
    atexit.register(cluster.stop, signal.SIGQUIT)
    return cluster


def run_async(coroutine):
    """Runs on a loop of its own, so that it also works inside async tests and beside Playwright."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def query(url, statement, *arguments):
    """The rows of one statement, run as the URL's user."""

    async def fetch():
        connection = await asyncpg.connect(url, statement_cache_size=0)
        try:
            return await connection.fetch(statement, *arguments)
        finally:
            await connection.close()

    return run_async(fetch())


def create_database(cluster=None, owner=SUPERUSER, options=""):
    """The URL of a new, empty database. `ax serve` migrates it; without a server, call `migrate`."""
    cluster = cluster or shared_cluster()
    name = f"test_{uuid.uuid4().hex[:12]}"
    query(cluster.url(), f"CREATE DATABASE {name} OWNER {owner} {options}")
    return cluster.url(name, owner)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(0.02)
    return result


def environment(env=None):
    """The caller's environment with no AX_* setting but the given ones."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("AX_") or k == "AX_POSTGRES_BIN"}
    return inherited | {name: str(value) for name, value in (env or {}).items()}


def run_ax(*arguments, env=None, stdin=None, cwd=None):
    """Runs the real `ax` command to its end."""
    command = [AX, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(env), input=stdin, cwd=cwd, text=True, capture_output=True, timeout=120
    )


class Process:
    """A child in a process group of its own, with its output in `log_path`."""

    def __init__(self, command, env=None, **options):
        self.command, self.env, self.options = [str(part) for part in command], env or {}, options
        self.log_path = scratch_dir() / "output.log"
        self.process = None
        atexit.register(self.kill)

    def launch(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )

    def wait_for(self, condition):
        def reached():
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.command} exited with {self.process.returncode}:\n{self.log()}")
            return condition()

        wait_until(reached, self.command)

    def log(self):
        return self.log_path.read_text()

    def stop(self):
        """Asks for a graceful shutdown and returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        if self.process and self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Server(Process):
    """A running `ax serve`, on a new database unless `env` has AX_DATABASE_URL or AX_DATA_DIR.

    `with Server({"AX_RATE_LIMIT": "5"}) as server: ...`. After `stop()` or `kill()`, `start()` uses the same port.
    """

    def __init__(self, env=None, *, database_url=None, args=(), port=None, wait=True):
        env = dict(env or {})
        self.database_url = database_url or env.get("AX_DATABASE_URL")
        if not self.database_url and "AX_DATA_DIR" not in env:
            self.database_url = create_database()
        if self.database_url:
            env = {"AX_DATA_DIR": scratch_dir(), **env, "AX_DATABASE_URL": self.database_url}
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__([AX, "serve", "--port", self.port, *args], env)
        self.launch()
        if wait:
            self.wait_for(self.is_ready)

    def start(self):
        self.launch()
        self.wait_for(self.is_ready)

    def is_ready(self):
        try:
            return httpx2.get(f"{self.url}/readyz", trust_env=False, verify=False).status_code == 200
        except httpx2.TransportError:
            return False

    def ax(self, *arguments, stdin=None):
        """Runs a command such as `admin org-create` with this server's settings, and returns what it printed."""
        result = run_ax(*arguments, env=self.env, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()
