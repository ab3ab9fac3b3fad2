import re
import signal

import pytest

from ax_evals.server.core.db.embedded_cluster import Cluster
from tests.support.hosting import listens
from tests.support.processes import Server, create_database, run_ax, wait_until
from tests.support.tenants import Api


def test_the_embedded_database_is_shared_outlives_a_kill_and_stops_with_the_server(tmp_path):
    cluster = Cluster(tmp_path / "postgres")
    with Server({"AX_DATA_DIR": tmp_path}) as server:
        server.ax("admin", "org-create", "acme")
        server.ax("admin", "user-add", "user@example.com", "--org", "acme")
        api = Api(server.url, server.ax("admin", "token-create", "user@example.com", "--org", "acme"))
        agent = api.record("agent_create", values={"name": "kept"})
        server.kill()
        for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            server.start()
            assert api.rows("agent_list") == [agent]
            server.process.send_signal(stop)
            assert server.process.wait(60) == 0
            assert not cluster.is_running()
        assert "Traceback" not in server.log()


def test_the_demo_answers_as_soon_as_it_prints_its_token():
    with Server(args=["--demo"], wait=False) as server:
        server.wait_for(lambda: "Password" in server.log())
        assert Api(server.url, re.search(r"Bearer ([\w-]+)", server.log())[1]).rows("agent_list")


def test_workers_leave_when_their_supervisor_is_killed():
    with Server(args=["--workers", 2]) as server:
        server.process.kill()
        wait_until(lambda: not listens(server.port), "the workers to leave")


def test_a_taken_port_fails_before_anything_is_created(server, tmp_path):
    result = run_ax("serve", "--port", server.port, env={"AX_DATA_DIR": tmp_path})
    assert (result.returncode, "--port" in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["--demo", "--host", "0.0.0.0"], {}, "--demo"),
        (["--demo"], {"AX_PUBLIC_URL": "https://evals.example.com"}, "--demo"),
        ([], {"AX_PUBLIC_URL": "http://evals.example.com"}, "AX_PUBLIC_URL"),
        ([], {"AX_POOL_SIZE": "many"}, "AX_POOL_SIZE"),
        (["--workers", "0"], {}, "workers"),
    ],
)
def test_an_unsafe_or_bad_start_is_refused_by_name(arguments, env, cause, tmp_path):
    result = run_ax("serve", "--port", 0, *arguments, env={"AX_DATA_DIR": tmp_path, **env})
    assert (result.returncode, cause in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_migrate_says_what_it_did():
    env = {"AX_DATABASE_URL": create_database()}
    assert run_ax("migrate", env=env).stdout.startswith("Applied 0001_")
    assert run_ax("migrate", env=env).stdout == "The database is up to date.\n"
