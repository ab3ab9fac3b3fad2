"""A tool call answered without the SDK's session gets the answer that the SDK gives."""

import json

import pytest
from starlette.requests import Request

from ax_evals.server.web.tool_calls import recognize
from tests.support.tenants import HTTP, Org, case

HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}


@pytest.fixture(scope="module")
def api(server):
    return Org.create(server).user().with_dataset([case("k", input={'é\u0000"': [1.5, 10**30, None, "\U0001f600"]})])


def message(api, name="dataset_cases", request_id=1, **params):
    params = {"name": name, "arguments": api.ids, **params}
    return {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}


def recognized(sent, headers):
    raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    return recognize(Request({"type": "http", "method": "POST", "headers": raw}), json.dumps(sent).encode()) is not None


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"MCP-Protocol-Version": "2025-03-26"},
        {"Accept": "*/*", "Content-Type": "application/json; charset=utf-8"},
        {"Origin": "https://elsewhere.example"},
        {"Host": "elsewhere.example"},
    ],
)
@pytest.mark.parametrize(
    "given",
    [
        {},
        {"request_id": "é", "_meta": {"progressToken": 3, "vendor/key": {}}},
        {"arguments": {}},
        {"name": "dataset_list", "arguments": {"agent_id": "none", "eval_id": "none"}},
    ],
)
def test_both_ways_give_the_same_answer(api, given, headers):
    headers = api.headers | HEADERS | headers
    # The SDK ignores a member that it does not know.
    plain, unusual = message(api, **given), message(api, **given, unknown=1)
    assert (recognized(plain, headers), recognized(unusual, headers)) == (True, False)
    direct, by_sdk = (HTTP.post(f"{api.url}/mcp", json=sent, headers=headers) for sent in (plain, unusual))
    assert direct.status_code == by_sdk.status_code
    assert direct.headers.get("content-type") == by_sdk.headers.get("content-type")
    assert direct.json() == by_sdk.json() if direct.is_success else direct.text == by_sdk.text


@pytest.mark.parametrize(
    ("given", "headers"),
    [
        ({}, {"MCP-Protocol-Version": "2026-07-28"}),
        ({}, {"Accept": "text/html"}),
        ({}, {"Content-Type": "text/plain"}),
        ({"request_id": None}, {}),
        ({"request_id": True}, {}),
        ({"arguments": []}, {}),
        ({"task": {}}, {}),
    ],
)
def test_anything_else_is_left_to_the_sdk(api, given, headers):
    assert not recognized(message(api, **given), api.headers | HEADERS | headers)
