import json

import pytest

from ax_evals.errors import InvalidArgument
from ax_evals.server.core.arguments import validate
from ax_evals.server.registry import operations
from ax_evals.server.settings import Settings

AT = {"agent_id": "a", "eval_id": "e", "dataset_id": "d"}
CASE = {"case_key": "k", "split": "train", "input": '{"n": "5"}'}


def parse(name, **arguments):
    return validate(operations()[name].arguments, AT | arguments, Settings())


def test_sloppy_arguments_are_understood():
    args = parse("dataset_cases", page_size="5", split="", tag=None, org_id="", fields='["input"]')
    assert (args.page_size, args.split, args.tag, args.org_id, args.fields) == (5, None, None, None, ["input"])
    assert parse("dataset_case_create", values=json.dumps(CASE)).values.input == '{"n": "5"}'


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"inptu": 1}, "values: unknown field 'inptu'. Valid ones: case_key, split, input"),
        ({"split": "dev"}, "values.split: should be 'train', 'validation' or 'test'"),
        ({"case_key": "a\0"}, "values.case_key: holds a NUL"),
        ({"tags": ["ok", " "]}, r"values.tags\[1\]: must not be blank"),
        ({"metadata": '{"a": 1}'}, "values.metadata: should be a valid dictionary"),
        ({"expected": [{"n": float("inf")}]}, "values.expected: holds NaN"),
        ({"input": {"\ud800": 1}}, "values.input: holds a lone surrogate"),
    ],
)
def test_an_error_names_the_field(values, message):
    with pytest.raises(InvalidArgument, match=message):
        parse("dataset_case_create", values=CASE | values)


def test_depth_counts_levels_and_not_brackets():
    assert parse("dataset_case_create", values=CASE | {"input": json.loads("[" * 64 + '"[[["' + "]" * 64)})
    with pytest.raises(InvalidArgument, match="AX_MAX_JSON_DEPTH"):
        parse("dataset_case_create", values=CASE | {"input": json.loads("[" * 65 + "]" * 65)})


def test_true_is_not_a_number():
    with pytest.raises(InvalidArgument, match="version: must be a number"):
        parse("dataset_reveal", version=True)
