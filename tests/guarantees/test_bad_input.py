"""Bad input gets InvalidArgument and a message that names the field, and odd input comes back as it went in."""

import base64
import json
import re

import pytest

from ax_evals.server.core.schemas import input_schema
from ax_evals.server.registry import operations
from tests.guarantees.samples import arguments_for, properties
from tests.support.tenants import HTTP, case

JSON_BODIES = [name for name, operation in operations().items() if operation.body != "upload"]
UNSTORABLE = [float("nan"), [float("inf")], "\ud800", {"\udfff": 1}, json.loads("[" * 70 + "]" * 70)]
WRONG = {
    "string": [5, ["a"], {"a": 1}, "\ud800"],
    "integer": ["five", 1.5, True, -1, 2**63, [1], float("nan")],
    "number": ["many", [1], float("nan"), float("inf"), 10**400],
    "boolean": ["perhaps", 7, [True]],
    "array": [5, "not JSON", {"a": 1}],
    "object": [5, "not JSON", [1]],
}
ODD = ["", " ", "\0", "a\0b", "'; --", "%_\\", "😀" * 512, "x" * 70_000, None, 0, 2**31 - 1, {}, [], {"\0": "\0"}]


def fields(schema, given):
    """For each field at any depth: its name, its schema, and a function that puts a value there."""
    for name, field in schema.get("properties", {}).items():
        yield name, field, lambda value, name=name: given | {name: value}
        if isinstance(given.get(name), dict):
            for inner, shape, put in fields(field, given[name]):
                yield inner, shape, lambda value, name=name, put=put: given | {name: put(value)}
        elif given.get(name) and field["type"] == "array" and isinstance(given[name][0], dict):
            for inner, shape, put in fields(field["items"], given[name][0]):
                yield inner, shape, lambda value, name=name, put=put: given | {name: [put(value)]}


def wrong_values(field):
    kind = field["type"]
    if isinstance(kind, list):
        return UNSTORABLE
    holds_any = kind == "object" and "properties" not in field
    return WRONG[kind] + ([{"a": value} for value in UNSTORABLE] if holds_any else []) + ["other"] * ("enum" in field)


def transports(api, name):
    return [api, api.over_mcp()] if operations()[name].tool else [api]


def outcome(response):
    """The code and message, over either transport."""
    body = response.json() if response.is_error or response.url.path == "/mcp" else {}
    if body.get("result", {}).get("isError"):
        return tuple(body["result"]["content"][0]["text"].split(": ", 1))
    return body.get("code", "Protocol" if "error" in body else "OK"), body.get("message", "")


@pytest.mark.parametrize("name", JSON_BODIES)
def test_a_wrong_value_is_refused_by_its_fields_name(world, name):
    given, faults = arguments_for(name, world), []
    for field, schema, put in fields(input_schema(operations()[name].arguments), given):
        # The chain is declared once for all operations, so one wrong value each will do.
        for value in wrong_values(schema)[-1 if field.endswith("_id") else 0 :]:
            for api in transports(world.admin, name):
                code, message = outcome(api.post(name, **put(value)))
                if code != "InvalidArgument" or field not in message:
                    faults.append((type(api).__name__, field, f"{value!a:.30}", code, message))
    assert faults == []


@pytest.mark.parametrize("name", JSON_BODIES)
def test_an_odd_value_is_taken_or_refused_but_never_a_fault(world, name):
    def fresh_fields():
        return list(fields(input_schema(operations()[name].arguments), arguments_for(name, world)))

    found, faults = fresh_fields(), []
    for index, (field, _, _) in enumerate(found):
        for value in ODD if field not in ("org_id", "agent_id", "eval_id") or name == "eval_get" else ():
            response = world.admin.post(name, **found[index][2](value))
            if response.status_code >= 500 or (response.is_error and len(response.text) > 8000):
                faults.append((field, f"{value!a:.30}", response.text[:200]))
            if response.is_success and operations()[name].writes:
                found = fresh_fields()
    assert faults == []


