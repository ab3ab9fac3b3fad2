"""An organization that has used its share of a worker is refused, and the others are not."""

import resource
import select
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import psutil
import pytest

from tests.support.hosting import locked
from tests.support.processes import Server, wait_until
from tests.support.tenants import HTTP, Org, case

MIB = 2**20
SMALL_WORKER = {
    "AX_MAX_REQUEST_BYTES": MIB,
    "AX_MAX_BYTES_IN_FLIGHT": 3 * MIB,
    "AX_MAX_IMPORT_BYTES": 2 * MIB,
    "AX_MAX_SPOOL_BYTES": 6 * MIB,
    "AX_MAX_CONCURRENT_REQUESTS": 32,
    "AX_POOL_TIMEOUT": 2,
    "AX_RATE_LIMIT": 0,
}


@pytest.fixture(scope="module")
def server():
    with Server(SMALL_WORKER) as running:
        yield running


@pytest.fixture
def other(server):
    return Org.create(server).user().with_dataset()


def unfinished(server, api, path, size):
    """A request that lacks its last byte."""
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", path, b" " * (size - 1), api.headers | {"Content-Length": str(size)})
    return closing(connection)


def padded_whoami(api, size):
    return HTTP.post(f"{api.url}/api/v1/whoami", content=b"{}".ljust(size), headers=api.headers)


def refusal(attempt):
    (response,) = wait_until(lambda: [response] if (response := attempt()).is_error else None, "a refusal")
    assert (response.status_code, response.json()["code"]) == (429, "ResourceExhausted")
    assert int(response.headers["Retry-After"]) >= 1
    return response.text


def test_bytes_in_flight(server, api, other):
    with unfinished(server, api, "/api/v1/whoami", MIB):
        assert "AX_MAX_BYTES_IN_FLIGHT" in refusal(lambda: padded_whoami(api, MIB // 2 + 1))
        assert padded_whoami(api, MIB // 2).status_code == 200
        with unfinished(server, api, "/mcp", MIB // 2):
            assert api.post("whoami").status_code == 200
            assert padded_whoami(other, MIB // 2).status_code == 200
    assert padded_whoami(api, MIB).status_code == 200


def test_large_requests_sent_at_once_take_turns(api):
    with ThreadPoolExecutor(8) as threads:
        assert {response.status_code for response in threads.map(padded_whoami, [api] * 8, [MIB] * 8)} == {200}


def test_spooled_bytes(server, api, other):
    api = api.with_dataset()
    path = f"/api/v1/dataset_cases_import?{urlencode(api.ids)}"
    with ExitStack() as stack:
        # Three fill the share exactly, so one of the four is refused.
        uploads = [stack.enter_context(unfinished(server, api, path, MIB + 1)) for _ in range(4)]
        by_socket = {upload.sock: upload for upload in uploads}
        (answered,), _, _ = select.select(by_socket, [], [], 60)
        with by_socket[answered].getresponse() as response:
            assert (response.status, b"AX_MAX_SPOOL_BYTES" in response.read()) == (429, True)
        assert "AX_MAX_SPOOL_BYTES" in refusal(lambda: api.post("dataset_cases_import", lines=[case("a")]))
        assert other.record("dataset_cases_import", lines=[case("a", input="x" * (MIB - 1000))])["created"] == 1
    wait_until(lambda: api.post("dataset_cases_import", lines=[case("a")]).is_success, "the share to be given back")


def test_a_full_disk_is_no_fault():
    if not hasattr(resource, "prlimit"):
        pytest.skip("Capping another process needs Linux")
    with Server() as server:
        api = Org.create(server).user().with_dataset()
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
        refused = api.refusal("dataset_cases_import", lines=[case(str(n), input="x" * 1000) for n in range(2000)])
        assert (refused.code, "no room" in refused.message) == ("Unavailable", True)
        assert api.record("dataset_cases_import", lines=[case("a")])["created"] == 1


def test_two_organizations_stuck_in_the_database_leave_room_for_a_third(server, api, other):
    third = Org.create(server).user()
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(40))
        stack.enter_context(locked(server.database_url, "ax.agents"))
        for caller, share in ((api, 16), (other, 8)):
            calls = as_completed([threads.submit(caller.post, "agent_list") for _ in range(share + 1)])
            assert "Your organization has as many calls" in next(calls).result().text
        assert third.post("whoami").status_code == 200


def send_a_refused_case(api):
    values = case("a", "no split", input="x" * 5 * MIB)
    assert api.refusal("dataset_case_create", values=values).code == "InvalidArgument"


def abandon_a_download(api):
    with HTTP.stream("POST", f"{api.url}/api/v1/dataset_cases_export", json=api.ids, headers=api.headers) as reply:
        assert next(reply.iter_bytes())


@pytest.mark.parametrize("attempt", [send_a_refused_case, abandon_a_download])
def test_requests_that_end_badly_do_not_pile_up_in_memory(attempt):
    with Server() as server:
        api = Org.create(server).user().with_dataset([case(str(n), input="x" * 500_000) for n in range(40)])
        before = (worker := psutil.Process(server.process.pid)).memory_info().rss
        for _ in range(80):
            attempt(api)
        assert worker.memory_info().rss - before < 150 * MIB
