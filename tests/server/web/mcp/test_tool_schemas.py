"""What a model is shown of the tools. After a deliberate change, AX_UPDATE_SNAPSHOT=1 rewrites the snapshot."""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest

from ax_evals.server.core.db.pool import Database
from ax_evals.server.core.schemas import output_schema
from ax_evals.server.core.service import Service
from ax_evals.server.identity.tokens import authenticate
from ax_evals.server.registry import operations
from ax_evals.server.settings import Settings
from ax_evals.server.web.sign_in.sessions import start_session
from ax_evals.server.web.state import Request
from tests.guarantees.samples import arguments_for, probes_for, sample_of, samples
from tests.support.processes import run_async
from tests.support.world import World

SNAPSHOT = Path(__file__).with_name("tools.json")
P, E, D = "page_size? page_token?", "agent_id org_id? eval_id", "agent_id org_id? eval_id dataset_id"
PROMISED = {
    "eval_list": f"agent_id org_id? {P}",
    "eval_get": E,
    "eval_trend": f"{E} grader? dataset_id? split? {P}",
    "eval_results": f"{E} run_id? dataset_id? split? status? tag? grader? fields? {P}",
    "eval_result_get": f"{D} run_id case_key trial?",
    "eval_result_detail": f"{D} run_id case_key trial? page_size? assertions_page_token? events_page_token?",
    "eval_runs": f"{E} dataset_id? status? metadata? {P}",
    "eval_run_get": f"{E} run_id",
    "dataset_list": f"{E} {P}",
    "dataset_get": D,
    "dataset_cases": f"{D} split? tag? case_key? query? include_inactive? fields? {P}",
    "dataset_case_get": f"{D} id",
    "dataset_versions": f"{D} {P}",
    "dataset_version_get": f"{D} id",
    "dataset_version_cases": f"{D} version split? fields? {P}",
    "dataset_reveal": f"{D} version reason?",
    "dataset_create": f"{E} values values.name values.description? values.metadata?",
    "dataset_update": f"{D} expected_updated_at values values.name? values.description? values.metadata? "
    "values.archived?",
    "dataset_case_create": f"{D} values values.case_key values.split values.input values.expected? values.tags? "
    "values.metadata? values.active?",
    "dataset_case_update": f"{D} id expected_updated_at values values.split? values.input? values.expected? "
    "values.tags? values.metadata? values.active?",
    "dataset_publish": f"{D} values values.version values.notes?",
    "whoami": "",
    "agent_list": f"org_id? {P}",
    "agent_create": "org_id? values values.name values.description?",
    "eval_create": "agent_id org_id? values values.name values.description? values.graders?",
    "dataset_cases_upsert": f"{D} cases overwrite? allow_split_change?",
    "dataset_diff": f"{D} from_version to_version? {P}",
    "dataset_check": f"{D} version? {P}",
    "eval_compare": f"{E} base_run_id? run_id? split? grader? tag? fields? {P}",
    "eval_leaderboard": f"{E} dataset_id? run_ids? metadata? split? tag? grader? {P}",
    "eval_agreement": f"{E} run_id? grader? {P}",
    "eval_failures": f"{E} run_id? split? {P}",
}
RECORDS = {
    "agent_list": "id name description created_at updated_at",
    "eval_get": "id agent_id name description graders latest_run created_at updated_at",
    "dataset_get": "id eval_id name description metadata archived latest_version case_counts created_at updated_at",
    "dataset_cases": "id case_key split tags active input expected metadata redacted_held_out created_at updated_at",
    "dataset_version_cases": "case_key split tags input expected metadata redacted_held_out",
    "dataset_version_get": "id dataset_id version content_hash split_hashes case_counts has_snapshot notes "
    "published_by created_at revealed reveal_count test_run_count",
    "dataset_reveal": "id dataset_id version user_id client_id reason created_at",
    "eval_run_get": "id name eval_id dataset_id version content_hash status metadata created_by started_at "
    "finished_at summary",
    "eval_result_get": "run_id dataset_id case_key trial split status scores output error latency_ms cost_usd tokens "
    "redacted_held_out input expected",
    "eval_trend": "run_id run_name finished_at dataset_id version grader n mean ci_low ci_high cases_hash",
    "dataset_diff": "case_key change before after",
    "eval_compare": "case_key split change base candidate",
    "eval_leaderboard": "run_id run_name rank n mean ci_low ci_high tied_with_best cost_usd latency_p50_ms",
}
# Some probes are meant to be refused. Any other refusal would leave a reply unchecked.
EXPECTED_REFUSALS = {
    "dataset_version_case_get": {"NotFound", "FailedPrecondition"},
    "dataset_case_create": {"AlreadyExists", "InvalidArgument"},
    "dataset_case_update": {"Aborted", "FailedPrecondition"},
    "dataset_cases_import": {"AlreadyExists", "FailedPrecondition", "InvalidArgument"},
    "dataset_cases_upsert": {"AlreadyExists", "FailedPrecondition", "InvalidArgument"},
    "dataset_diff": {"FailedPrecondition"},
    "dataset_version_cases": {"FailedPrecondition"},
    "eval_labels_record": {"FailedPrecondition"},
    "eval_result_detail": {"FailedPrecondition"},
    "eval_results_record": {"AlreadyExists", "InvalidArgument"},
    "organization_switch": {"FailedPrecondition"},
}


@pytest.fixture(scope="module")
def world(server):
    return World(server)


@pytest.fixture(scope="module")
def listed(world):
    return world.admin.over_mcp().rpc("tools/list").json()["result"]["tools"]


