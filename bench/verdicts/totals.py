"""The totals that PostgreSQL gives the statistics, computed from arrays shaped (repeats, cases, trials)."""

import numpy as np
from numpy.typing import NDArray

from ax_evals.server.stats.intervals import Values
from ax_evals.server.stats.paired import Differences

Array = NDArray[np.float64]


def values(run: Array) -> list[Values]:
    x = run.mean(2)
    columns = x.sum(1), x.var(1) * x.shape[1], x.min(1), x.max(1)
    return [Values(x.shape[1], *row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def differences(base: Array, candidate: Array) -> list[Differences]:
    (b, vb, nb), (c, vc, nc) = ((run.mean(2), run.var(2), run.shape[2]) for run in (base, candidate))
    d = np.where(abs(c - b) * 1e12 <= np.maximum(np.maximum(abs(b), np.sqrt(vb)), 1e-128), 0, c - b)
    dealt = ((nb * vb + nc * vc) * (nb + nc) + nb * nc * d * d) / (nb * nc * (nb + nc - 1))
    e = np.where((d != 0) & (nb != nc), dealt - d * d, 0)
    outside = (np.minimum(b, c) < 0) | (np.maximum(b, c) > 1)
    columns = [
        b.sum(1),
        c.sum(1),
        outside.any(1),
        *(each.sum(1) for each in (d > 0, d < 0, d, abs(d), d * d)),
        np.where(d != 0, abs(d), np.inf).min(1),
        abs(d).max(1),
        e.sum(1),
        e.clip(0).sum(1),
    ]
    return [Differences(d.shape[1], *row) for row in zip(*(column.tolist() for column in columns), strict=True)]
