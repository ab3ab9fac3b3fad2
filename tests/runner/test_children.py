"""Timeouts, crashes and kills, with real processes."""

import os
import random
import signal
import time
from contextlib import ExitStack

import psutil
import pytest

from ax_evals.runner.children.processes import Processes
from ax_evals.runner.outcome import as_json
from tests.support.processes import wait_until
from tests.support.tenants import case

EXACT = ("--grader", "exact")
SPAWNING = """
    import asyncio, os, pathlib, subprocess, time
    from ax_evals.runner import add_usage

    def spawn(kind):
        print("started")
        add_usage(cost_usd=1)
        # A child, one in a session of its own, and a daemon whose parent is gone.
        pids = [os.getpid(), *(subprocess.Popen(["sleep", "60"], start_new_session=new).pid for new in (False, True))]
        pids.append(int(subprocess.check_output("setsid sleep 60 >/dev/null 2>&1 & echo $!", shell=True)))
        pathlib.Path(f"{kind}.part").write_text(" ".join(map(str, pids)))
        os.rename(f"{kind}.part", f"{kind}.pids")

    def task(kind):
        if kind == "last":
            pids = [pid for file in pathlib.Path().glob("*.pids") for pid in file.read_text().split()]
            return [pid for pid in pids if os.path.exists(f"/proc/{pid}")]
        spawn(kind)
        match kind:
            case "async": return asyncio.sleep(60)
            case "busy": sum(range(10**12))
            case "crash": os.abort()
            case "hang": time.sleep(60)
"""


def started_by(project):
    return [int(pid) for file in project.folder.glob("*.pids") for pid in file.read_text().split()]


def running(pids):
    return [
        p.pid for p in psutil.process_iter(["status"]) if p.pid in pids and p.info["status"] != psutil.STATUS_ZOMBIE
    ]


@pytest.mark.parametrize("loading", ["", "held = open(__file__)"], ids=["forked", "each loads for itself"])
def test_a_timeout_or_a_crash_ends_the_task_and_its_children_and_the_run_goes_on(project, loading):
    project.publish(case(kind, input=kind, expected=[]) for kind in ("async", "busy", "crash", "last"))
    project.write("agent.py", f"{SPAWNING}\n    {loading}")
    results = project.results(project.run("--task", "agent.py:task", *EXACT, "--timeout", 1.5, "--concurrency", 1))
    assert results["async"]["error"] == results["busy"]["error"] == "Timed out after 1.5 s."
    assert results["crash"]["error"].startswith("Its process was killed by signal 6")
    for kind in ("async", "busy", "crash"):
        assert (results[kind]["cost_usd"], results[kind]["events"][0]["data"]) == (1, "started\n")
    assert (len(started_by(project)), results["last"]["output"]) == (12, [])


