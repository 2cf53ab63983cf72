import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import sparse, special

from bayes_bt import algebra
from bayes_bt.algebra import N_MOMENTS, beta_moments, kernels, ops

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


def test_softplus_of_a_large_array_is_right_at_the_extremes_too():
    x = np.tile(np.r_[REAL / 10, -np.inf, -1e300, 1e300, np.inf, np.nan], (20, 1)).T
    expected = np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))
    np.testing.assert_allclose(algebra.softplus(x), expected, rtol=1e-12, atol=1e-15)


def test_the_logarithm_is_nan_outside_its_domain():
    assert np.isnan([*map(kernels.log, [0.0, -0.0, -1.0, np.inf, -np.inf, np.nan])]).all()


MATRIX = sparse.csr_array([[1.0, 0, -2, 0], [0, 0, 0, 0], [0.5, 3, 0, 0]])
OPERATIONS = {
    "exp": (algebra.exp, np.exp),
    "log": (algebra.log, np.log),
    "logistic": (algebra.logistic, special.expit),
    "softplus": (algebra.softplus, lambda x: np.logaddexp(0, x)),
    "log_gamma": (algebra.log_gamma, special.gammaln),
    "digamma": (ops.ELEMENTWISE["digamma"], special.digamma),
    "product": (lambda x: algebra.product(MATRIX, x), lambda x: MATRIX.toarray() @ x),
    "beta_moments": (lambda x: beta_moments(x[:2], x[2:]),) * 2,
}


@pytest.mark.parametrize(
    ("names", "mode"),
    [
        *(([name], pytensor.compile.Mode("py", None)) for name in OPERATIONS),
        # Digamma is there as log_gamma's gradient. Its own has no numba code.
        ([name for name in OPERATIONS if name != "digamma"], "NUMBA"),
    ],
    ids=[*OPERATIONS, "all fused by PyTensor's own numba back end"],
)
def test_an_operation_has_the_gradient_of_finite_differences(names, mode):
    def total(x, side):
        return sum(((OPERATIONS[name][side](x) + 0.3) ** 2).sum() for name in names)

    x, point = pt.dvector(), np.array([0.2, 0.9, 1.7, 3.2])
    graph = total(x, 0)
    value, gradient = pytensor.function([x], [graph, pt.grad(graph, x)], mode=mode)(point)
    differences = [(total(point + h, 1) - total(point - h, 1)) / 2e-6 for h in 1e-6 * np.eye(4)]
    assert value == pytest.approx(total(point, 1), rel=1e-11)
    np.testing.assert_allclose(gradient, differences, rtol=1e-6, atol=1e-7)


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
