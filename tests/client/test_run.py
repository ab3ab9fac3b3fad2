"""How a run ends, and that no result is lost on the way. All against the real server."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import Mock

import pytest

from ax_evals.client import Client, sender
from ax_evals.errors import AlreadyExists, FailedPrecondition, InDoubt, InvalidArgument, PermissionDenied, Unavailable
from tests.support.lossy_proxy import GATEWAY_TIMEOUT
from tests.support.processes import Process, wait_until
from tests.support.tenants import case
from tests.support.world import EVERY_SCOPE

KEYS = [f"{number:03}" for number in range(400)]
RECORDING = b"POST /api/v1/eval_results_record"
forks = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def state(at, run):
    """The run's status and how many results it holds, as the server has them."""
    run_id = getattr(run, "id", run)
    return at.record("eval_run_get", run_id=run_id)["status"], len(at.rows("eval_results", run_id=run_id))


def record(run, keys, **fields):
    for key in keys:
        run.record(key, passed=True, **fields)


def test_threads_results_are_stored_once_each_in_few_calls(at, version, proxy):
    with version.start_run() as run, ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda trial: record(run, KEYS, trial=trial), range(1, 8)))
    assert (run.recorded, run.unchanged, run.info["summary"]["all"]["results"]["passed"]) == (2800, 0, 2800)
    assert proxy.sent.count(RECORDING) < 28


def test_batches_are_also_bounded_in_bytes(at, version, proxy, monkeypatch):
    monkeypatch.setattr(sender, "BATCH_BYTES", 1000)
    with version.start_run() as run:
        record(run, KEYS[:6], output="x" * 600)
    assert (proxy.sent.count(RECORDING), *state(at, run)) == (6, "completed", 6)


def test_results_are_sent_while_the_harness_is_busy(at, version):
    run = version.start_run()
    for count in (1, 2):
        run.record(KEYS[count], passed=True)
        wait_until(lambda count=count: state(at, run) == ("running", count), "the result")


def test_closing_the_client_sends_what_is_queued(at, version):
    run = version.start_run()
    record(run, KEYS)
    version.client.close()
    assert state(at, run) == ("running", 400)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (ValueError(), "failed"),
        (SystemExit(3), "failed"),
        (SystemExit(0), "completed"),
        (KeyboardInterrupt(), "cancelled"),
        (Unavailable("The server is away."), "running"),
        (InvalidArgument("A result is wrong."), "running"),
    ],
)
def test_the_way_a_harness_ends_is_the_runs_status(at, version, ending, status):
    run = version.start_run("named")
    record(run, KEYS[:3])
    with pytest.raises(type(ending)), run:
        raise ending
    assert state(at, run) == (status, 3)


def test_a_bad_result_raises_at_once_and_the_rest_are_kept(at, version):
    bad = {
        "100": ({"latency_ms": -1}, "latency_ms: should be greater than or equal to 0"),
        "200": ({"latncy_ms": 1}, "unknown field 'latncy_ms'"),
        "300": ({"scores": {"f1": "n/a"}}, "scores.f1: should be a valid number"),
        "301": ({"output": "x" * 2**23}, "the result is larger than the limit"),
    }
    with version.start_run() as run:
        for key in KEYS:
            if key in bad:
                with pytest.raises(InvalidArgument, match=f"^The result for '{key}' was not recorded: {bad[key][1]}"):
                    record(run, [key], **bad[key][0])
            else:
                record(run, [key])
    assert state(at, run) == ("completed", 396)


def test_what_only_the_server_can_refuse_takes_no_other_result_with_it(at, version):
    run = version.start_run("named")
    record(run, [*KEYS[:200], "typo", *KEYS[200:399]])
    with pytest.raises(InvalidArgument) as refused, run:
        run.record("007", passed=False)
    unknown, clash = refused.value.message.splitlines()
    assert unknown == "The result for 'typo' was not recorded: case_key: 'typo' is not in version 1."
    assert clash.startswith("The result for '007' was not recorded: case '007', trial 1, already has another result.")
    assert state(at, run) == ("running", 399)

    with version.start_run("named") as run:
        record(run, (each.case_key for each in run.remaining(version.cases())))
    assert (run.recorded, *state(at, run)) == (1, "completed", 400)


def test_a_refusal_that_was_caught_does_not_stop_the_run(at, version):
    with version.start_run() as run:
        record(run, KEYS[:2])
        run.record("000", passed=False)
        with pytest.raises(AlreadyExists):
            run.flush()
    assert state(at, run) == ("completed", 2)


def test_a_harness_with_wrong_keys_throughout_is_stopped_early(version, monkeypatch):
    monkeypatch.setattr(sender, "REFUSALS_HELD", 5)
    monkeypatch.setattr(sender, "BATCH_RESULTS", 4)
    numbers = iter(range(1000))
    with pytest.raises(InvalidArgument, match="more were refused"), version.start_run() as run:
        record(run, (f"wrong-{number}" for number in numbers))
    assert next(numbers) < 20


