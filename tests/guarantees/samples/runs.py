# ruff: noqa: F811

from tests.guarantees.samples import probe, sample

READ, WRITE = "evals:read", "runs:write"


def _run(world, name="candidate"):
    return {"run_id": world.runs[name]["id"]}


def _later_runs(world):
    """All but the run on version 1, which some of the callers have revealed."""
    return [_run(world, name) for name in ("candidate", "historic", "running")]


def _test_results(world):
    return [run | {"case_key": key} for run in _later_runs(world) for key in ("b-test", "d-test")]


def _new_run(world):
    """One that a blind caller may change too."""
    run = world.admin.run([world.result("a-train")], 2, finish=None, name=world.fresh("run"), blind=True)
    return {"run_id": run["id"]}


@sample(READ)
def eval_runs(world):
    return {}


@sample(READ)
def eval_run_get(world):
    return _run(world)


@probe
def eval_run_get(world):
    return _later_runs(world)


@sample(READ)
def eval_trend(world):
    return {}


@sample(READ)
def eval_results(world):
    return _run(world)


@probe
def eval_results(world):
    content = {"fields": ["output", "error", "input", "expected", "tags"]}
    filters = [{}, {"status": "failed"}, {"failing": True}, {"tag": "tagged"}, {"grader": "exact"}]
    return [{}, *_later_runs(world), *(run | content | each for run in _later_runs(world) for each in filters)]


@sample(READ)
def eval_result_get(world):
    return _run(world) | {"case_key": "b-test"}


@probe
def eval_result_get(world):
    return _test_results(world)


@sample(READ)
def eval_result_detail(world):
    return _run(world) | {"case_key": "a-train"}


@probe
def eval_result_detail(world):
    return _test_results(world)


@sample(READ)
def eval_results_export(world):
    return _run(world)


@probe
def eval_results_export(world):
    return [run | each for run in _later_runs(world) for each in ({}, {"after": "1:a-train", "one_chunk": True})]


@sample(READ)
def eval_compare(world):
    return _run(world) | {"base_run_id": world.runs["base"]["id"]}


@probe
def eval_compare(world):
    base = {"base_run_id": world.runs["base"]["id"], "fields": ["input", "expected", "base_output", "output", "error"]}
    return [run | base | each for run in _later_runs(world) for each in ({"grader": "exact"}, {"tag": "tagged"})]


@sample(READ)
def eval_run_latest(world):
    return _run(world)


@probe
def eval_run_latest(world):
    return [{}, *(run | {"split": "test", "earlier": True} for run in _later_runs(world))]


@sample(READ)
def eval_leaderboard(world):
    return {}


@probe
def eval_leaderboard(world):
    named = {"run_ids": [run["id"] for run in world.runs.values()]}
    return [named, named | {"tag": "tagged", "grader": "exact"}, {"split": "test"}]


@sample(READ)
def eval_side_by_side(world):
    return {"run_ids": [run["run_id"] for run in _later_runs(world)]}


@probe
def eval_side_by_side(world):
    ids = [run["run_id"] for run in _later_runs(world)]
    return [{"run_ids": ids[::-1]}, {"run_ids": ids, "differing": True, "tag": "tagged"}]


@sample(READ)
def eval_failures(world):
    return _run(world)


@probe
def eval_failures(world):
    return [run | each for run in _later_runs(world) for each in ({}, {"tag": "tagged", "grader": "exact"})]


@sample(WRITE)
def eval_run_create(world):
    return {"values": {"version": 2, "name": world.fresh("run"), "metadata": {"branch": "main"}}}


@sample(WRITE)
def eval_results_record(world):
    return _new_run(world) | {"results": [world.result("a-train") | {"trial": 2}]}


@probe
def eval_results_record(world):
    clashes = [
        {"case_key": "b-test", "status": "passed"},
        world.result("z-test"),
        world.result("b-test") | {"trial": 0},
    ]
    fresh = _new_run(world) | {"results": [world.result("d-test")]}
    return [fresh, *(_run(world, "running") | {"results": [result]} for result in clashes)]


@sample(WRITE)
def eval_run_finish(world):
    return _new_run(world)


@sample(WRITE)
def eval_run_delete(world):
    return _new_run(world)
