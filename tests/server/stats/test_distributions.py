import subprocess
import sys
from itertools import product

import pytest
from scipy import special

from ax_evals.server.stats.distributions import beta_cdf, t_95


def test_the_beta_distribution_agrees_with_scipy():
    shapes = (1e-4, 0.1, 0.5, 1, 2, 7.5, 300, 500_000)
    for x, a, b in product((0, 1e-12, 0.01, 0.3, 0.499, 0.5, 0.9, 1), shapes, shapes):
        assert beta_cdf(x, a, b) == pytest.approx(special.betainc(a, b, x), rel=1e-6, abs=1e-250)


@pytest.mark.parametrize("freedom", [1, 2, 3, 9, 100, 10_000, 1_000_000])
def test_students_t_agrees_with_scipy(freedom):
    assert t_95(freedom) == pytest.approx(special.stdtrit(freedom, 0.975), rel=1e-8)


def test_the_statistics_load_neither_numpy_nor_scipy():
    program = "import sys, ax_evals.server.stats.ranking, ax_evals.cli.runs.significance; print(*sys.modules)"
    assert not {"numpy", "scipy"} & set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