def test_a_credential_that_may_not_score_the_test_split_freezes_nothing(org):
    at = org.user().with_dataset([case("a"), case("b", "test")], publish=True)
    with Client(at.url, token=org.user(scopes=["evals:read", "runs:write"]).token) as client:
        version = client.dataset(*at.ids.values()).version()
        with pytest.raises(PermissionDenied, match="heldout:reveal"):
            version.start_run(scores_test=True)
        with pytest.raises(PermissionDenied, match="heldout:reveal"), version.start_run() as run:
            record(run, "ab")
    assert state(at, run)[0] == "running"


def test_hidden_results_count_as_stored(api):
    at = api.with_dataset([case("a", "test"), case("b", "test")], publish=True)
    at.run([{"case_key": "a", "trial": 2, "status": "passed"}], finish=None, name="half")
    with Client(at.url, token=at.token) as client:
        assert client.dataset(*at.ids.values()).version().start_run("half").stored() == {("a", 2)}


@forks
def test_forked_workers_store_every_result(at, version):
    def work(keys):
        record(run, keys)
        with pytest.raises(InvalidArgument, match="'typo'"):
            record(run, ["typo"])

    with version.start_run() as run:
        record(run, KEYS[:100])
        context = multiprocessing.get_context("fork")
        workers = [context.Process(target=work, args=(KEYS[100 + place : 120 : 4],)) for place in range(4)]
        for worker in workers:
            worker.start()
        record(run, KEYS[120:])
        for worker in workers:
            worker.join(60)
    assert [worker.exitcode for worker in workers] == [0] * 4
    assert (run.unchanged, *state(at, run)) == (0, "completed", 400)


@forks
def test_a_forked_worker_that_leaves_the_block_does_not_finish_the_run(at, version):
    child = None
    try:
        with version.start_run() as run:
            if child := os.fork():
                os.waitpid(child, 0)
            run.record(KEYS[bool(child)], passed=True)
    finally:
        if child == 0:
            os._exit(0)
    assert state(at, run) == ("completed", 2)


HARNESS = """
import sys, time
from ax_evals.client import Client
version = Client().dataset(*sys.argv[1:4]).version()
run = version.start_run("nightly")
for case in version.cases():
    if case.case_key == "150":
        time.sleep(float(sys.argv[4]))
        break
    run.record(case.case_key, passed=True, latency_ms=time.time() % 1)
"""


def harness(at, pause):
    process = Process(
        [sys.executable, "-c", HARNESS, *at.ids.values(), pause], {"AX_URL": at.url, "AX_TOKEN": at.token}
    )
    process.launch()
    return process


def test_a_killed_harness_goes_on_where_it_was(at, version):
    with harness(at, pause=100) as process:
        process.wait_for(lambda: at.rows("eval_runs") and state(at, "nightly") == ("running", 150))
        process.kill()
    with version.start_run("nightly") as run:
        left = [each.case_key for each in run.remaining(version.cases())]
        record(run, left, latency_ms=5)
    assert (left, *state(at, run)) == (KEYS[150:], "completed", 400)


def test_a_harness_that_ends_unflushed_and_starts_over_keeps_its_first_results(at, version, caplog):
    with harness(at, pause=0) as process:
        assert process.process.wait(60) == 0, process.log()
    with version.start_run("nightly") as run:
        record(run, KEYS[:300], latency_ms=5)
    assert (run.recorded, run.unchanged, *state(at, run)) == (150, 150, "completed", 300)
    assert at.record("eval_result_get", run_id=run.id, case_key="149")["latency_ms"] < 1
    assert "is being resumed" in caplog.text


def test_an_outage_is_waited_out_with_a_bounded_queue(at, version, proxy, monkeypatch):
    monkeypatch.setattr(sender, "BATCH_RESULTS", 20)
    taken = []
    with version.start_run() as run:
        proxy.away = True
        harness = threading.Thread(target=record, args=(run, (taken.append(key) or key for key in KEYS)))
        harness.start()
        wait_until(lambda: proxy.turned_away > 30 and len(taken) >= 40, "many more tries than `retries`")
        assert len(taken) == 40
        proxy.away = False
        harness.join()
    assert state(at, run) == ("completed", 400)


@pytest.mark.parametrize("ending", [None, ZeroDivisionError, KeyboardInterrupt])
def test_an_outage_that_outlasts_the_wait_freezes_nothing_and_hides_no_exception(at, proxy, quick, ending):
    with Client(proxy.url, token=at.token, outage_wait=0.05) as client:
        run = client.dataset(*at.ids.values()).version().start_run()
        proxy.away = True
        record(run, KEYS[:1])
        with pytest.raises(ending or Unavailable), run:
            Mock(side_effect=ending)()
        assert state(at, run) == ("running", 0)
        proxy.away = False
        run.finish()
    assert state(at, run) == ("completed", 1)