@pytest.mark.parametrize("name", JSON_BODIES)
def test_an_unknown_argument_is_refused_with_the_valid_ones_and_a_missing_one_by_name(world, name):
    given = arguments_for(name, world)
    for api in transports(world.admin.at(), name):
        refused = api.refusal(name, **given, colour="red")
        assert refused.code == "InvalidArgument"
        assert all(argument in refused.message for argument in ("colour", *properties(name)))
        api.ids = {}
        for missing in input_schema(operations()[name].arguments).get("required", ()):
            refused = api.refusal(name, **{key: value for key, value in given.items() if key != missing})
            assert (refused.code, missing in refused.message) == ("InvalidArgument", True)


@pytest.mark.parametrize("name", [name for name, operation in operations().items() if operation.tool])
def test_a_models_sloppy_arguments_are_understood(world, name):
    for absent in (None, ""):
        given = arguments_for(name, world)
        as_text = {key: value if isinstance(value, str) else json.dumps(value) for key, value in given.items()}
        assert world.admin.over_mcp().call(name, **dict.fromkeys(properties(name), absent) | as_text)


@pytest.mark.parametrize("name", [name for name in operations() if "page_token" in properties(name)])
def test_a_page_token_from_anywhere_else_is_refused(world, name):
    other = "dataset_versions" if name == "dataset_cases" else "dataset_cases"
    foreign = world.admin.call(other, page_size=1)["nextPageToken"]
    given = arguments_for(name, world)
    for token in (foreign, "junk", "é", "=", base64.urlsafe_b64encode(b"[" * 5000).decode()):
        refused = world.admin.refusal(name, **given, page_token=token)
        assert (refused.code, "page_token" in refused.message) == ("InvalidArgument", True)


BROKEN_BODIES = [b"{", b"[]", b"null", b'"text"', b"\xff\xfe{", b"\x80", b"[" * 100_000, b'{"a":' + b"9" * 5000 + b"}"]


@pytest.mark.parametrize("body", BROKEN_BODIES, ids=lambda body: ascii(body[:8]))
def test_a_body_that_is_no_json_object_is_refused(world, body):
    api = world.admin
    for response in (
        HTTP.post(f"{api.url}/api/v1/agent_list", content=body, headers=api.headers),
        api.post("dataset_cases_import", lines=body),
    ):
        assert (response.status_code, response.json()["code"]) == (400, "InvalidArgument")
    headers = api.headers | {"Accept": "application/json, text/event-stream"}
    response = HTTP.post(f"{api.url}/mcp", content=body, headers=headers)
    assert response.status_code < 500
    assert outcome(response)[0] in ("Protocol", "InvalidArgument")


AWKWARD = {
    "z": [2**64 + 1, -(10**30), 1.0, 0, -0.0, 1e-7],
    "a": [False, "", None, "\0", '{"a": 1}', "5", "😀\u2028"],
    "": {},
}


@pytest.mark.parametrize("value", [AWKWARD, *AWKWARD["z"], *AWKWARD["a"]], ids=ascii)
def test_users_json_comes_back_as_it_went_in(api, value):
    def same(*found):
        assert {json.dumps(item) for item in found} == {json.dumps(value)}

    http = api.with_dataset()
    tools, held = http.over_mcp(), {"z": value, "a": 1}
    created = tools.record("dataset_case_create", values=case("a", input=value, expected=value, metadata=held))
    dataset = tools.record("dataset_create", values={"name": "other", "metadata": held})
    tools.publish()
    evidence = {"assertions": [{"grader": "g", "actual": value}], "events": [{"type": "t", "data": value}]}
    run = http.run([{"case_key": "a", "status": "passed", "output": value, **evidence}], metadata=held)
    for reader in (http, tools):
        (row,), (listed,) = reader.rows("dataset_version_cases", version=1), reader.rows("eval_runs", metadata=held)
        detail = reader.call("eval_result_detail", run_id=run["id"], case_key="a")
        same(*(record[field] for record in (created, row, detail["result"]) for field in ("input", "expected")))
        same(detail["result"]["output"], detail["assertions"][0]["actual"], detail["events"][0]["data"])
        for record in (created, row, dataset, listed, reader.record("eval_get")["latest_run"]):
            assert json.dumps(record["metadata"]) == json.dumps(held)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", created["updated_at"])