@pytest.mark.parametrize("ending", ["completes", "SIGINT", "SIGTERM", "SIGKILL"])
def test_no_child_outlives_the_run(project, ending):
    kind = "quick" if ending == "completes" else "hang"
    project.publish([case("a", input=kind)])
    project.write("agent.py", SPAWNING)
    with project.start("--task", "agent.py:task", *EXACT, "--name", "my run") as process:
        pids = wait_until(lambda: started_by(project), "the task")
        if ending != "completes":
            pids += [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
            os.killpg(process.pid, signal.Signals[ending])
        err = process.communicate(timeout=30)[1]
    wait_until(lambda: not running(pids), "its children to end", 10)
    if ending == "SIGINT":
        assert (process.returncode, err.splitlines()[-1].rpartition(" with ")[2]) == (130, "--name 'my run'")
    [run] = project.runs()
    assert run["status"] == ("completed" if ending == "completes" else "running")
    assert len(project.results(run)) == (ending == "completes")


def test_a_kill_while_the_task_is_loading_leaves_nothing_running(project):
    project.publish([case("a")])
    project.write("agent.py", f"{SPAWNING}\n    task('hang')")
    with project.start("--task", "agent.py:task", *EXACT) as process:
        pids = wait_until(lambda: started_by(project), "the import")
        process.kill()
    wait_until(lambda: not running(pids), "its children to end", 10)


def test_as_many_cases_run_at_once_as_asked(project):
    project.publish(case(f"c{n}", input=n, expected=24) for n in range(24))
    project.write(
        "agent.py",
        """
        import os, time
        os.mkdir("here")  # It would fail if the file were loaded twice.

        def task(n):
            open(f"here/{n}", "w").close()
            while len(os.listdir("here")) < 24:
                time.sleep(0.05)
            return 24
        """,
    )
    run = project.run("--task", "agent.py:task", *EXACT, "--concurrency", 24, "--timeout", 60)
    assert run["summary"]["all"]["results"]["passed"] == 24


@pytest.mark.parametrize(
    ("loading", "drawing"),
    [
        ("source = random.Random()", "source.random()"),
        ("source = open(__file__, 'rb', 0)", "[os.getpid(), source.read(1) == b'i']"),
    ],
)
def test_workers_share_no_random_generator_or_open_file(project, loading, drawing):
    project.publish(case(f"c{n}", input=n) for n in range(3))
    project.write(
        "agent.py",
        f"import os, random, time\n{loading}\n"
        "def task(n):\n"
        "    open(f'{n}.here', 'w').close()\n"
        "    while sum(name.endswith('.here') for name in os.listdir()) < 3: time.sleep(0.02)\n"
        f"    return {drawing}",
    )
    outputs = [each["output"] for each in project.results(project.run("--task", "agent.py:task", *EXACT)).values()]
    assert len(set(map(str, outputs))) == 3
    assert all(output[1] for output in outputs if isinstance(output, list))


def test_a_run_resumed_after_kills_at_random_points_equals_an_uninterrupted_one(project):
    splits = ("train", "validation", "test")
    project.publish(case(f"c{n:03}", splits[n % 3], input=n, expected=n % 7) for n in range(150))
    project.write(
        "agent.py",
        """
        import os, time
        from ax_evals.runner import add_usage

        def task(n):
            time.sleep(float(os.environ["PAUSE"]))
            print(n)
            add_usage(cost_usd=n / 4)
            return n % 5 if n % 11 else 1 / 0
        """,
    )
    arguments = ["--task", "agent.py:task", *EXACT, "--trials", 2, "--reveal", *(f"--split={each}" for each in splits)]
    whole, rng = project.run(*arguments, PAUSE=0), random.Random(0)
    for kill in range(5):
        with project.start(*arguments, "--name", "killed", PAUSE=0.15) as process:
            if kill:
                process.stderr.readline()
            time.sleep(rng.uniform(0.1, 1.2))
            process.kill()
    assert 0 < len(project.api.rows("eval_results", run_id="killed")) < 300
    resumed = project.run(*arguments, "--name", "killed", PAUSE=0)

    def comparable(run):
        rows = [*project.api.rows("eval_results", run_id=run["id"]), *project.results(run).values()]
        summary = {split: entry | {"latency_ms": 0} for split, entry in run["summary"].items()}
        return run["metadata"], summary, sorted(str(row | {"run_id": 0, "latency_ms": 0}) for row in rows)

    assert comparable(resumed) == comparable(whole)


def test_results_are_stored_while_a_case_hangs_and_resuming_runs_only_the_rest(project):
    project.publish(case(key, input=key, expected=key) for key in "abcd")
    command = ("--command", "read key; echo $key >> calls; [ $key != '\"d\"' ] || sleep $PAUSE", "--name", "r")
    with project.start(*command, *EXACT, PAUSE=60) as process:
        process.stderr.readline()
        wait_until(lambda: len(project.api.rows("eval_results", run_id="r")) == 3, "three results")
        process.kill()
    for change, named in (
        (("--trials", 2), "coverage"),
        (("--grader", "number"), "grader_fingerprints"),
        (("--meta", "a=b"), "its a"),
    ):
        assert named in project.ax(*command, *EXACT, *change, status=2)
    refusal = project.ax("--command", "cat", "--name", "r", *EXACT, status=2)
    assert "its task_reference" in refusal
    assert "PAUSE" not in refusal + str(project.runs())
    assert "Resuming r: 1 of 4" in project.ax(*command, *EXACT, PAUSE=0)
    assert sorted((project.folder / "calls").read_text().replace('"', "").split()) == list("abcdd")
    assert "has already finished" in project.ax(*command, *EXACT, status=2)


def test_a_child_works_when_hundreds_of_others_have_taken_the_low_descriptors():
    with Processes(timeout=60) as processes, ExitStack() as others:
        for _ in range(1024):
            others.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        outcome = processes.command("cat")({"input": as_json(7)}, False)
    assert (outcome.error, bytes(outcome.value)) == (None, b'"7"')
