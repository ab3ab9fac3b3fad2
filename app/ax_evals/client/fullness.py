"""How much of a run is there, for telling whether other processes may have more to record."""

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import Self

from ax_evals.records.datasets import CaseKey


@dataclass(frozen=True)
class Fullness:
    """Of the splits that the run has begun, or of all if it has no result."""

    trials: list[int]  # How many results each case has. Erased cases are no longer run, so they are left out.
    erased: int

    @classmethod
    def of(cls, cases: Iterable[CaseKey], stored: Set[tuple[str, int]]) -> Self:
        cases, trials = list(cases), Counter(case_key for case_key, _ in stored)
        begun = {case["split"] for case in cases if case["case_key"] in trials or not trials}
        wanted = [case for case in cases if case["split"] in begun]
        live = [trials[case["case_key"]] for case in wanted if not case.get("erased")]
        return cls(live, len(wanted) - len(live))

    @property
    def scored(self) -> int:
        return sum(map(bool, self.trials))

    @property
    def has_every_case(self) -> bool:
        return all(self.trials)

    @property
    def is_whole(self) -> bool:
        return self.has_every_case and len(set(self.trials)) <= 1

    def lacking(self, expected: int) -> int:
        """`expected` may have been counted before an erasure, or after it."""
        held = sum(self.trials)
        if self.is_whole and held + self.erased * max(self.trials, default=0) == expected:
            return 0
        return max(0, expected - held)
