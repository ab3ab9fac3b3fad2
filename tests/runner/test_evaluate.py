import asyncio
import json
import select
import subprocess
import sys
import threading
import time

import pytest

from ax_evals.client import Client, sender
from ax_evals.client import results as results_module
from ax_evals.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from ax_evals.records.datasets import SPLITS
from ax_evals.runner import add_event, add_usage
from ax_evals.runner.engine import work_through
from ax_evals.runner.plan import Plan
from ax_evals.runner.regrading import FromRun
from tests.support.lossy_proxy import LossyProxy
from tests.support.processes import run_async, wait_until
from tests.support.tenants import case
from tests.support.world import EVERY_SCOPE


@pytest.fixture
def version(project):
    return project.publish([*(case(f"c{n:02}", input=n, expected=n) for n in range(20)), case("t", "test", input=0)])


def test_async_tasks_run_together_and_keep_their_own_events_even_under_a_running_loop(project, version):
    everyone = asyncio.Barrier(20)

    async def task(n):
        await everyone.wait()
        print(n)
        await asyncio.to_thread(add_event, "step", n)
        add_usage(tokens=n)
        return n

    async def notebook():
        return version.evaluate(task, ["exact"], concurrency=20, timeout=60)

    for key, result in project.results(run_async(notebook())).items():
        n = int(key[1:])
        assert (result["status"], result["tokens"], [e["data"] for e in result["events"]]) == (
            "passed",
            n,
            [n, f"{n}\n"],
        )


def test_a_timeout_stops_a_loop_a_coroutine_and_a_subprocess(project, version):
    stopped, children = set(), []

    async def waits():
        try:
            children.append(subprocess.Popen(["sleep", "60"]))  # noqa: ASYNC220
            await asyncio.sleep(60)
        finally:
            stopped.add("coroutine")

    def task(n):
        if n == 0:
            return waits()
        try:
            if n == 1:
                children.append(child := subprocess.Popen(["sleep", "60"]))
                child.wait()
            while n < 3:
                time.sleep(0.01)
        finally:
            stopped.add(n)
        return n

    streams = sys.stdout, sys.stderr
    results = project.results(version.evaluate(task, ["exact"], timeout=1, limit=4))
    assert [results[key]["error"] for key in sorted(results)] == ["Timed out after 1 s."] * 3 + [None]
    wait_until(lambda: stopped == {"coroutine", 1, 2, 3} and (sys.stdout, sys.stderr) == streams, "all to stop", 10)
    assert len(children) == 2
    for child in children:
        child.wait(10)  # It raises if the child is still sleeping.


def test_a_task_that_outlives_its_run_still_cannot_print(version, capfd):
    release, printed = threading.Event(), threading.Event()

    def task(n):
        try:
            release.wait(60)
        finally:
            print("late")
            printed.set()

    version.evaluate(task, ["exact"], timeout=0.1, limit=1)
    print("mine")
    release.set()
    assert printed.wait(10)
    assert capfd.readouterr().out == "mine\n"


def test_an_interrupted_run_stays_open_and_says_how_to_resume(project, version):
    called, options = [], {"name": "r", "concurrency": 1, "metadata": {"stop": ("END", "STOP")}}

    def interrupted_once(n):
        called.append(n)
        if len(called) == 13:
            raise KeyboardInterrupt
        return n

    with pytest.raises(KeyboardInterrupt, match="name='r'"):
        version.evaluate(interrupted_once, ["exact"], **options)
    with pytest.raises(AlreadyExists, match="its task_reference was 'interrupted_once', not 'abs'"):
        version.evaluate(abs, ["exact"], **options)
    run = version.evaluate(interrupted_once, ["exact"], **options)
    assert (called[13:], run["summary"]["all"]["results"]["passed"]) == (list(range(12, 20)), 20)


def test_the_test_split_needs_a_reveal_which_may_have_been_made_just_now(project, version):
    with pytest.raises(FailedPrecondition, match="reveal=True"):
        version.evaluate(str, ["exact"], splits=["test"])
    with pytest.raises(InvalidArgument, match="splits must be"):
        version.evaluate(str, ["exact"], splits=["tset"])
    with pytest.raises(InvalidArgument, match="trials must be an int"):
        version.evaluate(str, ["exact"], trials=2.0)
    assert project.runs() == []
    version.reveal()
    assert version.evaluate(str, ["exact"], splits=["test"])["summary"]["test"]["cases"] == 1


def test_the_engine_takes_a_job_only_when_it_can_start_it():
    kept, ahead = [], []

    def jobs():
        for n in range(2000):
            ahead.append(n - len(kept))
            yield dict

    work_through(jobs(), 4, kept.append)
    assert len(kept) == 2000
    assert max(ahead) < 4


def test_a_second_run_can_use_what_the_first_bound_to_its_event_loop(version):
    one_at_a_time, background = asyncio.Semaphore(1), []

    async def task(n):
        background.append(asyncio.create_task(asyncio.sleep(60)))
        async with one_at_a_time:
            await asyncio.sleep(0.01)
        return n

    for _ in range(2):
        assert version.evaluate(task, ["exact"])["summary"]["all"]["results"]["passed"] == 20
        assert all(each.cancelled() for each in background)


