import json
import subprocess
import textwrap

import pytest

from ax_evals.client import Client
from tests.support.processes import AX, environment


class Project:
    """A folder of someone's code, beside a published dataset on the real server."""

    def __init__(self, api, client, folder):
        self.api, self.client, self.folder = api, client, folder
        self.variables = {"AX_URL": api.url, "AX_TOKEN": api.token, "AX_CONFIG_DIR": folder.parent / "config"}

    def publish(self, cases):
        self.api = self.api.with_dataset(list(cases), publish=True)
        ids = self.api.ids
        self.variables |= {"AX_AGENT": ids["agent_id"], "AX_EVAL": ids["eval_id"]}
        self.version = self.client.dataset(ids["agent_id"], ids["eval_id"], ids["dataset_id"]).version()
        return self.version

    def write(self, name, source):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(source))

    def start(self, *arguments, program=(AX, "run"), **variables):
        return subprocess.Popen(
            [*program, *map(str, arguments)],
            cwd=self.folder,
            env=environment(self.variables | variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def ax(self, *arguments, status=0, **options):
        """Runs the real `ax run` to its end, and gives all that it printed."""
        with self.start(*arguments, **options) as process:
            try:
                self.out, err = process.communicate(timeout=120)
            finally:
                process.kill()
        assert process.returncode == status, self.out + err
        return self.out + err

    def run(self, *arguments, **options):
        self.ax(*arguments, "--json", **options)
        return json.loads(self.out)

    def runs(self):
        return self.api.rows("eval_runs")

    def results(self, run):
        """By case key: the first trial's result, with its assertions and events."""
        results = {}
        for key in {row["case_key"] for row in self.api.rows("eval_results", run_id=run["id"])}:
            detail = self.api.call("eval_result_detail", run_id=run["id"], case_key=key, page_size=200)
            results[key] = detail["result"] | {"assertions": detail["assertions"], "events": detail["events"]}
        return results


@pytest.fixture
def project(api, tmp_path):
    (tmp_path / "project").mkdir()
    with Client(api.url, token=api.token) as client:
        yield Project(api, client, tmp_path / "project")
