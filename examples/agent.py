"""A toy agent for `ax run --task examples/agent.py:answer`."""

import re


def answer(question: str) -> str:
    """Stands in for yours. It can only add."""
    return str(sum(int(number) for number in re.findall(r"\d+", question)))
