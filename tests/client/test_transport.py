import os
from contextlib import suppress

import pytest

from ax_evals import errors
from ax_evals.client import Client
from ax_evals.server.registry import operations
from ax_evals.server.web.openapi import encoded_document
from tests.support.processes import free_port
from tests.support.scripted_server import CALLER, DROP, Reply, ScriptedServer

DONE = {"record": {"done": True}}
OPENAPI = "/api/v1/openapi.json"


def refusal(error, **headers):
    return Reply(error.status, {"code": error.__name__, "message": "why"}, headers)


@pytest.mark.parametrize("error", errors.BY_CODE.values())
def test_each_code_raises_its_class(scripted, scripted_client, error):
    scripted.otherwise = lambda request: refusal(error)
    with pytest.raises(error, match=r"^why$"):
        scripted_client.call("dataset_publish")
    assert len(scripted.requests) == (4 if error in (errors.Unavailable, errors.ResourceExhausted) else 1)


def test_a_patient_call_waits_for_ten_minutes_and_says_so(scripted, scripted_client, waits, caplog):
    scripted.otherwise = lambda request: refusal(errors.Unavailable)
    with pytest.raises(errors.Unavailable):
        scripted_client.patient.call("agent_list")
    assert 600 <= sum(waits) < 610
    assert ["Trying again for up to" in message for message in caplog.messages] == [True]


def test_a_refused_write_is_retried_after_the_wait_that_was_asked_for(scripted, scripted_client, waits):
    scripted.script = [refusal(errors.ResourceExhausted, **{"Retry-After": 7}), refusal(errors.Unavailable), DONE]
    assert scripted_client.record("dataset_publish") == {"done": True}
    assert 7 <= waits[0] < 8
    assert waits[1] < 1


@pytest.mark.parametrize(
    "fault", [DROP, Reply(502, b"<html>"), Reply(503), refusal(errors.InDoubt), Reply(body=DONE, cut_after=3)]
)
def test_a_lost_answer_is_retried_only_where_repeating_is_harmless(scripted, scripted_client, fault):
    scripted.script = [fault, DONE, fault, DONE]
    assert scripted_client.record("eval_results_record") == {"done": True}
    with pytest.raises(errors.Unavailable):
        scripted_client.call("dataset_publish")
    assert len(scripted.requests) == 3


def test_each_operation_is_repeated_as_it_is_declared_and_the_server_is_asked_once(scripted, scripted_client):
    documents = [encoded_document()]
    scripted.pages[OPENAPI] = documents.pop
    scripted.script = [refusal(errors.Unavailable), DONE]
    scripted_client.call("agent_list")
    assert documents, "a call that was never in doubt needs no document"
    for name, operation in operations().items():
        scripted.script = [DROP, DONE]
        with suppress(errors.Unavailable):
            scripted_client.call(name)
        assert (not scripted.script) == operation.idempotent, name


def test_a_restarting_server_is_asked_again_what_may_be_repeated(scripted, scripted_client):
    scripted.pages[OPENAPI] = iter([DROP, Reply(502), encoded_document()]).__next__
    scripted.script = [DROP, DONE]
    assert scripted_client.record("eval_results_record") == {"done": True}


@pytest.mark.parametrize(
    "document", [DROP, Reply(404), b"<html>", {"paths": {"/": {"post": {"operationId": "whoami"}}}}]
)
def test_nothing_is_repeated_unless_the_server_says_that_it_is_safe(scripted, scripted_client, document):
    scripted.pages[OPENAPI] = lambda: document
    scripted.script = [DROP, DONE]
    with pytest.raises(errors.Unavailable, match="may have taken effect"):
        scripted_client.call("whoami")
    assert len(scripted.requests) == 1


def test_a_server_that_is_down_is_named(waits):
    url = f"http://127.0.0.1:{free_port()}"
    with Client(url, token="t", retries=2) as client, pytest.raises(errors.Unavailable, match=f"No answer from {url}"):
        client.call("dataset_publish")
    assert len(waits) == 2


def test_a_redirect_is_not_followed(scripted, scripted_client):
    with ScriptedServer() as other:
        scripted.script = [Reply(307, headers={"Location": other.url})]
        with pytest.raises(errors.InvalidArgument, match="307"):
            scripted_client.whoami()
        assert other.requests == []


def test_a_local_servers_token_does_not_go_through_a_proxy(scripted, monkeypatch):
    scripted.script = [CALLER]
    with ScriptedServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        with Client(scripted.url, token="t", retries=0) as client:
            client.whoami()
        assert proxy.requests == []


@pytest.mark.parametrize("variable", ["ALL_PROXY", "HTTP_PROXY", "https_proxy"])
@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks4", "socks"])
def test_a_socks_proxy_is_not_looked_at_for_a_local_server(scripted, monkeypatch, variable, scheme):
    scripted.script = [CALLER]
    monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{free_port()}")
    with Client(scripted.url, token="t", retries=0) as client:
        assert client.whoami()["user"]["id"] == "u"


@pytest.fixture
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_another_server_is_reached_through_the_proxy(scripted, monkeypatch, no_proxies):
    scripted.script = [CALLER]
    monkeypatch.setenv("HTTP_PROXY", scripted.url)
    with Client("http://evals.invalid", token="t", retries=0) as client:
        client.whoami()
    assert scripted.requests[0].path == "http://evals.invalid/api/v1/whoami"


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch, no_proxies):
    monkeypatch.setenv("ALL_PROXY", f"socks4://me:hunter2@127.0.0.1:{free_port()}")
    with pytest.raises(errors.InvalidArgument, match=r"ALL_PROXY.*NO_PROXY") as refused:
        Client("https://evals.invalid", token="t")
    assert "hunter2" not in refused.value.message
    monkeypatch.setenv("NO_PROXY", "evals.invalid")
    Client("https://evals.invalid", token="t").close()


def test_a_413_names_the_proxys_limit(scripted, scripted_client):
    scripted.script = [Reply(413, b"<html>")]
    with pytest.raises(errors.InvalidArgument, match="proxy in front of the server limits the size") as refused:
        scripted_client.call("dataset_publish")
    assert "AX_URL" not in refused.value.message


def test_rows_go_on_past_an_empty_page(scripted, scripted_client):
    scripted.script = [{"rows": rows, "nextPageToken": token} for rows, token in (([1], "a"), ([], "b"), ([2], ""))]
    assert list(scripted_client.rows("agent_list")) == [1, 2]
    assert [request.json.get("page_token") for request in scripted.requests] == [None, "a", "b"]


@pytest.mark.parametrize("value", [float("nan"), "\ud800", object()], ids=["nan", "surrogate", "object"])
def test_what_json_cannot_hold_is_refused_and_not_sent(scripted, scripted_client, value):
    with pytest.raises(errors.InvalidArgument):
        scripted_client.call("dataset_create", values={"metadata": {"x": value}})
    assert scripted.requests == []
