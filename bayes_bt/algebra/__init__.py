"""The few array operations that the likelihood needs, for PyTensor graphs and NumPy arrays alike.

The likelihood is written once against these. Given a symbolic parameter vector it builds the graph
that is sampled; given an array (draws, parameters) it scores the draws, with nothing to compile.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse, special

type Array = Any

N_MOMENTS = 48
# Fewer values than this are not worth importing numba for.
_MANY = 5000


def is_numeric(x: Array) -> bool:
    """Whether x holds numbers, as opposed to a graph."""
    return isinstance(x, np.ndarray | np.generic | float)


def _symbolic() -> Any:
    return import_module("bayes_bt.algebra.ops")


def _elementwise(
    name: str, numeric: Callable[[np.ndarray], np.ndarray]
) -> Callable[[Array], Array]:
    return lambda x: numeric(x) if is_numeric(x) else _symbolic().ELEMENTWISE[name](x)


def _logistic(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-x, 700)))  # NumPy's exp is vectorised, and SciPy's expit not


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-abs(x))))


def _by_kernel_if_many(
    kernel: str, otherwise: Callable[[np.ndarray], np.ndarray]
) -> Callable[[np.ndarray], np.ndarray]:
    def function(x: np.ndarray) -> np.ndarray:
        if np.size(x) < _MANY:
            return otherwise(x)
        of_each = getattr(import_module("bayes_bt.algebra.kernels"), kernel)
        return np.reshape(of_each(np.ravel(x).astype(float, copy=False)), x.shape)

    return function


exp = _elementwise("exp", np.exp)
log = _elementwise("log", np.log)
logistic = _elementwise("logistic", _logistic)
log_gamma = _elementwise("log_gamma", _by_kernel_if_many("log_gamma_of_each", special.gammaln))
softplus = _elementwise("softplus", _by_kernel_if_many("softplus_of_each", _softplus))


def given(array: np.ndarray, like: Array) -> Array:
    """Data to combine with `like`. In a graph it is an input, so new data need no compiling."""
    return array if is_numeric(like) else _symbolic().shared(array)


def product(matrix: sparse.csr_array, x: Array) -> Array:
    """The matrix times x, along x's last axis."""
    if not is_numeric(x):
        return _symbolic().sparse_product(matrix, x)
    if x.ndim > 1 and matrix.nnz < x.shape[-1]:  # SciPy would copy all of x to transpose it
        used = np.unique(matrix.indices)
        matrix, x = matrix[:, used], x[..., used]
    return np.ascontiguousarray((matrix @ x.T).T)


def concatenate(arrays: Sequence[Array]) -> Array:
    """Join along the last axis."""
    return (np if is_numeric(arrays[0]) else _symbolic().pt).concatenate(arrays, axis=-1)


def split_last(x: Array, rows: int, columns: int) -> Array:
    """Reshape the last axis into two."""
    if is_numeric(x):
        return x.reshape(*x.shape[:-1], rows, columns)
    return x.reshape(given(np.array([rows, columns]), x), ndim=2)


def join_last(x: Array) -> Array:
    """Reshape the last two axes into one."""
    return x.reshape(*x.shape[:-2], -1) if is_numeric(x) else x.ravel()


def take(x: Array, positions: np.ndarray) -> Array:
    """Gather along the last axis."""
    return x[..., positions] if is_numeric(x) else x[given(positions.astype(np.uint32), x)]


def beta_moments(p: Array, q: Array) -> Array:
    """E[T_n(2y - 1)] for y ~ Beta(p, q) and the Chebyshev polynomials, along a new last axis."""
    if not is_numeric(p):
        return _symbolic().BetaMoments()(p, q)[0]
    kernel = import_module("bayes_bt.algebra.kernels").beta_moments
    return kernel(p.ravel().astype(float), q.ravel().astype(float), N_MOMENTS)[0].reshape(
        *p.shape, N_MOMENTS
    )


def log_sum_exp(x: Array, axis: int) -> Array:
    """log(sum(exp(x))) along an axis, without overflow."""
    top = x.max(axis=axis, keepdims=True)
    top = top if is_numeric(x) else _symbolic().disconnected_grad(top)
    return log(exp(x - top).sum(axis=axis)) + top.squeeze(axis)
