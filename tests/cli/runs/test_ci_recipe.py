"""Runs the README's example and then the workflow of docs/ci.md, as they are printed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from ax_evals.server.core.access import Scope
from tests.support.processes import environment

ROOT = Path(__file__).parents[3]


def scripts_in(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_recipe_passes_an_equal_agent_and_stops_a_worse_one(server, org, tmp_path):
    [example] = [script for script in scripts_in("README.md") if "ax agents create" in script]
    [setup] = [script for script in scripts_in("docs/ci.md") if "ax clients create" in script]
    [workflow] = map(yaml.safe_load, scripts_in("docs/ci.md", "yaml"))
    build = workflow["jobs"]["evals"]["steps"][-1]["run"]
    assert "github.run_attempt" in workflow["jobs"]["evals"]["env"]["RUN"]
    shutil.copytree(ROOT / "examples", tmp_path / "examples")

    def shell(script, status=0, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = environment({"PATH": path, "AX_URL": server.url, "AX_CONFIG_DIR": tmp_path, **variables})
        done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout

    admin = org.user("admin", tuple(Scope)).token
    assert "4 passed, 1 failed" in shell(example, AX_TOKEN=admin)
    printed = shell(setup, AX_TOKEN=admin)
    ci = {"AX_AGENT": "calculator", "AX_EVAL": "accuracy", "GITHUB_STEP_SUMMARY": "summary.md"}
    ci |= {f"AX_CLIENT_{name.upper()}": value for name, value in re.findall(r"(?i)client_(id|secret) +(\S+)", printed)}
    shutil.rmtree(tmp_path / "datasets")

    shell(build, BRANCH="main", RUN="ci-1-1", **ci)
    shell(build, BRANCH="tidy", RUN="ci-2-1", **ci)
    assert "**The gate passed.**" in (tmp_path / "summary.md").read_text()

    (tmp_path / "summary.md").unlink()
    agent = tmp_path / "examples/agent.py"
    agent.write_text(agent.read_text().replace("str(sum(", "str(-sum("))
    log = shell(build, status=1, BRANCH="worse", RUN="ci-2-2", **ci)
    summary = (tmp_path / "summary.md").read_text()
    assert summary.startswith("### Evals: regressed")
    assert "What is" not in summary
    assert "What is 2 plus 3?" in log
    assert "120 plus 305" not in log
    assert not (tmp_path / "datasets").exists()
