"""The official Python and TypeScript clients call every tool over HTTP, on every revision that they speak."""

import json
import subprocess
from functools import partial

import httpx2
import jsonschema
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from ax_evals.server.registry import tools
from tests.guarantees.samples import arguments_for
from tests.support.node import NODE_DIR, node
from tests.support.processes import run_async
from tests.support.world import World

REVISIONS = ("2025-06-18", "2025-11-25", "2026-07-28")


def python(revision, url, token, calls):
    async def run():
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
            transport = streamable_http_client(url, http_client=http)
            async with Client(transport, mode="legacy" if revision.startswith("2025") else "auto") as client:
                listed = await client.list_tools()
                results = [await client.call_tool(**call) for call in calls]
                return {
                    "revision": client.protocol_version,
                    "instructions": client.instructions,
                    "tools": listed.model_dump(by_alias=True)["tools"],
                    "results": [result.model_dump(by_alias=True) for result in results],
                }

    with pytest.MonkeyPatch.context() as patch:
        if revision.startswith("2025"):
            patch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", revision)
        return run_async(run())


def typescript(library, revision, url, token, calls):
    job = json.dumps({"library": library, "revision": revision, "url": url, "token": token, "calls": calls})
    done = subprocess.run(node(NODE_DIR / "call_tools.mjs"), input=job, text=True, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


CLIENTS = {"python": python, "typescript-2": partial(typescript, "client"), "typescript-1": partial(typescript, "sdk")}
PAIRS = [(client, revision) for client in ("python", "typescript-2") for revision in REVISIONS]


@pytest.fixture(scope="module")
def world(server):
    return World(server)


@pytest.mark.parametrize(("client", "revision"), [*PAIRS, ("typescript-1", "2025-11-25")])
def test_every_tool_answers_within_its_output_schema(world, client, revision):
    hidden = arguments_for("eval_result_get", world)
    calls = [{"name": "eval_result_detail", "arguments": hidden}]
    calls += [{"name": tool.name, "arguments": arguments_for(tool.name, world)} for tool in tools()]
    seen = CLIENTS[client](revision, f"{world.server.url}/mcp", world.admin.token, calls)

    assert seen["revision"] == revision
    assert "dataset_reveal" in seen["instructions"]
    refusal, *results = seen["results"]
    assert (refusal["isError"], refusal.get("structuredContent")) == (True, None)
    assert refusal["content"][0]["text"].startswith("FailedPrecondition: ")
    assert [tool["name"] for tool in seen["tools"]] == [call["name"] for call in calls[1:]]
    for tool, result in zip(seen["tools"], results, strict=True):
        (content,) = result["content"]
        assert not result.get("isError"), (tool["name"], content["text"])
        assert json.loads(content["text"]) == result["structuredContent"]
        jsonschema.validate(result["structuredContent"], tool["outputSchema"])
