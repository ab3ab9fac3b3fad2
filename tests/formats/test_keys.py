from collections import Counter
from hashlib import sha256

from hypothesis import given, settings
from hypothesis import strategies as st

from ax_evals.formats.keys import KeyTable, hashed_key


def test_a_key_is_a_fixed_function_of_the_canonical_input():
    assert hashed_key({"q": "é", "n": 1}) == sha256('{"n":1,"q":"é"}'.encode()).hexdigest()[:16]


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["", "a", "b", "é"]) | st.text()))
def test_a_key_table_behaves_like_a_dict(keys):
    counts, firsts = KeyTable(), KeyTable()
    seen = Counter()
    for position, key in enumerate(keys, 1):
        assert firsts.add(key, position) == (keys.index(key) + 1 if seen[key] else 0)
        seen[key] += 1
        assert counts.count(key) == seen[key]


def test_keys_that_share_a_bucket_stay_apart():
    table = KeyTable()
    assert not any(table.add(str(number), number) for number in range(1, 5000))
    assert all(table.add(str(number), 1) == number for number in range(1, 5000))
