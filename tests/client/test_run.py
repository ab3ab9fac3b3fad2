from concurrent.futures import ThreadPoolExecutor

import pytest

from ax_evals.client import Run
from ax_evals.client import run as run_module
from ax_evals.errors import InvalidArgument
from tests.support.scripted_server import DROP, Reply


@pytest.fixture
def run(scripted, scripted_client):
    def answer(request):
        if "results" in request.json:
            return {"record": {"recorded": len(request.json["results"]), "unchanged": 0}}
        return {"record": {"id": "r", "name": "n", "status": request.json["status"]}}

    scripted.otherwise = answer
    return Run(scripted_client, {"agent_id": "a", "eval_id": "e"}, {"id": "r", "name": "n", "status": "running"})


def batches(scripted):
    return [len(request.json["results"]) for request in scripted.requests if "results" in request.json]


def test_threads_results_are_sent_once_each_in_batches(scripted, run, monkeypatch):
    monkeypatch.setattr(run_module, "BATCH_SECONDS", 3600)
    with run, ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: run.record(str(number), passed=True), range(2500)))
    assert batches(scripted) == [1000, 1000, 500]
    assert len({result["case_key"] for sent in scripted.requests[:3] for result in sent.json["results"]}) == 2500
    assert (run.recorded, run.info["status"]) == (2500, "completed")


def test_batches_are_also_bounded_in_bytes(scripted, run, monkeypatch):
    monkeypatch.setattr(run_module, "BATCH_BYTES", 1000)
    with run:
        for size in (400, 400, 400, 3000, 10):
            run.record("a", "passed", output="x" * size)
    assert batches(scripted) == [2, 1, 1, 1]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (ValueError(), "failed"),
        (SystemExit(3), "failed"),
        (SystemExit(0), "completed"),
        (KeyboardInterrupt(), "cancelled"),
    ],
)
def test_the_way_a_harness_ends_is_the_runs_status(scripted, run, ending, status):
    run.record("a", passed=False)
    with pytest.raises(type(ending)), run:
        raise ending
    assert batches(scripted) == [1]
    assert run.info["status"] == status


def test_a_run_with_a_refused_batch_cannot_complete(scripted, run):
    refused = Reply(400, {"code": "InvalidArgument", "message": "no such case"})
    scripted.script = [refused, refused]
    run.record("a", passed=True)
    with pytest.raises(InvalidArgument):
        run.flush()
    with pytest.raises(InvalidArgument, match="no such case"), run:
        pass
    assert run.info["status"] == "failed"


def test_a_lost_server_does_not_hide_the_harnesss_own_exception(scripted, run):
    scripted.otherwise = lambda request: DROP
    run.record("a", passed=True)
    with pytest.raises(ZeroDivisionError), run:
        raise ZeroDivisionError
