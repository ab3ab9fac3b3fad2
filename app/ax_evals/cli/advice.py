"""The server's errors name its own arguments and tools. Where it says which argument, `ax` names flags and commands."""

from ax_evals.errors import AxError, FailedPrecondition, NotFound

UNDO_TEST_EDITS = "To undo those edits, run `ax datasets restore --test-only`."
_NOT_FOUND = {
    "agent_id": "--agent matches no agent in this organization. `ax agents list` shows them.",
    "eval_id": "--eval matches no eval of this agent. `ax evals list` shows them.",
    "dataset_id": "--dataset matches no dataset of this eval. `ax datasets list` shows them.",
    "run_id": "run_id matches no run of this eval and dataset. `ax runs list` shows their names and ids.",
    "base_run_id": "base_run_id matches no run of this eval. `ax runs list` shows them.",
}
_ADVICE = {
    "overwrite": "To replace it, add --overwrite.",
    "reveal": "To record one, add --reveal.",
    "splits": "Add --split test, or leave --reveal out.",
    "expected_draft_revision": "Read `ax datasets diff`, and give its revision to `ax datasets publish --reviewed`.",
    "allow_split_change": "To allow it, add --allow-split-change.",
}


def in_cli_words(error: AxError) -> str:
    if isinstance(error, NotFound) and error.argument in _NOT_FOUND:
        return _NOT_FOUND[error.argument]
    if isinstance(error, FailedPrecondition) and error.argument == "expected_draft_revision":
        return f"{error.problem} {_ADVICE[error.argument]} {UNDO_TEST_EDITS}"
    if error.argument in _ADVICE:
        return f"{error.problem} {_ADVICE[error.argument]}"
    return error.message
