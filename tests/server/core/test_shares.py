import asyncio

from hypothesis import given
from hypothesis import strategies as st

from ax_evals.server.core.shares import Shares
from tests.support.processes import run_async


def take_all(shares, holder):
    return next(count for count in range(1000) if not shares.take(holder))


def test_each_holder_leaves_as_much_as_it_takes():
    shares = Shares(10)
    assert [take_all(shares, holder) for holder in "abcdef"] == [5, 2, 1, 1, 1, 0]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 60), st.booleans())))
def test_nobody_holds_more_than_half_and_nothing_is_lost(steps):
    shares, held = Shares(100), []
    for holder, amount, gives_back in steps:
        if gives_back and held:
            shares.give_back(*held.pop(0))
        elif shares.take(holder, amount):
            held.append((holder, amount))
        assert sum(taken for _, taken in held) <= 100
        assert sum(taken for who, taken in held if who == holder) <= 50
    for taken in held:
        shares.give_back(*taken)
    assert take_all(shares, "a") == 50


def test_a_waiter_that_holds_least_goes_first_and_one_that_gives_up_keeps_nothing():
    async def scenario():
        shares = Shares(4)
        assert [take_all(shares, holder) for holder in "abc"] == [2, 1, 1]
        greedy, early, late, patient = (asyncio.create_task(shares.wait_to_take(holder)) for holder in "adef")
        await asyncio.sleep(0)
        early.cancel()
        shares.give_back("b")
        late.cancel()
        await patient
        assert not greedy.done()
        for holder in "cf":
            shares.give_back(holder)
        shares.give_back("a")
        await greedy

    run_async(asyncio.wait_for(scenario(), 10))
