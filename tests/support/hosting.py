"""What stands around the service when it is hosted: Caddy, PgBouncer, a managed database and a standby."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import psutil

from ax_evals.server.core.db.embedded_binaries import install_from_conda_forge, server_binaries
from ax_evals.server.core.db.embedded_cluster import Cluster
from tests.support.processes import (
    THROWAWAY,
    Process,
    Server,
    create_database,
    free_port,
    query,
    run_async,
    scratch_dir,
    wait_until,
)
from tests.support.programs import program

ROOT = Path(__file__).parents[2]
# Global options that keep Caddy on loopback, and its certificate authority out of the machine's trust store.
CADDY_ON_LOOPBACK = "default_bind 127.0.0.1\nlocal_certs\nskip_install_trust\nauto_https disable_redirects\n"


def caddy_program():
    """Debian 12's Caddy 2.6 ends a response cleanly when its upstream breaks off, so it will not do."""
    with ThreadPoolExecutor(1) as thread:  # Playwright may hold this thread's event loop
        return thread.submit(install_from_conda_forge, "caddy 2.11.*", ROOT / ".tools/caddy").result() / "caddy"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def own_cluster(**settings):
    """For tests that stop the database, or need a cluster without the service's roles."""
    cluster = Cluster(scratch_dir() / "postgres", THROWAWAY | settings)
    cluster.start()
    try:
        yield cluster
    finally:
        cluster.stop(signal.SIGQUIT)


def managed_database(cluster, owner="owner"):
    """A database whose owner is no superuser, as on RDS or Cloud SQL."""
    query(cluster.url(), f"CREATE ROLE {owner} LOGIN CREATEROLE")
    return create_database(cluster, owner)


def crash(cluster):
    """Kills the server and all of its processes at once."""
    server = psutil.Process(cluster.pid())
    for process in [server, *server.children()]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: not cluster.is_running(), "the crash")


def rebuild_standby(standby, primary):
    shutil.rmtree(standby.directory, ignore_errors=True)
    options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
    subprocess.run(
        [server_binaries() / "pg_basebackup", "-d", primary.url(), "-D", standby.directory, *options], check=True
    )
    owner = primary.directory.stat()
    for path in [standby.directory, *standby.directory.rglob("*")]:
        os.chown(path, owner.st_uid, owner.st_gid)
    standby.start()
    synchronous = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'"
    wait_until(lambda: query(primary.url(), synchronous), "the standby to catch up")


@contextmanager
def pgbouncer(cluster, database_url):
    """Yields the database's URL through PgBouncer in transaction mode, with few enough connections to be shared."""
    url, port, folder = urlsplit(database_url), free_port(), scratch_dir()
    account = cluster.directory.stat().st_uid
    (folder / "users.txt").write_text(f'"{url.username}" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={cluster.socket_dir}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
        "unix_socket_dir =\nauth_type = trust\nauth_file = users.txt\n"
        "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
    )
    for path in [folder, *folder.iterdir()]:
        os.chown(path, account, -1)
    with Process([program("pgbouncer"), "pgbouncer.ini"], cwd=folder, user=account) as bouncer:
        bouncer.launch()
        bouncer.wait_for(lambda: listens(port))
        yield f"postgresql://{url.username}@127.0.0.1:{port}{url.path}"


class Site:
    """Two replicas on one database, behind Caddy with the Caddyfile that is shipped."""

    def __init__(self, database_url, scheme, env=None):
        self.database_url, self.port, self.home = database_url, free_port(), scratch_dir()
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        self.env = {"AX_PUBLIC_URL": self.url, "AX_TRUSTED_PROXIES": "127.0.0.1", **(env or {})}

    def __enter__(self):
        caddy = [caddy_program(), "run", "--config", self.home / "Caddyfile"]
        shipped = (ROOT / "deploy/host/Caddyfile").read_text()
        (self.home / "Caddyfile").write_text(shipped.replace("{\n", "{\n" + CADDY_ON_LOOPBACK, 1))
        with ExitStack() as running:
            self.replicas = [
                running.enter_context(Server(self.env, database_url=self.database_url, wait=False)) for _ in range(2)
            ]
            for replica in self.replicas:
                replica.wait_for(replica.is_ready)
            upstreams = " ".join(f"127.0.0.1:{replica.port}" for replica in self.replicas)
            folders = dict.fromkeys(["HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], self.home)
            proxy = running.enter_context(Process(caddy, {"AX_DOMAIN": self.url, "AX_UPSTREAMS": upstreams, **folders}))
            proxy.launch()
            proxy.wait_for(lambda: listens(self.port))
            if self.url.startswith("https"):
                proxy.wait_for(lambda: "certificate obtained successfully" in proxy.log())
            self._running = running.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def bring_back(self, replica):
        """Starts a stopped replica, and waits until the proxy is sending it calls again."""
        logged = len(replica.log())
        replica.start()
        wait_until(lambda: '"event":"call"' in replica.log()[logged:], "the proxy to use the replica")

    def tls(self):
        return ssl.create_default_context(cafile=self.home / "caddy/pki/authorities/local/root.crt")


@contextmanager
def locked(url, table):
    held, release = threading.Event(), threading.Event()

    async def hold():
        connection = await asyncpg.connect(url)
        await connection.execute(f"BEGIN; LOCK TABLE {table}")
        held.set()
        release.wait(60)
        await connection.close()

    with ThreadPoolExecutor(1) as thread:
        thread.submit(run_async, hold())
        assert held.wait(60)
        try:
            yield
        finally:
            release.set()
