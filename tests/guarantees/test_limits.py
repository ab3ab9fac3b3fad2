"""Each limit, just under and just over, at its default and at another setting. Memory and CPU time are capped."""

import json
import resource
import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest

from ax_evals.server.settings import Settings
from tests.support.processes import Server
from tests.support.tenants import HTTP, Org, case

MIB = 2**20
MEMORY_CAP, CPU_SECONDS_CAP = 1024 * MIB, 120
DEFAULTS = {
    "AX_MAX_CASE_BYTES": MIB,
    "AX_MAX_RESULT_BYTES": 8 * MIB,
    "AX_MAX_REQUEST_BYTES": 16 * MIB,
    "AX_MAX_IMPORT_BYTES": 1024 * MIB,
    "AX_MAX_JSON_DEPTH": 64,
    "AX_MAX_NAME_LENGTH": 512,
    "AX_MAX_TAGS": 64,
    "AX_MAX_NOTE_BYTES": MIB // 4,
    "AX_MAX_GRADERS": 256,
    "AX_MAX_REQUEST_VALUES": 1_000_000,
    "AX_MAX_HEADER_BYTES": MIB // 16,
    "AX_MAX_QUERY_LENGTH": 1000,
}
LOWERED = {name: value // 16 if name.endswith("BYTES") else value // 8 for name, value in DEFAULTS.items()}
# What the JSON around a value may add to its size.
FRAMING = 200


@pytest.fixture(scope="module", params=["default", "lowered"])
def limited(request):
    if not hasattr(resource, "prlimit"):
        pytest.skip("Capping another process needs Linux")
    env = LOWERED if request.param == "lowered" else {}
    with Server(env | {"OPENBLAS_NUM_THREADS": 1}) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))
        yield Org.create(server).user(), DEFAULTS | env
        assert "MemoryError" not in server.log()


@pytest.fixture
def api(limited):
    return limited[0].with_dataset([case("a")], publish=True)


@pytest.fixture
def limit(limited):
    return limited[1]


