"""A mean over cases, with its 95% interval."""

import asyncio
from importlib import import_module
from math import sqrt
from statistics import NormalDist

from ax_evals.records.runs import Statistic

Z_95 = NormalDist().inv_cdf(0.975)

_loaded: list[object] = []


async def load_distributions() -> None:
    """Await this before a t interval or a paired test: importing SciPy would stall every request for a second."""
    if not _loaded:
        _loaded.append(await asyncio.to_thread(import_module, "scipy.special"))


def t_95(degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit  # Slow to import, and not needed to start.

    return float(stdtrit(degrees_of_freedom, 0.975))


def estimate(n: int, mean: float | None, deviation: float | None, *, binary: bool, rate: bool) -> Statistic:
    """`deviation` is the sample's. `binary`: every case's value is 0 or 1. `rate`: none can lie outside 0 to 1."""
    stderr = deviation / sqrt(n) if deviation is not None else None
    low = high = None
    if mean is not None and binary:
        low, high = _wilson(mean, n)
    elif mean is not None and stderr is not None:
        margin = t_95(n - 1) * stderr
        low, high = (max(0.0, mean - margin), min(1.0, mean + margin)) if rate else (mean - margin, mean + margin)
    return {"n": n, "mean": mean, "stderr": stderr, "ci_low": low, "ci_high": high}


def _wilson(share: float, n: int) -> tuple[float, float]:
    weight = Z_95**2 / n
    centre = (share + weight / 2) / (1 + weight)
    margin = Z_95 * sqrt(share * (1 - share) / n + weight / (4 * n)) / (1 + weight)
    return (0.0 if share == 0 else centre - margin), (1.0 if share == 1 else centre + margin)
