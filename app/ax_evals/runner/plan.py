"""What a run is asked to cover, and the cases that this comes to."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import inf
from typing import Any

from ax_evals.client import DatasetVersion
from ax_evals.client.connection import KEYS_PAGE_SIZE
from ax_evals.errors import FailedPrecondition, InvalidArgument
from ax_evals.records.datasets import SPLITS
from ax_evals.records.limits import MAX_TRIAL
from ax_evals.runner.scoring import Case

DEFAULT_CONCURRENCY = 8
MAX_CONCURRENCY = 1024
VISIBLE_SPLITS = ("train", "validation")


@dataclass(frozen=True, kw_only=True)
class Plan:
    splits: Sequence[str] = VISIBLE_SPLITS
    reveal: bool = False
    reason: str | None = None
    trials: int = 1
    concurrency: int = DEFAULT_CONCURRENCY
    timeout: float | None = None
    limit: int | None = None
    name: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.splits or not set(self.splits) <= set(SPLITS):
            raise InvalidArgument(f"splits must be a list of some of {', '.join(SPLITS)}.")
        for name in ("trials", "concurrency", "limit"):
            if not isinstance(getattr(self, name), int | None):
                raise InvalidArgument(f"{name} must be an int.")
        for name, most in (("trials", MAX_TRIAL), ("concurrency", MAX_CONCURRENCY)):
            if not 1 <= getattr(self, name) <= most:
                raise InvalidArgument(f"{name} must be from 1 to {most:,}.")
        if self.limit is not None and self.limit < 1:
            raise InvalidArgument("limit must be at least 1.")
        if self.timeout is not None and not 0 < self.timeout < inf:
            raise InvalidArgument("timeout must be a number of seconds above 0.")
        if self.reveal and "test" not in self.splits:
            raise InvalidArgument(
                "A reveal is permanent, and only the test split needs one.",
                argument="splits",
                advice='Add "test" to splits, or leave reveal out.',
            )


def count_cases(version: DatasetVersion, plan: Plan) -> dict[str, int]:
    """For each split that has any. A limit takes the first cases by key, whichever of the splits they are in."""
    counts: Mapping[str, Any] | None = version.info["case_counts"]
    if counts is None:
        raise FailedPrecondition(f"Version {version.number} has no snapshot, so there are no cases to run.")
    if plan.limit or version.info["has_erased_cases"]:
        keys = version.client.rows("dataset_case_keys", **version.address, page_size=KEYS_PAGE_SIZE)
        splits = (row["split"] for row in keys if row["split"] in plan.splits and not row.get("erased"))
        counts = Counter(islice(splits, plan.limit))
    found: dict[str, int] = {split: counts[split] for split in SPLITS if split in plan.splits and counts[split]}
    if found:
        return found
    held = ", ".join(f"{count:,} {split}" for split, count in (version.info["case_counts"] or {}).items() if count)
    raise FailedPrecondition(f"Version {version.number} has no {' or '.join(plan.splits)} case. It has {held}.")


def cases_of(version: DatasetVersion, split: str, count: int) -> Iterator[Case]:
    for case in islice(version.cases(split), count):
        yield Case.of(case.case_key, case.split, case.input, case.expected, case.metadata)
