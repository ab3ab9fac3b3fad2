import asyncio
from itertools import groupby

from ax_evals.server.core.pacing import give_way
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
