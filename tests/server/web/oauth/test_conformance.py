"""The official MCP conformance suite, with a token added by the shim, since the suite cannot send one."""

import json
import re
import subprocess
from fnmatch import fnmatch

import pytest

from tests.support.node import node_tool
from tests.support.oauth import Flow, Member
from tests.support.processes import Process, free_port
from tests.support.shim import ShimmedServer
from tests.support.tenants import HTTP

# Checks, as `scenario/check`, that call tools which only the suite's own fixture server has.
NEED_FIXTURE_TOOLS = [
    "tools-call-*/*",
    "elicitation-*/*",
    "input-required-result-*/*",
    "json-schema-2020-12/*-tool-found",
    "http-custom-header-server-validation/*",
    "server-stateless/*-server-rejects-undeclared-capability",
    "server-stateless/*-missing-capability-http-400",
    "server-stateless/*-no-independent-requests-on-stream",
    "server-stateless/*-no-log-without-loglevel",
]
# Checks that do not apply, by the optional capability that they test and that this server does not declare.
NEED_CAPABILITY = {
    "prompts": ["prompts-*/*", "caching/*-prompts-*"],
    "resources": ["resources-*/*", "caching/*-resources-*"],
    "completions": ["completion-complete/*"],
    "logging": ["logging-set-level/*"],
    "extensions": ["tasks-*/*"],
}
MUST_PASS = {
    "2025-11-25": {"server-initialize", "ping", "tools-list", "dns-rebinding-protection"},
    "2026-07-28": {"tools-list", "dns-rebinding-protection", "http-header-validation", "server-sse-multiple-streams"},
}


@pytest.fixture(scope="module")
def server():
    with ShimmedServer() as running:
        yield running


def outcomes(folder):
    """(scenario, check) for every check in the suite's reports."""
    return [
        (re.fullmatch(r"(?:server-)?(.*)-\d{4}-\d\d-\d\dT.*", report.parent.name)[1], check)
        for report in folder.rglob("checks.json")
        for check in json.loads(report.read_text())
    ]


@pytest.mark.parametrize("revision", MUST_PASS)
def test_server_scenarios(server, api, tmp_path, revision):
    greeting = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    declared = api.over_mcp().rpc("initialize", greeting).json()["result"]["capabilities"]
    excused = NEED_FIXTURE_TOOLS + [
        p for name, patterns in NEED_CAPABILITY.items() if name not in declared for p in patterns
    ]

    server.admit_everyone_as(api.token)
    command = node_tool("conformance", "server", "--url", f"{server.url}/mcp", "--requirements", revision)
    subprocess.run([*command, "-o", tmp_path], capture_output=True, timeout=300)

    checks = outcomes(tmp_path)
    failed = {f"{scenario}/{check['id']}": check for scenario, check in checks if check["status"] == "FAILURE"}
    unexcused = {
        name: check.get("errorMessage")
        for name, check in failed.items()
        if "wire-schema" in name or not any(fnmatch(name, pattern) for pattern in excused)
    }
    assert unexcused == {}
    assert MUST_PASS[revision] <= {scenario for scenario, check in checks if check["status"] == "SUCCESS"}


def test_authorization_server_scenarios(server, org, tmp_path):
    member = Member(org)
    options = ["--client-id", Flow.registered(member).client_id, "--resource", f"{server.url}/mcp", "-p", free_port()]
    suite = Process(node_tool("conformance", "authorization", "--url", server.url, *options, "-o", tmp_path))
    with suite:
        suite.launch()
        suite.wait_for(lambda: "Waiting up to" in suite.log())
        address = re.search(r"^http\S+/oauth/authorize\S+", suite.log(), re.MULTILINE)[0]
        HTTP.get(member.submit(member.open(address)).headers["location"])
        assert suite.process.wait(60) == 0, suite.log()
    statuses = {check["id"]: check["status"] for _, check in outcomes(tmp_path)}
    assert {"authorization-server-metadata", "authorization-code-grant"} <= statuses.keys()
    assert set(statuses.values()) == {"SUCCESS"}, statuses
