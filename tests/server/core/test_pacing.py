import asyncio
import threading
from itertools import groupby

from ax_evals.server.core.pacing import give_way, worked_on
from tests.support.processes import run_async


def test_long_work_runs_one_slice_at_a_time_and_in_turns():
    ran = []

    async def long_work(name):
        for _ in range(3):
            await give_way(0)
            ran.append(name)

    async def scenario():
        working = asyncio.gather(*map(long_work, "abc"))
        while not working.done():
            ran.append(None)
            await asyncio.sleep(0)

    run_async(scenario())
    in_each_turn = ["".join(names) for is_work, names in groupby(ran, bool) if is_work]
    assert in_each_turn == list("abc" * 3)


def test_the_event_loop_runs_during_work_on_a_large_value():
    async def scenario():
        others_ran = threading.Event()
        asyncio.get_running_loop().call_soon(others_ran.set)
        return await worked_on("small", others_ran.is_set), await worked_on([{}] * 100_000, lambda: others_ran.wait(30))

    assert run_async(scenario()) == (False, True)