def refused_naming(setting, response):
    assert response.status_code < 500
    assert "InvalidArgument" in response.text
    assert setting in response.text


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    ("setting", "slack", "make"),
    [
        ("AX_MAX_CASE_BYTES", FRAMING, lambda size: {"input": "x" * size}),
        ("AX_MAX_CASE_BYTES", FRAMING, lambda size: {"expected": "é" * (size // 4), "input": [0] * (size // 4)}),
        ("AX_MAX_JSON_DEPTH", 0, lambda depth: {"input": nested(depth)}),
        ("AX_MAX_JSON_DEPTH", 0, lambda depth: {"metadata": {"a": nested(depth - 1)}}),
        ("AX_MAX_NAME_LENGTH", 0, lambda length: {"case_key": "".join(chr(0x20000 + n * 79) for n in range(length))}),
        ("AX_MAX_NAME_LENGTH", 0, lambda length: {"tags": ["t" * length]}),
        ("AX_MAX_TAGS", 0, lambda count: {"tags": [str(number) for number in range(count)]}),
    ],
)
def test_a_case(api, limit, setting, slack, make):
    under, over = (case("b") | make(size) for size in (limit[setting] - slack, limit[setting] + 1))
    for response in (
        api.post("dataset_case_create", values=over),
        api.over_mcp().post("dataset_cases_upsert", cases=[case("c"), over]),
        api.post("dataset_cases_import", lines=[case("c"), over]),
    ):
        refused_naming(setting, response)
    assert len(api.rows("dataset_cases")) == 1

    tools = api.over_mcp()
    tools.call("dataset_case_create", values=under)
    tools.publish()
    run = api.run([{"case_key": under["case_key"], "status": "passed"}], version=2)
    assert tools.rows("dataset_version_cases", version=2)[1].items() >= under.items()
    assert tools.record("eval_result_get", run_id=run["id"], case_key=under["case_key"])["input"] == under["input"]


@pytest.mark.parametrize("subject", ["agent", "eval", "dataset"])
@pytest.mark.parametrize(("setting", "field"), [("AX_MAX_NAME_LENGTH", "name"), ("AX_MAX_NOTE_BYTES", "description")])
def test_a_name_and_a_description(api, limit, subject, setting, field):
    values = {"name": "named", field: "x" * limit[setting]}
    refused_naming(setting, api.post(f"{subject}_create", values=values | {field: values[field] + "x"}))
    assert api.record(f"{subject}_create", values=values)[field] == values[field]


@pytest.mark.parametrize(
    ("setting", "slack", "make"),
    [
        ("AX_MAX_RESULT_BYTES", FRAMING, lambda size: {"output": "x" * size}),
        ("AX_MAX_RESULT_BYTES", 40_000, lambda size: {"events": [{"type": "t", "data": "x" * (size // 500)}] * 500}),
        ("AX_MAX_GRADERS", 0, lambda count: {"scores": {f"g{number}": 1 for number in range(count)}}),
    ],
)
def test_a_result(api, limit, setting, slack, make):
    run_id = api.run([], finish=None)["id"]
    under, over = ({"case_key": "a", "status": "passed"} | make(limit[setting] + more) for more in (-slack, 1))
    refused_naming(setting, api.post("eval_results_record", run_id=run_id, results=[over]))
    assert api.record("eval_results_record", run_id=run_id, results=[under])["recorded"] == 1
    api.call("eval_run_finish", run_id=run_id)
    detail = api.over_mcp().call("eval_result_detail", run_id=run_id, case_key="a")
    assert detail["result"]["output"] == under.get("output")


def test_a_batch_holds_a_thousand(api):
    cases = [case(f"k{number}") for number in range(1001)]
    results = [{"case_key": "a", "trial": trial + 1, "status": "passed"} for trial in range(1001)]
    for name, argument, rows, more in (
        ("dataset_cases_upsert", "cases", cases, {}),
        ("eval_results_record", "results", results, {"run_id": api.run([], finish=None)["id"]}),
    ):
        refused_naming(argument, api.post(name, **more, **{argument: rows}))
        assert 1000 in api.record(name, **more, **{argument: rows[:1000]}).values()


def send(api, path, content, **params):
    headers = api.headers | {"Accept": "application/json, text/event-stream"}
    return HTTP.post(api.url + path, content=content, headers=headers, params=params)


def whoami_over_mcp(arguments):
    return b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami","arguments":%b}}' % arguments


@pytest.mark.parametrize(("path", "body"), [("/api/v1/whoami", b"{}"), ("/mcp", whoami_over_mcp(b"{}"))])
def test_a_request(api, limit, path, body):
    full = body.ljust(limit["AX_MAX_REQUEST_BYTES"])
    assert api.user_id in send(api, path, full).text
    refused_naming("AX_MAX_REQUEST_BYTES", send(api, path, full + b" "))
    refused_naming("AX_MAX_REQUEST_BYTES", send(api, path, iter([full, b" "])))


def count_values(body):
    """For a body with none of these in its strings."""
    return sum(map(body.count, b",:[{"))


@pytest.mark.parametrize(
    ("path", "frame"), [("/api/v1/whoami", b'{"x":[%b]}'), ("/mcp", whoami_over_mcp(b'{"x":[%b]}'))], ids=["api", "mcp"]
)
def test_the_values_of_a_request(api, limit, path, frame):
    items = b"0," * (limit["AX_MAX_REQUEST_VALUES"] - count_values(frame)) + b"0"
    assert "unknown field 'x'" in send(api, path, frame % items).text
    refused_naming("AX_MAX_REQUEST_VALUES", send(api, path, frame % (items + b",0")))
    assert "unknown field 'x'" in send(api, path, frame % (b'"%b,0"' % items)).text
    assert "InvalidArgument" in send(api, "/api/v1/whoami", "{}".encode("utf-16")).text


def test_the_values_of_an_imports_line_and_of_json_sent_as_a_string(api, limit):
    frame = b'{"x":[%b]}'
    items = b"0," * (limit["AX_MAX_REQUEST_VALUES"] - count_values(frame)) + b"0"
    for attempt in (
        lambda text: api.post("dataset_cases_import", lines=text),
        lambda text: api.over_mcp().post("dataset_case_create", values=text.decode()),
    ):
        assert "unknown field 'x'" in attempt(frame % items).text
        refused_naming("AX_MAX_REQUEST_VALUES", attempt(frame % (items + b",0")))


def test_an_import_of_many_heavy_bad_lines_is_refused_within_the_caps(api, limit):
    line = b'{"x":[%b0]}\n' % (b"[[[[]]]]," * (limit["AX_MAX_REQUEST_VALUES"] // 6))
    assert len(api.post("dataset_cases_import", lines=line * 20).json()["lines"]) == 20


@pytest.mark.parametrize(
    "frame",
    [
        b"GET /healthz HTTP/1.1\r\nX-Long: %b\r\n\r\n",
        b"GET /healthz?%b HTTP/1.1\r\n\r\n",
    ],
    ids=["header", "url"],
)
def test_headers(api, limit, frame):
    def exchange(connection, size):
        connection.sendall(frame % (b"x" * (size - len(frame % b""))))
        with HTTPResponse(connection) as response:
            response.begin()
            return response.status, response.read().decode()

    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port), 60) as connection:
        assert [exchange(connection, limit["AX_MAX_HEADER_BYTES"])[0] for _ in range(2)] == [200, 200]
        status, text = exchange(connection, limit["AX_MAX_HEADER_BYTES"] + 1)
    assert (status, json.loads(text)["code"]) == (400, "InvalidArgument")
    assert "AX_MAX_HEADER_BYTES" in text


def test_a_query(api, limit):
    query = "A.*(\\" + "a" * (limit["AX_MAX_QUERY_LENGTH"] - 6) + "É"
    api.call("dataset_cases_upsert", cases=[case("whole", input=query.lower()), case("start", input=query[:-1] * 2)])
    for caller in (api, api.over_mcp()):
        assert [row["case_key"] for row in caller.rows("dataset_cases", query=query)] == ["whole"]
        refused_naming("AX_MAX_QUERY_LENGTH", caller.post("dataset_cases", query=query + "a"))


def test_a_full_request_of_tiny_values_is_refused_within_the_caps(api, limit):
    item = b'{"a":{}},'
    arguments = b'{"x":[%b0]}' % (item * ((limit["AX_MAX_REQUEST_BYTES"] - FRAMING) // len(item)))
    for path, body in (("/api/v1/whoami", arguments), ("/mcp", whoami_over_mcp(arguments))):
        assert "InvalidArgument" in send(api, path, body).text


@pytest.mark.parametrize(
    "make",
    [
        lambda size: {"events": [{"type": "t"}] * (size // 16)},
        lambda size: {"assertions": [{"grader": "g"}] * (size // 18)},
        lambda size: {"scores": {str(number): "x" for number in range(size // 16)}},
    ],
    ids=["events", "assertions", "scores"],
)
def test_a_result_of_countless_tiny_parts_is_refused_within_the_caps(api, limit, make):
    results = [{"case_key": "a", "status": "passed"} | make(limit["AX_MAX_REQUEST_BYTES"])]
    run_id = api.run([], finish=None)["id"]
    assert api.refusal("eval_results_record", run_id=run_id, results=results).code == "InvalidArgument"


def test_an_import(api, limit):
    """Lines padded with spaces, so that the limit is reached without a gigabyte in the database."""
    size, count = limit["AX_MAX_IMPORT_BYTES"], 256

    def lines(extra):
        yield from (json.dumps(case(f"k{number}")).encode().ljust(size // count - 1) + b"\n" for number in range(count))
        yield extra

    refused_naming("AX_MAX_IMPORT_BYTES", send(api, "/api/v1/dataset_cases_import", lines(b"\n"), **api.ids))
    assert send(api, "/api/v1/dataset_cases_import", lines(b""), **api.ids).json()["record"]["created"] == count


def test_calls_a_minute():
    assert Settings.model_fields["rate_limit"].default == 6000
    with Server({"AX_RATE_LIMIT": 20}) as server:
        org = Org.create(server)
        api, colleague = org.user(email="one@example.com"), org.user()
        assert {caller.post("whoami").status_code for caller in [api, api.over_mcp()] * 10} == {200}
        for caller in (api, api.over_mcp(), org.user(email="one@example.com")):
            response = caller.post("whoami")
            assert (response.status_code, response.json()["code"]) == (429, "ResourceExhausted")
            assert "AX_RATE_LIMIT" in response.text
            assert 1 <= int(response.headers["Retry-After"]) <= 60
        assert colleague.post("whoami").status_code == 200
