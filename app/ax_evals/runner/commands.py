"""A shell command as a task."""

import re
import shlex
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from ax_evals.errors import InvalidArgument
from ax_evals.runner.functions import Failure

_PLAIN_WORD = re.compile(r"\w[\w./-]*|[./][\w./-]+")
_SCRIPT = re.compile(r"\.(py|[cm]?[jt]s|sh|rb)$")
_INTERPRETER = re.compile(r"(python[\d.]*|node|bun|tsx|ruby|bash|sh)")


def command_task(command: str) -> Callable[[Any], str]:
    _check(command)

    def task(input: Any) -> str:
        ended = subprocess.run(command, shell=True, input=msgspec.json.encode(input) + b"\n", stdout=subprocess.PIPE)
        output = ended.stdout.decode(errors="replace")
        if ended.returncode:
            print(output, end="")
            raise Failure(f"The command {how_it_ended(ended.returncode)}.")
        return output.removesuffix("\r\n" if output.endswith("\r\n") else "\n")

    return task


def how_it_ended(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"


def _check(command: str) -> None:
    """Finds the mistakes that would fail every case, as far as that can be done without running the command."""
    if not command.strip():
        raise InvalidArgument("The command is empty.")
    if (syntax := subprocess.run(["/bin/sh", "-nc", command], capture_output=True, text=True)).returncode:
        raise InvalidArgument(f"The shell cannot read the command: {syntax.stderr.strip()}")
    try:
        program, script, *_ = [*shlex.split(command), ""]
    except ValueError:
        return
    if not _PLAIN_WORD.fullmatch(program):
        return
    if subprocess.run(["/bin/sh", "-c", f"command -v {program}"], stdout=subprocess.DEVNULL).returncode:
        raise InvalidArgument(f"The command's program, {program}, was not found or is not executable.")
    runs_a_script = _INTERPRETER.fullmatch(Path(program).name) and _PLAIN_WORD.fullmatch(script)
    if runs_a_script and _SCRIPT.search(script) and not Path(script).exists():
        raise InvalidArgument(f"There is no file {script}, which the command names.")
