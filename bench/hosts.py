"""A server under measurement: one process on loopback, over a PostgreSQL cluster of its own."""

import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import psutil

from ax_evals.server.core.db.embedded_cluster import Cluster
from ax_evals.server.settings import is_loopback
from bench.measure import Call, cpu_seconds
from bench.wire import Connection, expect
from tests.support.processes import AX, Process, create_database, free_port, query, scratch_dir

ROOT = Path(__file__).parent.parent
# PostgreSQL's defaults, with the ones that durability rests on spelled out.
POSTGRES_SETTINGS = {"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on"}
_START_SECONDS = 600


@contextmanager
def own_cluster(**settings: str) -> Iterator[Cluster]:
    cluster = Cluster(scratch_dir() / "postgres", POSTGRES_SETTINGS | settings)
    cluster.start()
    try:
        yield cluster
    finally:
        cluster.stop(signal.SIGQUIT)


class Host:
    def __init__(self, process: Process, port: int, cluster: Cluster | None = None, database_url: str = "") -> None:
        self.process, self.port, self.cluster, self.database_url = process, port, cluster, database_url
        self.url = f"http://127.0.0.1:{port}"

    def __enter__(self) -> "Host":
        self.start()
        self.check_listeners()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return int(self.process.process.pid)

    def start(self) -> None:
        """Returns when /healthz answers."""
        self.process.launch()
        deadline = time.monotonic() + _START_SECONDS
        while self.process.process.poll() is None and time.monotonic() < deadline:
            try:
                Connection(self.port).get("/healthz")().body()
                return
            except ConnectionError:
                time.sleep(0.005)
        raise RuntimeError(f"{self.process.command[0]} did not start:\n{self.process.log()[-3000:]}")

    def stop(self) -> None:
        self.process.stop()

    def check_listeners(self) -> None:
        addresses = [c.laddr.ip for c in psutil.Process(self.pid).net_connections() if c.status == psutil.CONN_LISTEN]
        if exposed := [address for address in addresses if not is_loopback(address.removeprefix("::ffff:"))]:
            self.process.kill()
            raise RuntimeError(f"{self.process.command[0]} was listening beyond loopback, on {exposed}.")

    def meter(self) -> tuple[float, float]:
        running = self.process.process.poll() is None
        database = self.cluster and self.cluster.pid()
        return cpu_seconds(self.pid) if running else 0, cpu_seconds(database) if database else 0

    def settle(self) -> None:
        """Does now what autovacuum and the checkpointer would do at some point during the timings."""
        query(self.database_url, "vacuum analyze")
        query(self.database_url, "checkpoint")


def ax_host(cluster: Cluster, settings: Mapping[str, object] | None = None) -> Host:
    """Default settings, but for a rate limit that is counted and never reached."""
    port, database_url = free_port(), create_database(cluster)
    environment = {"AX_DATABASE_URL": database_url, "AX_DATA_DIR": scratch_dir(), "AX_RATE_LIMIT": 10**8}
    process = Process([AX, "serve", "--port", port], {**environment, **(settings or {})})
    return Host(process, port, cluster, database_url)


def floor_host() -> Host:
    port = free_port()
    return Host(Process([sys.executable, "-m", "bench.floor", port], cwd=ROOT), port)


def floor_call(host: Host) -> Call:
    return Call(Connection(host.port).tool("nothing"), lambda reply: expect(reply.tool_result(), {}))
