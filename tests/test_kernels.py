import numpy as np
import pytest
from scipy import special

from bayes_bt.algebra import kernels

POSITIVE, REAL = np.geomspace(1e-12, 1e12, 400), np.linspace(-700, 700, 401) + 0.1


@pytest.mark.parametrize(
    ("kernel", "exact", "points", "floor"),
    [
        (kernels.exp, np.exp, REAL, 0),
        (kernels.log, np.log, POSITIVE, 0),
        (kernels.logistic, special.expit, REAL, 0),
        (kernels.softplus, lambda x: np.logaddexp(0, x), REAL / 10, 1e-15),
        (kernels.log_gamma, special.gammaln, POSITIVE, 1e-12),
        (kernels.digamma, special.digamma, POSITIVE, 1e-12),
    ],
    ids=["exp", "log", "logistic", "softplus", "log_gamma", "digamma"],
)
def test_a_kernel_has_twelve_good_digits(kernel, exact, points, floor):
    np.testing.assert_allclose([*map(kernel, points)], exact(points), rtol=1e-12, atol=floor)
