"""Slow clients, a busy database and shutdown, against a server with a pool of one connection."""

import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

import httpx2
import pytest

from tests.support.hosting import listens, locked
from tests.support.processes import Server, query, wait_until
from tests.support.tenants import HTTP, Org, case

TIGHT = {"AX_POOL_SIZE": 1, "AX_MAX_CONCURRENT_REQUESTS": 4, "AX_STALL_SECONDS": 2, "AX_POOL_TIMEOUT": 1}
LINE = json.dumps(case("a")).encode() + b"\n"


@pytest.fixture(scope="module")
def server():
    with Server(TIGHT | {"AX_LOCK_TIMEOUT": 2}) as running:
        yield running


@contextmanager
def half_sent_import(server, api):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    try:
        headers = api.headers | {"Content-Length": str(2 * len(LINE))}
        connection.request("POST", f"/api/v1/dataset_cases_import?{urlencode(api.ids)}", LINE, headers)
        # One call may overtake the import. After several, the server has admitted it and it holds no share of calls.
        for _ in range(5):
            api.call("whoami")
        yield connection
    finally:
        connection.close()


def test_stalled_uploads_hold_nothing_and_write_nothing(server, api):
    api = api.with_dataset()
    with ExitStack() as stack:
        uploads = [stack.enter_context(half_sent_import(server, api)) for _ in range(6)]
        assert api.rows("dataset_cases") == []
        for upload in uploads:
            with upload.getresponse() as response:
                assert (response.status, b"AX_STALL_SECONDS" in response.read()) == (400, True)
    assert api.rows("dataset_cases") == []
    assert '"level":"error"' not in server.log()


def test_a_stalled_download_holds_nothing_and_is_cut_off(server, api):
    api = api.with_dataset([case(f"{number}", input=f"{number}" + "x" * 500_000) for number in range(60)])
    stalls = server.log().count("client_stalled")
    with HTTP.stream(
        "POST", f"{server.url}/api/v1/dataset_cases_export", json=api.ids, headers=api.headers
    ) as response:
        assert response.status_code == 200
        assert api.record("dataset_get")["case_counts"]["train"] == 60
        wait_until(lambda: server.log().count("client_stalled") > stalls, "the export to be given up")
        with pytest.raises(httpx2.TransportError):
            response.read()


def test_overload_is_refused_while_the_database_is_still_stuck(server, api):
    with locked(server.database_url, "ax.agents"), ThreadPoolExecutor(16) as threads:
        calls = [threads.submit(api.post, "agent_list") for _ in range(16)]
        responses = [call.result() for call in as_completed(calls)]
        assert HTTP.get(f"{server.url}/readyz").status_code == 200
    assert {(response.status_code, response.headers["Retry-After"]) for response in responses} == {(503, "1")}
    messages = " ".join(response.json()["message"] for response in responses)
    for cause in ("AX_MAX_CONCURRENT_REQUESTS", "unavailable or busy", "taking a while"):
        assert cause in messages
    assert api.rows("agent_list") == []


def test_shutdown_finishes_the_requests_in_hand():
    with Server() as server:
        api = Org.create(server).user().with_dataset()
        with half_sent_import(server, api) as upload:
            server.process.terminate()
            wait_until(lambda: not listens(server.port), "the port to close")
            upload.send(json.dumps(case("b")).encode() + b"\n")
            with upload.getresponse() as response:
                assert json.load(response)["record"]["created"] == 2
        assert server.process.wait(60) == 0
    assert query(server.database_url, "SELECT count(*) FROM ax.cases")[0][0] == 2