def signature(schema, prefix=""):
    found = {f"{prefix}{name}{'' if name in schema.get('required', ()) else '?'}" for name in schema["properties"]}
    return found | (signature(values, "values.") if (values := schema["properties"].get("values")) else set())


def nodes(schema):
    yield schema
    for child in (*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(child, dict):
            yield from nodes(child)


def test_the_tools_take_the_promised_arguments(listed):
    assert {tool["name"] for tool in listed} == PROMISED.keys()
    for tool in listed:
        taken, promised = signature(tool["inputSchema"]), set(PROMISED[tool["name"]].split())
        assert taken >= promised, tool["name"]
        assert all(added.endswith("?") for added in taken - promised), tool["name"]


@pytest.mark.parametrize(("name", "fields"), RECORDS.items())
def test_records_have_the_promised_fields(world, revealer, name, fields):
    payload = revealer.call(name, **arguments_for(name, world))
    assert (payload.get("record") or payload["rows"][0]).keys() >= set(fields.split())


def test_the_list_fits_a_models_context(listed):
    shown = [{name: part for name, part in tool.items() if name != "outputSchema"} for tool in listed]
    assert len(json.dumps({"tools": shown}, separators=(",", ":"))) < 32_000


def test_input_schemas_are_flat_and_typed(listed):
    for tool in listed:
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
        for node in nodes(tool["inputSchema"]):
            assert not node.keys() & {"$ref", "$defs", "anyOf", "oneOf", "allOf"}, tool["name"]
            assert node == {} or isinstance(node["type"], str) or len(node["type"]) == 6, tool["name"]
        assert all(
            each.get("type") for node in nodes(tool["inputSchema"]) for each in node.get("properties", {}).values()
        )


def test_input_schemas_keep_to_what_openai_and_gemini_both_document(listed):
    """For function calling without OpenAI's strict mode, which has no optional arguments and no free-form objects.
    Gemini takes `additionalProperties` and lists of types in its `parametersJsonSchema`."""
    keywords = {"type", "description", "properties", "required", "additionalProperties", "items", "enum", "default"}
    keywords |= {"minimum", "maximum", "minItems", "maxItems", "format"}

    def depth(node):
        return 1 + max(
            map(depth, [*node.get("properties", {}).values(), *filter(None, [node.get("items")])]), default=0
        )

    for tool in listed:
        schema = tool["inputSchema"]
        assert re.fullmatch(r"[a-zA-Z_][\w-]{0,63}", tool["name"])
        assert (schema["type"], len(tool["description"]) <= 1024, depth(schema) <= 10) == ("object", True, True)
        for node in nodes(schema):
            assert node.keys() <= keywords, tool["name"]
            assert ("array" in node.get("type", ())) == ("items" in node), tool["name"]
            assert node.get("format") in (None, "date-time"), tool["name"]
            assert "enum" not in node or (node["type"], {*map(type, node["enum"])}) == ("string", {str}), tool["name"]
            assert set(node.get("required", ())) <= node.get("properties", {}).keys(), tool["name"]


def test_annotations_tell_reads_from_what_cannot_be_undone(listed):
    for tool in listed:
        name, hints = tool["name"], tool["annotations"]
        assert hints.keys() == {"readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"}
        assert hints["readOnlyHint"] != name.endswith(("_create", "_update", "_upsert", "_publish", "_reveal"))
        assert hints["destructiveHint"] == name.endswith(("_update", "_upsert", "_publish", "_reveal"))


def test_the_schemas_match_their_snapshot(listed):
    if os.environ.get("AX_UPDATE_SNAPSHOT"):
        SNAPSHOT.write_text("[\n" + ",\n".join(json.dumps(tool) for tool in listed) + "\n]\n")
    assert listed == json.loads(SNAPSHOT.read_text())


@pytest.fixture(scope="module")
def revealer(world):
    api = world.user("admin")
    for version in world.versions:
        api.call("dataset_reveal", version=version)
    return api


def strict_validator(name):
    """Also refuses a field that the schema does not declare."""
    schema = json.loads(json.dumps(output_schema(operations()[name].returns)))
    for node in nodes(schema):
        if "properties" in node:
            node["additionalProperties"] = False
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize("name", operations())
def test_every_payload_has_the_declared_fields_and_no_others(world, revealer, name):
    validator = strict_validator(name)
    for api in (world.admin, revealer):
        responses = [api.post(name, **arguments) for arguments in probes_for(name, world, api)]
        assert responses[0].status_code == sample_of(name).status, responses[0].text
        for response in responses:
            if response.status_code != 200:
                assert response.json()["code"] in EXPECTED_REFUSALS.get(name, ()), response.text
                continue
            texts = response.content.splitlines() if operations()[name].body == "download" else [response.content]
            assert texts
            for text in texts:
                validator.validate(json.loads(text))


@pytest.mark.parametrize("name", [name for name, sample in samples().items() if sample.status != 200])
def test_so_does_a_payload_that_only_the_console_gets(server, world, name):
    async def call_in_a_session(arguments):
        settings = Settings(database_url=server.database_url)
        async with Database.open(settings) as database:
            async with database.transaction("ax_auth") as session:
                browser = Request({"type": "http", "headers": [], "state": {"settings": settings}})
                cookie = (await start_session(browser, session, world.admin.user_id)).cookie
            caller = await authenticate(database, cookie, "cookie")
            return await Service(database, settings, operations()).call(caller, name, **arguments)

    strict_validator(name).validate(run_async(call_in_a_session(arguments_for(name, world))))