def test_a_run_is_not_completed_without_results_that_were_refused_after_being_queued(project, version, monkeypatch):
    # As with a server whose limits are set below the defaults that the client checks.
    monkeypatch.setattr(results_module, "_is_shallow", lambda json: True)
    monkeypatch.setattr(sender, "REFUSALS_HELD", 1)
    monkeypatch.setattr(sender, "BATCH_RESULTS", 1)
    too_deep = json.loads("[" * 100 + "]" * 100)
    with pytest.raises(InvalidArgument, match="'c00' was not recorded"):
        version.evaluate(lambda n: n or too_deep, ["exact"], concurrency=1)
    assert [run["status"] for run in project.runs()] == ["running"]


@pytest.fixture
def erasing(project, org):
    """A version of ten cases, and a function that erases some."""
    project.api = org.user("admin", EVERY_SCOPE)
    project.variables["AX_TOKEN"] = project.api.token
    with Client(project.api.url, token=project.api.token) as project.client:
        version = project.publish(case(f"c{n}", SPLITS[n % 2], input=n, expected=n) for n in range(10))
        yield version, lambda *keys: project.api.call("dataset_cases_erase", case_keys=keys, reason="Asked")


@pytest.mark.parametrize(("limit", "left"), [(None, [6, 8, 1, 5, 7, 9]), (7, [6, 1, 5])])
@pytest.mark.parametrize("fetched_again", [True, False])
def test_a_run_resumes_without_the_cases_that_were_erased_meanwhile(erasing, limit, left, fetched_again):
    (version, erase), called = erasing, []

    def task(n):
        called.append(n)
        if len(called) == 4:
            raise KeyboardInterrupt
        return n

    with pytest.raises(KeyboardInterrupt):
        version.evaluate(task, ["exact"], name="r", concurrency=1, limit=limit)
    erase("c0", "c3")  # The first has a result.
    version = version.dataset.version() if fetched_again else version
    run = version.evaluate(task, ["exact"], name="r", concurrency=1, limit=limit)
    assert (called[4:], run["status"], run["summary"]["all"]["cases"]) == (left, "completed", 3 + len(left))


def test_the_command_counts_what_is_left_after_an_erasure_and_regrades_the_rest(project, erasing):
    _, erase = erasing
    project.write("agent.py", "def same(n): return n")
    command = ("--task", "agent.py:same", "--grader", "exact")
    metadata = project.run(*command, "--name", "whole")["metadata"]
    done = [{"case_key": f"c{n}", "status": "passed"} for n in range(4)]
    project.api.run(done, finish=None, name="r", metadata=metadata)
    erase("c0", "c1", "c9")
    assert "Resuming r: 5 of 7 results to go." in project.ax(*command, "--name", "r")
    assert "7 results to go" in project.ax("--regrade", "whole", "--grader", "number")
    assert "Every case that it would run has been erased" in project.ax(*command, "--limit", 2, status=2)


def test_regrading_passes_over_a_case_that_is_erased_as_it_goes(erasing, monkeypatch):
    version, erase = erasing
    source = FromRun(version, Plan(), version.evaluate(abs, ["exact"]))
    results = {split: list(source._results(split)) for split in SPLITS}
    monkeypatch.setattr(source, "_results", results.get)
    erase("c2", "c8")
    keys = [job()["case_key"] for job in source.jobs({}, set())]
    assert keys == [f"c{n}" for n in (0, 4, 6, 1, 3, 5, 7, 9)]


WAITING = """
    import logging, sys, time
    from pathlib import Path
    from ax_evals.client import Client

    class LooksUpStderr(logging.Handler):
        def emit(self, record):
            print(record.getMessage(), file=sys.stderr)

    {configure}

    def task(n):
        print("the task's own")
        logging.getLogger("ax_evals").warning("the task's own")
        Path("begun").touch()
        while not Path("go").exists():
            time.sleep(0.01)
        while n and not Path("end").exists():
            time.sleep(0.01)
        return n

    version = Client(retries=0).dataset(*sys.argv[1:]).version()
    print(version.evaluate(task, ["exact"], concurrency=1)["status"])
"""


@pytest.mark.parametrize(
    "configure",
    ["", "logging.basicConfig()", "logging.basicConfig(handlers=[LooksUpStderr()])"],
    ids=["no handler", "a stream", "a handler of its own"],
)
def test_waiting_for_the_server_is_logged_while_all_else_is_muted(project, version, server, configure):
    project.write("waiting.py", WAITING.format(configure=configure))
    ids = project.api.ids.values()
    with (
        LossyProxy(("127.0.0.1", server.port)) as proxy,
        project.start(*ids, program=(sys.executable, "waiting.py"), AX_URL=proxy.url) as process,
    ):
        try:
            wait_until((project.folder / "begun").exists, "the task")
            proxy.away = True
            (project.folder / "go").touch()
            wait_until(lambda: select.select([process.stderr], [], [], 0)[0], "a word about the outage", 20)
            proxy.away = False
            (project.folder / "end").touch()
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (out, "Trying again for up to 600 seconds" in err, "task's own" in err) == ("completed\n", True, False)
