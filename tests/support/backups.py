"""The manual's own backup and restore commands, and a database with something of everything to try them on."""

import os
import re
import shutil
import subprocess

from ax_evals.server.core.db.embedded_binaries import server_binaries
from tests.support.hosting import ROOT
from tests.support.oauth import Member
from tests.support.processes import scratch_dir
from tests.support.tenants import Org, case

SECRET = "held-out marker"
CASES = [
    case("a", input={"z": 1.0, "a": [2**70, "\u0000", "é"]}, tags=["y", "x"], metadata={"source": "s"}),
    case("b", "validation"),
    case("c", "test", input=SECRET),
]


def _run_documented(command, database_url, folder):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    script = next(block for block in blocks if command in block)
    env = {"AX_DATABASE_URL": database_url, "PATH": f"{server_binaries()}:{os.defpath}"}
    result = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def back_up(database_url):
    folder = scratch_dir()
    _run_documented("pg_dump", database_url, folder)
    return folder / "ax.dump"


def restore(dump, database_url):
    folder = scratch_dir()
    shutil.copy(dump, folder / "ax.dump")
    _run_documented("pg_restore", database_url, folder)


def populate(server):
    """Fills a database. Returns its credentials, and the answers that a restored copy must give again."""
    org = Org.create(server)
    admin = Member(org, "admin")
    api = admin.api.with_dataset(CASES, publish=True)
    api.call("dataset_cases_upsert", cases=[case("b", "validation", expected="edited"), case("d")], overwrite=True)
    api.publish()
    api.call("dataset_reveal", version=2, reason="to score it")
    detail = {"assertions": [{"grader": "exact", "passed": False}], "events": [{"type": "message", "data": SECRET}]}
    results = [
        {"case_key": "a", "status": "passed", "scores": {"exact": 1}},
        {"case_key": "c", "status": "failed", "scores": {"exact": 0}, "output": SECRET, **detail},
    ]
    run = api.run(results, version=2)
    label = {"case_key": "a", "passed": False, "category": "tone", "comment": "Rude"}
    api.call("eval_labels_record", run_id=run["id"], labels=[label])
    api.call("dataset_update", expected_updated_at=api.record("dataset_get")["updated_at"], values={"max_test_runs": 9})
    erased = api.with_dataset(CASES, publish=True)
    erased.call("dataset_cases_erase", case_keys=["a"], reason="Asked for")
    service = admin.issue("service")
    colleague, outsider = org.user().at(**api.ids), Org.create(server).user()
    reads = [
        ("dataset_versions", {}),
        ("dataset_cases", {}),
        ("dataset_version_cases", {"version": 1}),
        ("dataset_version_cases", {"version": 2}),
        ("dataset_reveals", {}),
        ("eval_runs", {}),
        ("eval_trend", {}),
        ("eval_results", {}),
        ("eval_result_detail", {"run_id": run["id"], "case_key": "a"}),
        ("dataset_get", {}),
        ("dataset_version_cases", {"dataset_id": erased.ids["dataset_id"], "version": 1}),
    ]
    calls = [(caller, *read) for caller in (api, colleague) for read in reads]
    calls += [(api, "eval_result_detail", {"run_id": run["id"], "case_key": "c"}), (outsider, "agent_list", {})]
    return {
        "ids": api.ids,
        "admin": {"email": admin.email, "token": api.token},
        "colleague": colleague.token,
        "outsider": outsider.token,
        "service": {"client_id": service.client_id, "client_secret": service.secret},
        "answers": [
            {"token": caller.token, "operation": name, "arguments": given, "payload": caller.call(name, **given)}
            for caller, name, given in calls
        ],
    }
