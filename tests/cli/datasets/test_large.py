import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import Server, environment
from tests.support.tenants import Org

CASES = 100_000
LIMIT_KB = 300_000

# Linux's own figure for the process. getrusage would report the test runner's, from before the exec.
RUN_AND_REPORT = """
import sys
from ax_evals.cli.main import run
status = run(sys.argv[1:])
print(open("/proc/self/status").read())
sys.exit(status)
"""


def peak_kb(process_status):
    return int(re.search(r"VmHWM:\s+(\d+)", process_status)[1])


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
def test_100_000_cases_of_1_kb_import_and_pull_in_bounded_memory(tmp_path):
    with (tmp_path / "cases.jsonl").open("w") as file:
        file.writelines(
            json.dumps({"input": f"{number:08} " * 112, "answer": number}) + "\n" for number in range(CASES)
        )
    with Server() as server:
        api = Org.create(server).user().with_dataset()
        names = [f"--{link.removesuffix('_id')}={id}" for link, id in api.ids.items()]
        variables = environment({"AX_URL": server.url, "AX_TOKEN": api.token})
        for arguments in (["import", "cases.jsonl", "--split-ratio=70/15/15", "--publish"], ["pull", "--reveal"]):
            command = [sys.executable, "-c", RUN_AND_REPORT, "datasets", *arguments, *names]
            done = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert peak_kb(done.stdout) < LIMIT_KB / 3
        assert peak_kb(Path(f"/proc/{server.process.pid}/status").read_text()) < LIMIT_KB
    [pin] = json.loads((tmp_path / "ax.lock").read_text())["datasets"].values()
    assert sum(pin["case_counts"].values()) == CASES
