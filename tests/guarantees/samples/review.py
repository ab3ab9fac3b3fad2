# ruff: noqa: F811

from tests.guarantees.samples import probe, sample


def _runs(world):
    return [{"run_id": world.runs[name]["id"]} for name in ("candidate", "historic", "running")]


@sample("evals:read")
def eval_review_queue(world):
    return _runs(world)[0]


@sample("runs:write")
def eval_review_next(world):
    return _runs(world)[0]


@sample("runs:write")
def eval_labels_record(world):
    return _runs(world)[0] | {"labels": [{"case_key": "a-train", "passed": True, "comment": world.fresh("comment")}]}


@probe
def eval_labels_record(world):
    return [run | {"labels": [{"case_key": "d-test", "passed": True}]} for run in _runs(world)]


@sample("evals:read")
def eval_agreement(world):
    return _runs(world)[0]


@probe
def eval_agreement(world):
    return [run | options for run in _runs(world) for options in ({}, {"grader": "exact"})]


@sample("evals:read")
def eval_label_categories(world):
    return {}
