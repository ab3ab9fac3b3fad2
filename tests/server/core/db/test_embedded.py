import os
import signal
import sys

import asyncpg
import pytest

from ax_evals.errors import FailedPrecondition, InvalidArgument
from ax_evals.server.core.db import embedded_binaries
from ax_evals.server.core.db.embedded import database_url
from ax_evals.server.core.db.embedded_cluster import Cluster
from tests.support.processes import Process, query, wait_until

HOLD = """
import pathlib, sys, time
from ax_evals.server.core.db.embedded import database_url
with database_url(None, pathlib.Path(sys.argv[1])):
    print("holding", flush=True)
    time.sleep(120)
"""


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """Below a directory that other accounts cannot enter, on a path too long for a socket."""
    private = tmp_path_factory.mktemp("private")
    private.chmod(0o700)
    directory = private / ("données & 'more' " * 8)
    with database_url(None, directory) as url:
        query(url, "CREATE TABLE kept AS SELECT 'é' AS word")
    return directory


def is_running(data_dir):
    return Cluster(data_dir / "postgres").is_running()


def kept(url):
    try:
        return query(url, "SELECT word FROM kept")[0]["word"]
    except (OSError, asyncpg.PostgresError):
        return None


def test_a_configured_url_touches_nothing(tmp_path):
    with database_url("postgresql://elsewhere", tmp_path / "data") as url:
        assert url == "postgresql://elsewhere"
    assert not (tmp_path / "data").exists()


def test_is_private_and_utf8(data_dir):
    with database_url(None, data_dir) as url:
        assert query(url, "SHOW server_encoding")[0][0] == "UTF8"
        assert query(url, "SHOW listen_addresses")[0][0] == ""
        assert Cluster(data_dir / "postgres").socket_dir.stat().st_mode & 0o077 == 0


def test_the_last_user_stops_it(data_dir):
    first, second = database_url(None, data_dir), database_url(None, data_dir)
    first.__enter__()
    with second as url:
        first.__exit__(None, None, None)
        assert kept(url) == "é"
    assert not is_running(data_dir)


def test_adopts_the_cluster_of_a_killed_user(data_dir):
    holder = Process([sys.executable, "-c", HOLD, data_dir])
    holder.launch()
    holder.wait_for(lambda: "holding" in holder.log())
    holder.kill()
    assert is_running(data_dir)
    with database_url(None, data_dir) as url:
        assert kept(url) == "é"
    assert not is_running(data_dir)


def test_restarts_a_killed_cluster_under_its_users(data_dir):
    cluster = Cluster(data_dir / "postgres")
    with database_url(None, data_dir) as url:
        killed = cluster.pid()
        os.kill(killed, signal.SIGKILL)
        assert wait_until(lambda: kept(url), "the restart") == "é"
        assert cluster.pid() != killed


def test_a_stale_pid_file_naming_a_live_process_is_ignored(data_dir):
    (data_dir / "postgres/postmaster.pid").write_text(f"{os.getpid()}\n\n\n\n\n\n\nready\n")
    with database_url(None, data_dir) as url:
        assert kept(url) == "é"


def test_never_opens_a_cluster_with_another_major_version(tmp_path, monkeypatch):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres/PG_VERSION").write_text("99\n")
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(FailedPrecondition, match="PostgreSQL 99"), database_url(None, tmp_path):
        pass


def test_refuses_a_socket_directory_that_others_can_enter(data_dir):
    socket_dir = Cluster(data_dir / "postgres").socket_dir
    socket_dir.mkdir()
    socket_dir.chmod(0o777)
    try:
        with pytest.raises(FailedPrecondition, match="not private"), database_url(None, data_dir):
            pass
    finally:
        socket_dir.rmdir()


def test_an_unusable_data_directory_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InvalidArgument, match="AX_DATA_DIR"), database_url(None, tmp_path / "file"):
        pass


def test_a_wrong_binaries_directory_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("AX_POSTGRES_BIN", str(tmp_path))
    with pytest.raises(FailedPrecondition, match="AX_POSTGRES_BIN"):
        embedded_binaries.server_binaries()
