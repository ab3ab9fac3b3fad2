"""The beta and t distributions. SciPy has them, but costs each worker a second to import."""

from functools import lru_cache
from itertools import count
from math import exp, lgamma, log, log1p, pi, sqrt
from statistics import NormalDist

NORMAL = NormalDist()
Z_95 = NORMAL.inv_cdf(0.975)


def beta_cdf(x: float, a: float, b: float) -> float:
    """The regularized incomplete beta function, by its continued fraction and Lentz's method."""
    if not 0 < x < 1:
        return float(x >= 1)
    # The fraction converges quickly only below the distribution's middle.
    mirrored = x > (a + 1) / (a + b + 2)
    if mirrored:
        x, a, b = 1 - x, b, a
    fraction, upper, lower = 1.0, 1.0, 0.0
    for step in count(1):
        m = step // 2
        term = x * (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) / ((a + step - 1) * (a + step))
        upper, lower = 1 + term / upper, 1 / (1 + term * lower)
        fraction *= upper * lower
        if step % 2 and abs(upper * lower - 1) < 1e-14:
            break
    tail = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / (a * fraction)
    return 1 - tail if mirrored else tail


@lru_cache(maxsize=1024)
def t_95(freedom: int) -> float:
    """The 97.5th percentile of Student's t, by Newton's method from the normal's."""
    peak = exp(lgamma((freedom + 1) / 2) - lgamma(freedom / 2)) / sqrt(freedom * pi)
    t = Z_95
    for _ in range(20):
        x = freedom / (freedom + t * t)
        step = (beta_cdf(x, freedom / 2, 0.5) / 2 - 0.025) / (peak * x ** ((freedom + 1) / 2))
        t += step
        if abs(step) < 1e-7:
            break
    return t