@pytest.mark.parametrize("instead", [b"", GATEWAY_TIMEOUT], ids=["dropped", "504"])
@pytest.mark.parametrize("call", [b"eval_run_create", b"eval_results_record", b"eval_run_finish"])
def test_lost_answers_neither_lose_nor_double_anything(at, version, proxy, call, instead):
    proxy.lose_answers(b"POST /api/v1/" + call, times=8, instead=instead)
    with version.start_run() as run:
        record(run, KEYS[:50])
    assert (len(at.rows("eval_runs")), *state(at, run)) == (1, "completed", 50)


@pytest.mark.parametrize(("instead", "times_sent"), [(GATEWAY_TIMEOUT, 1), (b"", 2)], ids=["504", "dropped"])
def test_a_file_is_not_sent_over_and_over(version, proxy, instead, times_sent):
    proxy.lose_answers(b"POST /api/v1/dataset_cases_import", times=9, instead=instead)
    with pytest.raises(InDoubt, match="look at the draft before repeating"):
        version.dataset.import_lines(lambda: [b'{"case_key":"new","split":"train","input":"q"}\n'])
    assert proxy.sent.count(b'"case_key":"new"') == times_sent


def test_shards_complete_the_run_only_when_it_is_whole(at, version):
    for shard in range(8):
        with version.start_run("sharded", expected_results=400) as run:
            if shard == 3:
                with pytest.raises(ZeroDivisionError), version.start_run("sharded", expected_results=400):
                    raise ZeroDivisionError
                with pytest.raises(FailedPrecondition, match="lacks 250"):
                    run.finish()
            record(run, KEYS[shard::8])
        assert state(at, run) == ("completed" if shard == 7 else "running", 50 * (shard + 1))


def test_shards_that_only_share_a_name_leave_the_finishing_to_the_last(at, version):
    blocks = [ExitStack() for _ in range(8)]
    runs = [block.enter_context(version.start_run("sharded")) for block in blocks]
    for shard, run in enumerate(runs):
        record(run, KEYS[shard:168:8])
        run.flush()
    for shard, (block, run) in enumerate(zip(blocks, runs, strict=True)):
        assert state(at, run)[0] == "running"
        with block:
            record(run, KEYS[168 + shard :: 8])
    assert state(at, run) == ("completed", 400)


def test_a_shard_that_finds_the_run_finished_fails_loudly(version):
    early = version.start_run("sharded")
    with version.start_run("sharded") as first:
        record(first, KEYS[::2])
    for run in (early, version.start_run("sharded")):
        with pytest.raises(FailedPrecondition, match="already finished as completed"), run:
            record(run, KEYS[1::2])


def test_a_shard_that_resumes_does_not_take_the_others_results_for_all_there_are(at, version, caplog):
    at.run([{"case_key": key, "status": "passed"} for key in KEYS[::4]], finish=None, name="sharded")
    for shard in (1, 2, 3):
        with version.start_run("sharded") as run:
            record(run, (each.case_key for each in run.remaining(list(version.cases())[shard::4])))
        assert state(at, run) == ("completed" if shard == 3 else "running", 100 * (shard + 1))
    assert "The run 'sharded' stays open, with results for 300 of 400 cases" in caplog.text


def test_a_lone_harness_may_score_one_split_and_try_some_cases_again(api):
    at = api.with_dataset([case("a"), case("b"), case("c", "validation")], publish=True)
    with Client(at.url, token=at.token) as client, client.dataset(*at.ids.values()).version().start_run("r") as run:
        record(run, "ab")
        record(run, "a", trial=2)
    assert state(at, run) == ("completed", 3)


def test_finishing_by_hand_what_another_shard_has_begun_is_not_silent(version, caplog):
    first, second = version.start_run("sharded"), version.start_run("sharded")
    record(first, KEYS[:5])
    first.flush()
    record(second, KEYS[200:])
    second.finish()
    assert "has results from another process, and was completed without 195 cases" in caplog.text


@pytest.mark.parametrize("expected", [None, 4, 6], ids=["not given", "counted after the erasure", "before it"])
@pytest.mark.parametrize("erased", "ac")
def test_an_erased_case_neither_holds_a_shared_run_open_nor_stands_in_for_another(org, expected, erased):
    at = org.user("admin", EVERY_SCOPE).with_dataset([case(key) for key in "abc"], publish=True)
    at.run([{"case_key": "a", "trial": trial, "status": "passed"} for trial in (1, 2)], finish=None, name="r")
    with Client(at.url, token=at.token) as client:
        version = client.dataset(*at.ids.values()).version()
        at.call("dataset_cases_erase", case_keys=[erased], reason="Asked")
        for key in [key for key in "bc" if key != erased]:
            for trial in (1, 2):
                assert state(at, "r")[0] == "running"
                with version.start_run("r", expected_results=expected) as run:
                    record(run, key, trial=trial)
    assert state(at, run)[0] == "completed"
