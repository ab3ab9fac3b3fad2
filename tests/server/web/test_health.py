from tests.support.hosting import own_cluster
from tests.support.processes import Server, wait_until
from tests.support.tenants import HTTP, Org


def test_probes_need_no_token_and_accept_any_host_name(server):
    for path in ("/healthz", "/readyz"):
        assert HTTP.get(server.url + path, headers={"Host": "pod.invalid"}).json() == {"status": "ok"}


def test_without_its_database_the_server_is_alive_but_not_ready_until_it_returns():
    with own_cluster() as cluster, Server(database_url=cluster.url()) as server:
        api = Org.create(server).user()
        api.call("whoami")
        cluster.stop()
        wait_until(lambda: not server.is_ready(), "the probe to notice")
        assert HTTP.get(f"{server.url}/readyz").status_code == 503
        assert HTTP.get(f"{server.url}/healthz").status_code == 200
        assert api.refusal("whoami").code == "Unavailable"
        cluster.start()
        wait_until(server.is_ready, "the probe to notice")
        assert api.rows("agent_list") == []


def test_a_stopping_server_fails_its_probes_while_it_still_serves():
    with Server({"AX_DRAIN_SECONDS": 60}) as server:
        api = Org.create(server).user()
        server.process.terminate()
        wait_until(lambda: not server.is_ready(), "the probe to fail")
        assert HTTP.get(f"{server.url}/healthz").status_code == 503
        assert api.rows("agent_list") == []
        server.kill()
