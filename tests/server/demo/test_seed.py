import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ax_evals.server.core.db.migrate import migrate
from ax_evals.server.core.service import Service
from ax_evals.server.demo.seed import seed_demo
from ax_evals.server.settings import Settings
from tests.support.people import Visitor
from tests.support.processes import Server, create_database, run_async
from tests.support.tenants import Mcp

ROOT = Path(__file__).parents[3]
IDS = {"agent_id": "support-bot", "eval_id": "resolution", "dataset_id": "tickets"}
PASSED = {"tidy-parsing": 40, "hand-off": 60, "harder-cases": 54, "policy-checks": 50, "synonyms": 41, "keywords": 27}


def printed(label, text):
    return re.findall(rf"^  {label} +(\S+)$", text, re.MULTILINE)[-1]


def agent_of(server):
    return Mcp(server.url, printed("Token", server.log()), IDS)


def passed(api):
    return {run["name"]: run["summary"]["all"]["results"]["passed"] for run in api.rows("eval_runs")}


@pytest.fixture(scope="module")
def demo():
    with Server(args=["--demo"]) as server:
        yield server


def test_the_printed_token_reads_six_runs_and_no_test_case(demo):
    api = agent_of(demo)
    assert printed("MCP URL", demo.log()) == f"{demo.url}/mcp"
    assert passed(api) == PASSED
    assert {row["redacted_held_out"] for row in api.rows("dataset_cases", split="test")} == {True}
    assert '"operation":"eval_runs"' in demo.log()


def test_the_regression_is_clear_and_its_cause_can_be_read(demo):
    api = agent_of(demo)
    compared = api.call("eval_compare", base_run_id="hand-off", run_id="tidy-parsing")
    assert (compared["comparison"]["verdict"], compared["comparison"]["broken"]) == ("regressed", 20)
    key = next(row["case_key"] for row in compared["rows"] if row["split"] == "train")
    detail = api.call("eval_result_detail", run_id="tidy-parsing", case_key=key)
    assert re.search(r" \d{4}\b", detail["result"]["input"]["message"])
    assert detail["result"]["output"].endswith("What is your order number?")


def test_starting_again_keeps_data_and_tokens(demo):
    api = agent_of(demo)
    (case,) = api.rows("dataset_cases", case_key="refund-01")
    edited = api.record(
        "dataset_case_update", id=case["id"], expected_updated_at=case["updated_at"], values={"input": "edited"}
    )
    runs = api.rows("eval_runs")
    demo.stop()
    demo.start()
    for caller in (api, agent_of(demo)):
        assert caller.record("dataset_case_get", id=case["id"]) == edited
        assert caller.rows("eval_runs") == runs


def test_the_printed_password_opens_the_console(demo):
    visitor = Visitor(demo.url).sign_in(printed("Email", demo.log()), printed("Password", demo.log()))
    assert "support-bot" in visitor.get("/", follow_redirects=True).text


def test_seeding_cut_off_after_each_write_is_finished_by_the_next_start(monkeypatch):
    settings = Settings(database_url=create_database())
    run_async(migrate(settings.database_url))
    call, made = Service.call, set()

    async def cut_off(service, caller, name, /, **arguments):
        payload = await call(service, caller, name, **arguments)
        step = (name, str(arguments.get("values")), arguments.get("run_id"), len(arguments.get("cases", ())))
        if name not in ("dataset_get", "eval_results") and step not in made and len(made) < 9:
            made.add(step)
            raise InterruptedError
        return payload

    monkeypatch.setattr(Service, "call", cut_off)
    for _ in range(9):
        with pytest.raises(InterruptedError):
            run_async(seed_demo(settings))
    with Server(database_url=settings.database_url, args=["--demo"]) as server:
        assert passed(agent_of(server)) == PASSED
        assert [version["version"] for version in agent_of(server).rows("dataset_versions")] == [2, 1]


def test_after_the_readmes_example_the_agents_token_still_reads_no_test_case(demo, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    example = next(block for block in (ROOT / "README.md").read_text().split("```") if "ax agents create" in block)
    own_token = re.findall(r"export AX_TOKEN=(\S+)", demo.log())[-1]
    env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": tmp_path, "AX_URL": demo.url}
    command = ["sh", "-e", "-c", example.removeprefix("sh")]
    subprocess.run(command, cwd=tmp_path, env=env | {"AX_TOKEN": own_token}, check=True, capture_output=True)

    ids = {"agent_id": "calculator", "eval_id": "accuracy", "dataset_id": "arithmetic"}
    agent_token = re.findall(r'claude mcp add .* "Authorization: Bearer (\S+)"', demo.log())[-1]
    agent, person = (Mcp(demo.url, token, ids) for token in (agent_token, own_token))
    assert all("input" in row for row in person.rows("dataset_version_cases", version=1, split="test"))
    assert {"input" in row for row in agent.rows("dataset_version_cases", version=1, split="test")} == {False}
    assert "heldout:reveal" in agent.refusal("dataset_reveal", version=1).message
