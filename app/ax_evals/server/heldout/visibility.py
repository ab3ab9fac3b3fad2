"""What is hidden from a caller, what they may not do with it, and how they are told."""

from collections.abc import Collection

from ax_evals.errors import FailedPrecondition
from ax_evals.records.datasets import Split
from ax_evals.server.core.access import Scope
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import Row
from ax_evals.server.core.memory import remembered


async def hidden_in_run(call: Call, run_id: str, split: Split | None = None) -> int:
    """How many of the run's cases, within the split, are hidden from the caller. No outcome affects it."""
    return await call.value("hidden_in_run", run_id=run_id) or 0 if split in (None, "test") else 0


async def hidden_with_tag(call: Call, run_id: str, tag: str) -> int:
    """How many of the run's hidden cases a filter on the tag leaves out. Counting takes a pass over the run."""

    async def count() -> tuple[int, int]:
        return await call.value("hidden_with_tag", run_id=run_id, tag=tag), 0

    # A run only ever gains cases, so their number stands for them.
    hidden = await hidden_in_run(call, run_id)
    return hidden and await remembered(call, ("hidden", run_id, hidden, tag), count)


async def hidden_in_dataset(call: Call, version: int | None) -> int:
    """How many cases of the version, or of the draft, are hidden from the caller."""
    hidden: int = await call.value("hidden_in_version" if version else "hidden_in_draft", version=version)
    return hidden


def reveal_needed(call: Call, refused: str, instead: str) -> FailedPrecondition:
    if Scope.REVEAL not in call.caller.scopes:
        obstacle = f"This credential lacks the scope {Scope.REVEAL}, so it never sees test cases. "
    elif call.role == "viewer":
        obstacle = "A viewer cannot reveal. "
    else:
        obstacle = ""
    return FailedPrecondition(
        f"{refused} until RecordReveal (the tool dataset_reveal). {obstacle}A reveal is audited and permanent: "
        f"call it only if the user has asked for that. {instead}"
    )


def check_may_replace(call: Call, stored: Row, given: Collection[str]) -> None:
    """Whoever rewrites a hidden case, or moves it into view, supplies all of it, and so learns nothing."""
    needed = ["input", "expected", *(["metadata"] if stored["has_metadata"] else [])]
    if stored["hidden"] and any(name not in given for name in needed):
        raise reveal_needed(
            call,
            f"Case {stored['case_key']!r} is held out, and cannot be partly changed or moved out of test",
            f"Otherwise change only tags or active or, to discard what it holds, give {', '.join(needed)} together.",
        )
