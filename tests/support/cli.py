"""Runs `ax` inside the test process, as a user would from a shell."""

import io
import json
import os
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from ax_evals.cli.main import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Ax:
    """`Ax(AX_URL=..., AX_TOKEN=...)("agents", "list")`. No other `AX_*` variable or stored login is seen."""

    def __init__(self, **variables):
        self.variables = {name: str(value) for name, value in variables.items()}

    def using(self, **variables):
        return Ax(**self.variables | variables)

    def __call__(self, *arguments, status=0):
        """Asserts the exit status, unless `status` is None."""
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True), io.StringIO()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AX_")}
        with tempfile.TemporaryDirectory() as config:
            environment = inherited | {"AX_DEBUG": "1", "AX_CONFIG_DIR": config} | self.variables
            with mock.patch.dict(os.environ, environment, clear=True), redirect_stdout(out), redirect_stderr(err):
                ended = run([str(argument) for argument in arguments])
        outcome = Outcome(ended, out.buffer.getvalue().decode(), err.getvalue())
        assert status in (None, outcome.status), outcome
        return outcome
