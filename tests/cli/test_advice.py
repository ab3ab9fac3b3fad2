import json
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("evals list --agent nobody", "--agent matches no agent in this organization. `ax agents list` shows them."),
        ("runs list --eval nothing", "--eval matches no eval of this agent. `ax evals list` shows them."),
        ("runs show nothing", "`ax runs list` shows their names and ids."),
    ],
)
def test_advice_names_flags_and_commands(place, command, advice):
    assert place.ax(*command.split(), status=2).err.endswith(f"{advice}\n")


def test_a_users_own_text_is_never_reworded(place):
    dataset = place.new_dataset()
    for text, status in (("first", 0), ("second", 2)):
        Path("a.jsonl").write_text(json.dumps({"case_key": "set overwrite", "split": "train", "input": text}))
        outcome = place.ax("datasets", "import", "a.jsonl", "--dataset", dataset, status=status)
    assert outcome.err == (
        "AlreadyExists: Case 'set overwrite' exists with other values. Nothing was written. "
        "To replace it, add --overwrite.\n"
    )


def test_lines_that_only_the_server_refuses_are_named_by_their_place_in_the_file(place):
    deep = json.loads("[" * 150 + "1" + "]" * 150)
    rows = (json.dumps({"case_key": str(number), "split": "train", "input": deep}) for number in range(150))
    Path("a.jsonl").write_text("\n\n".join(rows))
    told = place.ax("datasets", "import", "a.jsonl", "--dataset", place.new_dataset(), status=2).err.splitlines()
    assert told[0].startswith("InvalidArgument: a.jsonl line 1: input")
    assert told[1].startswith("a.jsonl line 3: input")
    assert told[-1] == "Later lines were not checked."
