"""`version.evaluate`: the engine, with a task and graders in this process."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ax_evals.client import DatasetVersion
from ax_evals.records.runs import Run
from ax_evals.runner.evaluation import Evaluation, FromTask
from ax_evals.runner.in_process import ThisProcess
from ax_evals.runner.naming import function_name
from ax_evals.runner.plan import Plan


def evaluate(
    version: DatasetVersion, task: Callable[[Any], Any], graders: Iterable[Any] | Mapping[str, Any], **options: Any
) -> Run:
    plan = Plan(**options)
    here = ThisProcess(plan.timeout)
    doing, grading = here.task(task), here.graders(graders)
    evaluation = Evaluation(version, plan, FromTask(version, plan, doing, function_name(task)), grading)
    try:
        with here:
            evaluation.work()
        return evaluation.finish()
    except BaseException as error:
        evaluation.save()
        error.add_note(f"The run stays open. To resume it, evaluate again with name={evaluation.name!r}.")
        raise
