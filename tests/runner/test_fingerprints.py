import importlib.util
import itertools

import pytest

from ax_evals.runner.fingerprints import fingerprint

SOURCE = """
import functools, re

PROMPT = "Is it right?"
API_KEY = "first"
HERE = __file__
WORDS = {"a", "b", "c"}
calls = []

@functools.cache
def tidy(text):
    return re.sub(" +", " ", text)

class Judge:
    def __init__(self, floor):
        self.floor, self.calls = floor, 0

    def __call__(self, output):
        self.calls += 1
        return len(output) > self.floor

judge = Judge(3)

def make(weight):
    def grader(output, scale=1):
        # a comment
        calls.append([API_KEY, HERE, WORDS])
        return weight * scale * judge(PROMPT + tidy(output))
    return grader

grader = make(2)

def task(input):
    return "the agent"
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    numbers = itertools.count()

    def load(source):
        path = tmp_path / f"graders_{next(numbers)}.py"
        path.write_text(source)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(__import__("sys").modules, path.stem, module)
        spec.loader.exec_module(module)
        return module.grader

    return load


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Is it right?", "Is it kind?"),
        ('" +"', '"x+"'),
        ("> self.floor", ">= self.floor"),
        ("Judge(3)", "Judge(4)"),
        ("make(2)", "make(3)"),
        ("scale=1", "scale=2"),
        ('"c"}', '"d"}'),
        ("weight * scale", "weight + scale"),
    ],
)
def test_it_changes_with_whatever_the_grader_uses(load, old, new):
    assert fingerprint(load(SOURCE)) != fingerprint(load(SOURCE.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("the agent", "a better agent"),
        ("a comment", "two\n        # lines"),
        ('"first"', '"rotated"'),
        ("\n\n", "\n\n\n"),
    ],
)
def test_it_ignores_the_rest_of_the_file_and_where_that_is(load, old, new):
    assert fingerprint(load(SOURCE)) == fingerprint(load(SOURCE.replace(old, new)))


def test_calling_the_grader_does_not_change_it(load):
    grader = load(SOURCE)
    before = fingerprint(grader)
    grader("text")
    assert fingerprint(grader) == before


def test_functions_without_source_differ_too():
    assert len({fingerprint(eval(f"lambda output: output == {n}")) for n in (1, 1, 2)}) == 2
