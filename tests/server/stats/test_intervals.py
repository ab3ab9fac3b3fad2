import subprocess
import sys

IMPORTING_THREADS = """
import asyncio, sys, threading
from ax_evals.server.stats.intervals import load_distributions, t_95

on_main = set()
def note(event, arguments):
    if event == "import" and arguments[0].startswith("scipy"):
        on_main.add(threading.current_thread() is threading.main_thread())
sys.addaudithook(note)
asyncio.run(load_distributions())
print(round(t_95(9), 4), on_main)
"""


def test_scipy_is_imported_off_the_event_loop():
    assert subprocess.check_output([sys.executable, "-c", IMPORTING_THREADS], text=True) == "2.2622 {False}\n"
