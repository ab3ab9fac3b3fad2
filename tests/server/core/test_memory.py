import asyncio

from ax_evals.server.core.memory import Memory
from tests.support.processes import run_async


def worked_out(memory, *asked, pause=0):
    """The keys that had to be worked out, of those asked for with their sizes."""
    found = []

    async def ask():
        for key, size in asked:

            async def work_out(key=key, size=size):
                found.append(key)
                return key.upper(), size

            assert await memory.get(key, work_out) == key.upper()
            await asyncio.sleep(pause)

    run_async(ask())
    return "".join(found)


def test_the_least_recently_used_goes_first():
    assert worked_out(Memory(250_000, 60), *((key, 100_000) for key in "abacab")) == "abcb"


def test_one_value_past_the_limit_stays_until_the_next():
    assert worked_out(Memory(250_000, 60), *((key, 10**6) for key in "aaba")) == "aba"


def test_nothing_is_kept_for_long():
    assert worked_out(Memory(250_000, 0), ("a", 1), ("a", 1), pause=0.001) == "aa"
