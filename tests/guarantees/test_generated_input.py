"""Generated requests find no fault, and every answer fits its schema."""

import jsonschema
import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from ax_evals.server.core.schemas import input_schema, output_schema
from ax_evals.server.registry import operations, tools
from tests.guarantees.samples import arguments_for
from tests.support.tenants import HTTP, Refused

quick = settings(max_examples=10, phases=[Phase.generate], database=None)


@schemathesis.serializer("application/jsonl")
def as_lines(context, value):
    return value if isinstance(value, bytes) else str(value).encode(errors="surrogatepass")


def addresses(name, world):
    """The sample's real ids, without which a generated call would never get past NotFound."""
    sample = arguments_for(name, world)
    names = [key for key in sample if key.endswith("_id") or key in ("id", "expected_updated_at")]
    return {key: sample[key] for key in names} | ({"org_id": world.org.id} if name != "whoami" else {}), sample


@pytest.fixture(scope="module")
def document(server):
    schema = schemathesis.openapi.from_dict(HTTP.get(f"{server.url}/api/v1/openapi.json").json())
    schema.validate()
    return schema


@pytest.mark.parametrize("name", operations())
def test_schemathesis_finds_no_fault(world, document, name):
    operation = document[f"/api/v1/{name}"]["POST"]
    caller, (ids, _) = world.user("admin"), addresses(name, world)

    @quick
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]))
    def check(case):
        for part in (case.body, case.query):
            if isinstance(part, dict):
                part.update({key: value for key, value in ids.items() if isinstance(part.get(key), str)})
        checks = [not_a_server_error, content_type_conformance, response_schema_conformance]
        headers = {"Authorization": caller.headers["Authorization"]}
        case.call_and_validate(base_url=world.server.url, headers=headers, checks=checks)

    check()


@pytest.mark.parametrize("tool", tools(), ids=lambda tool: tool.name)
def test_generated_arguments_find_no_fault(world, tool):
    api, answered = world.user().over_mcp(), []
    schema = input_schema(tool.arguments)
    validator = jsonschema.Draft202012Validator(output_schema(tool.returns))
    free = {name: field for name, field in schema["properties"].items() if not name.endswith(("_id", "page_token"))}

    @settings(quick, max_examples=20)
    @given(from_schema({"type": "object", "properties": free, "additionalProperties": False}))
    def check(generated):
        ids, sample = addresses(tool.name, world)
        try:
            validator.validate(api.call(tool.name, **sample | generated | ids))
            answered.append("OK")
        except Refused as refused:
            answered.append(refused.code)

    check()
    assert "OK" in answered
    assert set(answered) <= {"OK", "InvalidArgument", "NotFound", "AlreadyExists", "FailedPrecondition", "Aborted"}
