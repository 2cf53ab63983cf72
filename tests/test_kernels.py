import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special

from bayes_bt.algebra import N_MOMENTS, beta_moments, kernels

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


def test_second_derivatives_of_the_beta_moments_equal_finite_differences():
    weights, point = np.random.default_rng(0).normal(size=N_MOMENTS), np.array([1.7, 3.2])
    x = pt.dvector()
    gradient = pt.grad(beta_moments(x[:1], x[1:])[0] @ weights, x)
    rows = [pt.grad(gradient[at], x) for at in range(2)]
    hessian = pytensor.function([x], rows, mode="FAST_COMPILE")(point)

    def value(step):
        return beta_moments(*(point + step)[:, None])[0] @ weights

    steps = 1e-4 * np.eye(2)
    differences = [
        [(value(a + b) - value(a - b) - value(b - a) + value(-a - b)) / 4e-8 for a in steps]
        for b in steps
    ]
    np.testing.assert_allclose(hessian, differences, atol=1e-6)
