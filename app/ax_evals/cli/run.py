"""`ax run`."""

import os
import re
import shlex
from typing import Annotated

from cyclopts import App, Parameter

from ax_evals.cli.options import EVERY_PIN, AmongPins, Flag, Repeated, Split
from ax_evals.cli.output import plural, print_json, progress, warn
from ax_evals.cli.run_report import print_report
from ax_evals.cli.run_version import run_to_regrade, version_to_run
from ax_evals.cli.runs.lookup import key_values
from ax_evals.errors import FailedPrecondition, InvalidArgument
from ax_evals.runner.evaluation import Evaluation, FromTask, Outputs
from ax_evals.runner.naming import command_name
from ax_evals.runner.plan import DEFAULT_CONCURRENCY, VISIBLE_SPLITS, Plan
from ax_evals.runner.regrading import FromRun

# Here --version names a dataset's version.
app = App(name="run", version_flags=())


@app.default
def run(
    *,
    task: str | None = None,
    command: str | None = None,
    regrade: str | None = None,
    grader: Repeated = (),
    version: int | None = None,
    split: Annotated[tuple[Split, ...], Parameter(show_default=False)] = (),
    reveal: Flag = False,
    reason: str | None = None,
    trials: int = 1,
    concurrency: int = DEFAULT_CONCURRENCY,
    timeout: float | None = None,
    limit: int | None = None,
    name: str | None = None,
    meta: Repeated = (),
    where: AmongPins = EVERY_PIN,
) -> None:
    """Run a task over a dataset, grade it, and say whether it improved.

    Args:
        task: FILE.py:FUNCTION, sync or async. It takes a case's input and returns the output.
        command: A shell command. It reads the input as JSON, and prints the output.
        regrade: Grade this run's stored outputs again, as a new run.
        grader: exact, contains, number, FILE.py:FUNCTION or module:FUNCTION; NAME= before one renames it. Repeatable.
        version: By default the one that ax.lock pins, else the latest.
        split: By default train and validation. Repeatable.
        reveal: Record a reveal, which is permanent, so that the test split can be scored.
        reason: Why you reveal, for the audit record.
        trials: How often to run each case.
        concurrency: How many cases run at a time.
        timeout: Seconds for each call of the task or a grader. By default there is no limit.
        limit: Only the first cases, by key.
        name: The run's name. That of an unfinished run resumes it.
        meta: KEY=VALUE for the run's metadata, which every reader sees. Repeatable.
    """
    if [task, command, regrade].count(None) != 2:
        raise InvalidArgument("Give one of --task FILE.py:FUNCTION, --command CMD and --regrade RUN.")
    if not grader:
        raise InvalidArgument("Give at least one --grader: exact, contains, number or FILE.py:FUNCTION.")
    if regrade and version is not None:
        raise InvalidArgument("--regrade uses the version that the run was scored on. Leave --version out.")
    if os.name != "posix":
        raise FailedPrecondition("ax run needs Linux or macOS. On Windows use WSL, or version.evaluate from Python.")
    from ax_evals.runner.children.processes import Processes  # needs POSIX

    plan = Plan(
        splits=split or VISIBLE_SPLITS,
        reveal=reveal,
        reason=reason,
        trials=trials,
        concurrency=concurrency,
        timeout=timeout,
        limit=limit,
        name=name,
        metadata=key_values(meta, "--meta"),
    )
    with Processes(timeout) as processes:
        # They load while the server is being asked.
        graders = processes.graders(map(_named, grader))
        doing = None if regrade else processes.task(task) if task else processes.command(command or "")
        with where.connect() as client:
            outputs: Outputs
            if doing:
                scored = version_to_run(client, where, version)
                outputs = FromTask(scored, plan, doing, task or command_name(command or ""))
            else:
                scored, source = run_to_regrade(client, where, regrade or "")
                outputs = FromRun(scored, plan, source)
            processes.wait_until_loaded()
            evaluation = Evaluation(scored, plan, outputs, graders)
            try:
                _work(evaluation)
                processes.dismiss()
                finished = evaluation.finish()
            except BaseException:
                processes.kill()
                evaluation.save()
                again = f"repeat the command with --name {shlex.quote(evaluation.name)}"
                warn(f"The run is unfinished. To resume it, {again}")
                raise
            if where.json:
                print_json(finished)
            else:
                print_report(scored, finished)


def _named(grader: str) -> tuple[str, str]:
    if renamed := re.fullmatch(r"([\w-]+)=(.+)", grader):
        return renamed[1], renamed[2]
    return grader.rpartition(":")[2], grader


def _work(evaluation: Evaluation) -> None:
    left = evaluation.total - evaluation.earlier
    # Said first, since a run that is killed cannot say its name afterwards.
    if evaluation.earlier:
        warn(f"Resuming {evaluation.name}: {left:,} of {evaluation.total:,} results to go.")
    else:
        warn(f"Running {evaluation.name}: {plural(left, 'result')} to go.")
    with progress("Scoring", evaluation.total) as advance:
        advance(evaluation.earlier)
        evaluation.work(lambda: advance(1))
