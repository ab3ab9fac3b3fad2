"""pass^k: the chance that k trials of a case all pass."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class AllPassed:
    """`totals[k - 1]` is the sum over `n` cases of C(passed, k) / C(trials, k), up to the fewest trials of any case.

    From `tallies (passed, trials, cases)`, which counts the cases that have a judged trial:

        select array_agg(total order by k) from (
            select k, sum(case when k <= passed then cases * exp(greatest(log_chance, -600)) else 0 end) as total
            from (
                select k, passed, cases, sum(ln(greatest(passed - k + 1, 1)::float8 / (trials - k + 1)))
                    over (partition by passed, trials order by k) as log_chance
                from tallies, generate_series(1, (select min(trials) from tallies)) k
            ) chances group by k
        ) by_k
    """

    n: int = 0
    totals: tuple[float, ...] = ()

    def __add__(self, other: "AllPassed") -> "AllPassed":
        if not (self.n and other.n):
            return self if self.n else other
        return AllPassed(self.n + other.n, tuple(map(sum, zip(self.totals, other.totals, strict=False))))


def pass_hat_k(passed: AllPassed) -> dict[str, float]:
    return {str(k): total / passed.n for k, total in enumerate(passed.totals, 1)}
