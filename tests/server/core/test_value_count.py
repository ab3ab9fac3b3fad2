import json

from hypothesis import given
from hypothesis import strategies as st

from ax_evals.server.core.value_count import ValueCount
from ax_evals.server.settings import Settings

SETTINGS = Settings()
TEXT = st.text('\\",:[]{}é\n u')
VALUES = st.recursive(st.none() | st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))


def inside(value):
    """Values and keys, with an empty list or object holding one."""
    if not isinstance(value, list | dict):
        return 0
    items = [*value, *value.values()] if isinstance(value, dict) else value
    return max(1, len(items)) + sum(map(inside, items))


@given(VALUES, st.integers(1, 40), st.booleans())
def test_the_count_is_that_of_the_parsed_value_wherever_the_text_is_cut(value, step, ascii_only):
    text, count = json.dumps(value, ensure_ascii=ascii_only).encode(), ValueCount("It", SETTINGS)
    for start in range(0, len(text), step):
        count.add(text[start : start + step])
    assert count.total == inside(value)
