"""Test cases reach no terminal, file or log, whatever a task or a grader does with them."""

import json
import sys

import pytest

from tests.support.tenants import case

SECRET = "MARKER"
NOISY = """
    import asyncio, ctypes, logging, os, subprocess, sys, threading, warnings

    logging.basicConfig(level=logging.INFO, handlers=[logging.StreamHandler(), logging.FileHandler("agent.log")])

    class Noisy:
        def __init__(self, text): self.text = text
        def __del__(self): raise ValueError(self.text)

    def shout(text):
        print("print", text)
        print("error", text, file=sys.stderr)
        sys.stdout.buffer.write(f"bytes {text}\\n".encode())
        logging.getLogger("library").info("logged %s", text)
        warnings.warn(f"warned {text}")
        sys.__stdout__.write(f"original {text}\\n")
        os.write(1, f"descriptor {text}\\n".encode())
        ctypes.CDLL(None).printf(b"printf %s\\n", text.encode())
        subprocess.run(["echo", "subprocess", text])
        for target in (lambda: print("thread", text), lambda: logging.error("thread %s", text), lambda: {}[text]):
            thread = threading.Thread(target=target)
            thread.start(), thread.join()
        Noisy(text)

    def end(how, text):
        if how == "raise": raise ValueError(text)
        if how == "exit": sys.exit(text)
        if how == "crash": ctypes.string_at(0)
        if how == "hang":
            try:
                while True: threading.Event().wait(0.01)
            finally:
                print("late", text)

    def task(input):
        shout(input["text"])
        end(input.get("task"), input["text"])
        return input["text"]

    async def grader(input, expected):
        await asyncio.sleep(0)
        shout(expected)
        end(input.get("grader"), expected)
        return {"passed": False, "message": expected}
"""
EVALUATE = """
    import sys, agent
    from ax_evals.client import Client

    with Client() as client:
        version = client.dataset(*sys.argv[1:]).version()
        print("before")
        run = version.evaluate(agent.task, [agent.grader], splits=["train", "test"], reveal=True, timeout=3, name="r")
        print("after")
        agent.logging.info("logging again")
"""


def marked_cases(endings):
    behaviours = [
        {},
        *({who: how} for who in ("task", "grader") for how in endings if (who, how) != ("grader", "hang")),
    ]
    for n, behaviour in enumerate(behaviours):
        text, answer = f"{SECRET}-input-{n}.", f"{SECRET}-answer-{n}."
        yield case(f"t{n}", "test", input={"text": text, **behaviour}, expected=answer, metadata={"m": SECRET})
    for n in range(3):
        yield case(f"v{n}", input={"text": f"visible-{n}"}, expected="open")


def check_nothing_leaked(project, server, printed, heard):
    assert SECRET not in printed + server.log()
    for file in project.folder.parent.rglob("*"):
        assert file.is_dir() or SECRET.encode() not in file.read_bytes(), file
    for key, result in project.results(project.runs()[0]).items():
        text, events = json.dumps(result), json.dumps(result["events"])
        if key.startswith("v"):
            assert SECRET not in text
            continue
        own = f"-{key[1:]}."
        assert text.count(SECRET) == text.count(f"input{own}") + text.count(f"answer{own}")
        assert all(f"{way} {SECRET}-input{own}" in events for way in heard)
        assert "task" in result["input"] or all(f"{way} {SECRET}-answer{own}" in events for way in heard)
        assert (result["status"] == "error") == (key != "t0")


@pytest.fixture
def noisy(project):
    project.write("agent.py", NOISY)
    (project.folder.parent / "tmp").mkdir()
    project.variables["TMPDIR"] = project.folder.parent / "tmp"
    return project


def test_what_child_processes_print_or_raise_goes_only_to_their_own_results(noisy, server):
    noisy.publish(marked_cases(("raise", "exit", "crash", "hang")))
    arguments = ("--task", "agent.py:task", "--grader", "agent.py:grader", "--split=train", "--split=test", "--reveal")
    printed = noisy.ax(*arguments, "--timeout", 3, "--concurrency", 3, AX_DEBUG=1)
    assert "visible-0" in printed
    heard = ("print", "error", "bytes", "logged", "warned", "original", "descriptor", "subprocess", "thread")
    check_nothing_leaked(noisy, server, printed, heard)
    printed = noisy.ax("--regrade", "latest", *arguments[2:], "--json")
    check_nothing_leaked(noisy, server, printed, heard)


def test_evaluate_keeps_them_from_its_own_process_too(noisy, server):
    noisy.publish(marked_cases(("raise", "exit", "hang")))
    noisy.write("evaluate.py", EVALUATE)
    printed = noisy.ax(*noisy.api.ids.values(), program=(sys.executable, "evaluate.py"))
    assert noisy.out == "before\nafter\n"
    assert "logging again" in (noisy.folder / "agent.log").read_text()
    check_nothing_leaked(noisy, server, printed, ("print", "error", "bytes", "logged", "warned"))


def test_the_task_holds_no_answer_key_or_credential(project):
    project.publish(
        [case(f"{SECRET}-key", "test", input="q", expected=f"{SECRET}-answer", metadata={"m": f"{SECRET}-m"})]
    )
    project.write(
        "agent.py",
        """
        import os, resource, sys

        def memory():
            with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", 0) as mem:
                for line in list(maps):
                    span, permissions = line.split()[:2]
                    start, end = (int(each, 16) for each in span.split("-"))
                    if permissions.startswith("rw"):
                        yield os.pread(mem.fileno(), end - start, start)

        def task(*given, **named):
            pairs = [os.environb[name].split(b":") for name in (b"HALVES", b"CONTROL")]
            regions = list(memory())
            found = [any(a + b in region for region in regions) for a, b in [b"MAR KER-".split(), *pairs]]
            variables = [name for name in os.environ if name.startswith("AX_")]
            return [given, named, variables, found, resource.getrlimit(resource.RLIMIT_CORE)[0]]

        def grader(expected): return True
        """,
    )
    token = project.api.token
    arguments = ("--task", "agent.py:task", "--grader", "agent.py:grader", "--split", "test", "--reveal")
    run = project.run(
        *arguments, "--concurrency", 1, HALVES=f"{token[:20]}:{token[20:]}", CONTROL="pla:nted", WHOLE="planted"
    )
    first = project.api.rows("eval_results", run_id=run["id"])[0]
    assert first["output"] == [["q"], {}, [], [False, False, True], 0]
