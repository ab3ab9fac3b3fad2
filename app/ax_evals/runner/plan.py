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


class Selection:
    """The cases that a plan comes to. An erased one keeps its place, so that erasing it never brings in another."""

    def __init__(self, version: DatasetVersion, plan: Plan) -> None:
        held: Mapping[str, Any] | None = version.info["case_counts"]
        if held is None:
            raise FailedPrecondition(f"Version {version.number} has no snapshot, so there are no cases to run.")
        self._version, counts = version, Counter(held)
        self._last_key: str | None = None
        self.erased: dict[str, str] = {}  # Their splits, by key.
        if plan.limit or version.info["has_erased_cases"]:
            counts.clear()
            keys = version.client.rows("dataset_case_keys", **version.address, page_size=KEYS_PAGE_SIZE)
            # A limit takes the first cases by key, whichever of the splits they are in.
            for row in islice((row for row in keys if row["split"] in plan.splits), plan.limit):
                counts[row["split"]] += 1
                self._last_key = row["case_key"]
                if row.get("erased"):
                    self.erased[row["case_key"]] = row["split"]
        # Both are by split. The first stays the same for as long as the version exists.
        self.covered = Counter[str](
            {split: counts[split] for split in SPLITS if split in plan.splits and counts[split]}
        )
        self.to_run = self.covered - Counter(self.erased.values())
        if not self.covered:
            has = ", ".join(f"{count:,} {split}" for split, count in held.items() if count)
            raise FailedPrecondition(f"Version {version.number} has no {' or '.join(plan.splits)} case. It has {has}.")
        if not self.to_run:
            raise FailedPrecondition("Every case that it would run has been erased.")

    def cases(self, split: str) -> Iterator[Case]:
        for case in self._version.cases(split):
            if self._last_key is not None and case.case_key > self._last_key:
                return
            yield Case.of(case.case_key, case.split, case.input, case.expected, case.metadata)
