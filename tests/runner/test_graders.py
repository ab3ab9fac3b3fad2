from dataclasses import dataclass, field
from decimal import Decimal

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ax_evals.errors import InvalidArgument
from ax_evals.runner.in_process import ThisProcess
from ax_evals.runner.scoring import Case, score


def graded(graders, output="out", expected="out"):
    with ThisProcess() as here:
        case = Case.of("k", "train", "in", expected, {"m": 1})
        return score(case, 1, here.task(lambda _: output), here.graders(graders))


@pytest.mark.parametrize(
    ("grader", "output", "expected", "status"),
    [
        ("exact", "Paris", "Paris", "passed"),
        ("exact", "paris", "Paris", "failed"),
        ("exact", "1.0", "1", "failed"),
        ("exact", "42", 42, "passed"),
        ("exact", 42, "42", "passed"),
        ("exact", '{"b": 2, "a": 1}', {"a": 1, "b": 2}, "passed"),
        ("exact", [True], [1], "failed"),
        ("exact", 2**70 + 1, 2**70, "failed"),
        ("exact", "", "", "passed"),
        ("exact", None, None, "error"),
        ("contains", "It is Paris.", "Paris", "passed"),
        ("contains", "It is paris.", "Paris", "failed"),
        ("contains", "It is Rome.", ["Paris", "Rome"], "passed"),
        ("contains", {"reply": ['Say "hi"\nthen go']}, '"hi"\nthen', "passed"),
        ("contains", None, "null", "failed"),
        ("contains", "anything", "", "error"),
        ("number", "So she has $1,250.00.", "9 * 2 = 18\n#### 1250", "passed"),
        ("number", "16-3", 3, "passed"),
        ("number", "a loss of -$5", -5, "passed"),
        ("number", "−5", 5, "failed"),
        ("number", "1,2,3", 3, "passed"),
        ("number", "about .5", 0.5, "passed"),
        ("number", "答えは-１８です", -18, "passed"),
        ("number", {"answer": 7, "unit": "kg"}, "7", "passed"),
        ("number", "18 or 19", 18, "failed"),
        ("number", "no idea", 0, "failed"),
        ("number", True, 1, "failed"),
        ("number", "5", "five", "error"),
    ],
)
def test_built_in_graders(grader, output, expected, status):
    assert graded([grader], output, expected)["status"] == status


@given(st.integers() | st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_is_found_however_it_is_written(number):
    for written in (f"{number:,}", f"{Decimal(str(number)):f}", f"12 apples, so the answer is {number}."):
        assert graded(["number"], written, number)["status"] == "passed", written


@dataclass
class Score:
    score: float | None
    metadata: dict = field(default_factory=dict)
    error: Exception | None = None


@pytest.mark.parametrize(
    ("returned", "status", "scores"),
    [
        (True, "passed", {"g": 1}),
        (numpy.False_, "failed", {"g": 0}),
        (0, "completed", {"g": 0}),
        (numpy.float32(0.5), "completed", {"g": 0.5}),
        (float("nan"), "completed", None),
        (None, "completed", None),
        ({"score": 0.9, "passed": False, "message": "m"}, "failed", {"g": 0.9}),
        ({"passed": True}, "passed", {"g": 1}),
        ({"pass": False, "score": 1, "reason": "r"}, "failed", {"g": 1}),
        (Score(0.25), "completed", {"g": 0.25}),
        (Score(None), "completed", None),
        (Score(0, error=ValueError("no model")), "error", None),
        (float("inf"), "error", None),
        ("false", "error", None),
        ({"passed": "false"}, "error", None),
        ({"score": "n/a"}, "error", None),
        ({"scroe": 1}, "error", None),
    ],
)
def test_what_a_grader_returns(returned, status, scores):
    result = graded({"g": lambda: returned})
    assert (result["status"], result.get("scores"), result["output"]) == (status, scores, "out")


def test_a_class_in_the_style_of_autoevals_works_as_it_is():
    class Judge:
        def __call__(self, output, expected=None, **kwargs):
            return Score(0.5, {"rationale": f"{kwargs['input']} {output} {expected}"})

    assert graded([Judge])["assertions"] == [{"grader": "Judge", "score": 0.5, "message": "in out out"}]


def test_one_false_fails_and_an_exception_keeps_the_output_and_the_other_scores():
    assert graded({"a": "exact", "b": lambda: False, "c": lambda: 0.5})["status"] == "failed"
    result = graded({"a": lambda: 1 / 0, "b": "exact"})
    assert (result["status"], result["output"], result["scores"]) == ("error", "out", {"b": 1})
    assert result["error"] == "The grader a failed: ZeroDivisionError: division by zero"


def test_a_grader_cannot_change_what_the_next_one_sees():
    result = graded({"a": lambda output, metadata: output.clear() or metadata.clear(), "b": "exact"}, [1], [1])
    assert (result["status"], result["output"]) == ("passed", [1])


@pytest.mark.parametrize(
    ("graders", "problem"),
    [
        ({"g": lambda output, answer: 1}, "cannot be given: answer"),
        ([lambda output: 1], "A lambda has no name"),
        (["exact", "exact"], "Two graders are named exact"),
        (["exakt"], "There is no grader 'exakt'"),
        ([], "from 1 to"),
    ],
)
def test_a_grader_that_cannot_work_is_refused(graders, problem):
    with pytest.raises(InvalidArgument, match=problem):
        ThisProcess().graders(graders)
