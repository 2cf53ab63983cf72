"""A change of variables, from the sampled v to the model's x, that makes v nearly standard normal.

It has four steps, which docs/architecture.md derives: linear whitening; the partially non-centred
parameterisation (Papaspiliopoulos, Roberts and Sköld 2007); the mean of a zero-sum run; and the
sinh map for a scale. Each has a `_pull_back` twin, which applies the chain rule and adds the
gradient of the step's log Jacobian. A name `by_a` is the gradient of the log-density in a.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from bayes_bt.engine import native
from bayes_bt.engine.hierarchy import Hierarchy, Runs
from bayes_bt.engine.native import call_density, pointer

# Inlined, so that the code is the same whether it was just compiled or comes from the cache.
_step = numba.njit(fastmath={"contract", "reassoc", "arcp"}, error_model="numpy", forceinline=True)


class _Fitted(NamedTuple):
    """The constants of the map, which `Transport` describes."""

    runs: Runs
    order: np.ndarray
    parents: np.ndarray
    mode: np.ndarray
    information: np.ndarray
    precision: np.ndarray
    fixed_spread: np.ndarray
    crossover: np.ndarray
    linear: np.ndarray


class _Work(NamedTuple):
    """The values of one evaluation, each with an entry for each parameter."""

    mixed: np.ndarray  # the dense part of v times `linear`, in `order`
    z: np.ndarray  # the standardised parameter
    centre: np.ndarray  # m, its conditional mode at the fitted scale
    ratio: np.ndarray  # r, its posterior spread over its prior spread
    u: np.ndarray  # the argument of a scale's sinh
    x: np.ndarray  # the parameter, as far as the steps have built it
    by_x: np.ndarray
    by_centre: np.ndarray
    by_z: np.ndarray
    by_mixed: np.ndarray


_N_BUFFERS = len(_Work._fields)


@_step
def _whiten(fit: _Fitted, work: _Work, v: Any) -> None:
    """The dense z are a matrix times v, and the local centres follow them by regression."""
    size, n_dense = len(work.z), len(fit.linear)
    for at in range(size):
        work.mixed[at] = 0.0
    for row in range(n_dense):
        for at in range(size):
            work.mixed[at] += fit.linear[row, at] * v[row]
    for at in range(size):
        position, dense = fit.order[at], at < n_dense
        work.z[position] = work.mixed[at] if dense else v[at]
        work.centre[position] = fit.mode[position] + (0.0 if dense else work.mixed[at])


@_step
def _pull_back_whiten(fit: _Fitted, work: _Work, by_v: Any) -> None:
    size, n_dense = len(work.z), len(fit.linear)
    for at in range(size):
        position = fit.order[at]
        by_v[at] = work.by_z[position]
        work.by_mixed[at] = work.by_z[position] if at < n_dense else work.by_centre[position]
    for row in range(n_dense):
        total = 0.0
        for at in range(size):
            total += fit.linear[row, at] * work.by_mixed[at]
        by_v[row] = total


@_step
def _non_centre(fit: _Fitted, work: _Work, at: int, sigma: float) -> float:
    """x = m (s / s0)^2 + s z, where s = sigma r. Returns r, the Jacobian apart from sigma."""
    parent = fit.parents[at]
    if parent >= 0:
        data_weight = fit.information[at] / fit.precision[at]
        work.centre[at] -= data_weight * (work.x[parent] - fit.mode[parent])
    work.ratio[at] = ratio = 1.0 / np.sqrt(1.0 + fit.information[at] * sigma * sigma)
    spread = sigma * ratio
    work.x[at] = spread * (work.z[at] + spread * work.centre[at] * fit.precision[at])
    return ratio


@_step
def _pull_back_non_centre(fit: _Fitted, work: _Work, at: int, sigma: float) -> float:
    """Returns the gradient in log sigma, using d log s / d log sigma = r^2."""
    by_x, ratio, parent = work.by_x[at], work.ratio[at], fit.parents[at]
    spread = sigma * ratio
    shrinkage = spread * spread * fit.precision[at]
    work.by_z[at], work.by_centre[at] = spread * by_x, shrinkage * by_x
    if parent >= 0:
        work.by_x[parent] -= work.by_centre[at] * fit.information[at] / fit.precision[at]
    return ratio * ratio * (1.0 + by_x * (spread * work.z[at] + 2.0 * shrinkage * work.centre[at]))


@_step
def _pooled(fit: _Fitted, work: _Work, run: range, sigma: float) -> tuple[float, float]:
    """A run's typical r, which is rho = mean(r^-2)^(-1/2), and its mean of z / r."""
    sum_of_squares, weighted = 0.0, 0.0
    for at in run:
        inverse_square = 1.0 + fit.information[at] * sigma * sigma
        sum_of_squares += inverse_square
        weighted += work.z[at] * work.ratio[at] * inverse_square
    return np.sqrt(len(run) / sum_of_squares), weighted / len(run)


@_step
def _widen_mean(fit: _Fitted, work: _Work, run: range, sigma: float) -> float:
    """Restore the prior spread of a zero-sum run's mean. Returns the Jacobian, 1 / rho."""
    rho, mean = _pooled(fit, work, run, sigma)
    for at in run:
        work.x[at] += sigma * (1.0 - rho) * rho * mean
    return 1.0 / rho


@_step
def _pull_back_widen_mean(fit: _Fitted, work: _Work, run: range, sigma: float) -> float:
    """Returns the gradient in log sigma, which moves the shift directly, by the mean and by rho."""
    rho, mean = _pooled(fit, work, run, sigma)
    by_shift, sum_of_z_r = 0.0, 0.0
    for at in run:
        by_shift += work.by_x[at]
        sum_of_z_r += work.z[at] * work.ratio[at]
    by_mean = by_shift * sigma * (1.0 - rho) * rho
    for at in run:
        work.by_z[at] += by_mean / (len(run) * work.ratio[at])
    by_log_rho = by_shift * sigma * rho * (1.0 - 2.0 * rho) * mean - 1.0
    return by_mean * (2.0 * mean - sum_of_z_r / len(run)) + by_log_rho * (rho * rho - 1.0)


@_step
def _u_at_mode(fit: _Fitted, at: int) -> float:
    return np.arcsinh(np.exp(fit.mode[at]) / fit.crossover[at])


@_step
def _sinh_map(fit: _Fitted, work: _Work, at: int) -> float:
    """Make a scale c |sinh u|, with u linear in x and no change at the mode to first order.

    Returns the log Jacobian.
    """
    u0 = _u_at_mode(fit, at)
    work.u[at] = u = u0 + np.tanh(u0) * (work.x[at] - fit.mode[at])
    work.x[at] = np.log(fit.crossover[at] * abs(np.sinh(u)))
    return np.log(np.tanh(u0) / abs(np.tanh(u)))


@_step
def _pull_back_sinh_map(fit: _Fitted, work: _Work, at: int) -> None:
    by_u = work.by_x[at] / np.tanh(work.u[at]) - 2.0 / np.sinh(2.0 * work.u[at])
    work.by_x[at] = np.tanh(_u_at_mode(fit, at)) * by_u


@_step
def _positions(runs: Runs, index: int) -> range:
    # A start that cannot be negative spares numba a check at every access.
    return range(max(runs.start[index], 0), runs.stop[index])


@_step
def _sigma(fit: _Fitted, work: _Work, start: int, scale: int) -> float:
    """A run's prior spread. It takes the sign of u, so that x is smooth where u crosses zero."""
    if scale < 0:
        return fit.fixed_spread[start]
    return np.copysign(np.exp(work.x[scale]), work.u[scale] if fit.crossover[scale] else 1.0)


@_step
def _forward(fit: _Fitted, work: _Work, v: Any) -> float:
    """Fill in x. Returns the log Jacobian, without the constant from the fixed spreads."""
    _whiten(fit, work, v)
    log_jacobian, factors = 0.0, 1.0  # one logarithm serves many factors
    for index in range(len(fit.runs.start)):
        run, scale = _positions(fit.runs, index), fit.runs.scale[index]
        sigma = _sigma(fit, work, run.start, scale)
        if scale >= 0:
            log_jacobian += len(run) * work.x[scale]
        for at in run:
            factors *= _non_centre(fit, work, at, sigma)
            if factors < 1e-150:
                log_jacobian, factors = log_jacobian + np.log(factors), 1.0
        if fit.runs.zero_sum[index]:
            factors *= _widen_mean(fit, work, run, sigma)
        if fit.crossover[run.start] > 0:
            log_jacobian += _sinh_map(fit, work, run.start)
    return log_jacobian + np.log(factors)


@_step
def _pull_back(fit: _Fitted, work: _Work, by_v: Any) -> None:
    """Carry `by_x` back to v. The last run goes first, since scales and parents come earlier."""
    for index in range(len(fit.runs.start) - 1, -1, -1):
        run, scale = _positions(fit.runs, index), fit.runs.scale[index]
        sigma, by_log_sigma = _sigma(fit, work, run.start, scale), 0.0
        if fit.crossover[run.start] > 0:
            _pull_back_sinh_map(fit, work, run.start)
        for at in run:
            by_log_sigma += _pull_back_non_centre(fit, work, at, sigma)
        if fit.runs.zero_sum[index]:
            by_log_sigma += _pull_back_widen_mean(fit, work, run, sigma)
        if scale >= 0:
            work.by_x[scale] += by_log_sigma
    _pull_back_whiten(fit, work, by_v)


@_step
def _unpack(table: Any, rows: np.ndarray) -> tuple[_Fitted, _Work]:
    """Name the arrays that `Transport` packed, and the rows of the working memory."""
    runs = numba.carray(pointer(table[2]), (table[3], table[4]), np.int64)
    whole = numba.carray(pointer(table[5]), (table[6], table[7]), np.int64)
    real = numba.carray(pointer(table[8]), (table[9], table[10]), np.float64)
    linear = numba.carray(pointer(table[11]), (table[12], table[13]), np.float64)
    named = Runs(runs[0], runs[1], runs[2], runs[3])
    return (
        _Fitted(named, whole[0], whole[1], real[0], real[1], real[2], real[3], real[4], linear),
        _Work(
            rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7], rows[8], rows[9]
        ),
    )


@_step
def _evaluate(table: Any, rows: np.ndarray, v: Any, by_v: Any, value: Any) -> None:
    fit, work = _unpack(table, rows)
    log_jacobian = _forward(fit, work, v)
    x, by_x, value[0] = work.x.ctypes.data, work.by_x.ctypes.data, np.nan
    call_density(table[0], len(work.x), x, by_x, numba.carray(value, 1).ctypes.data, table[1])
    value[0] += log_jacobian
    _pull_back(fit, work, by_v)


@_step
def _expand(table: Any, rows: np.ndarray, v: Any, x: Any) -> None:
    fit, work = _unpack(table, rows)
    _forward(fit, work, v)
    for at in range(len(work.x)):
        x[at] = work.x[at]


@numba.cfunc(native.DENSITY, cache=True)
def _density(size: Any, v: Any, gradient: Any, value: Any, table: Any) -> int:
    _evaluate(table, np.empty((_N_BUFFERS, size)), v, gradient, value)
    total = value[0]
    for at in range(size):
        total += gradient[at]
    return 0 if np.isfinite(total) else 1  # nutpie counts a positive status as a divergence


@numba.cfunc(native.EXPAND, cache=True)
def expand(size: Any, expanded_size: Any, v: Any, x: Any, table: Any) -> int:
    """The model's own unconstrained vector for a sampled one."""
    _expand(table, np.empty((_N_BUFFERS, size)), v, x)
    return 0


class Transport(native.Bound):
    """A density in the new variables, which are zero at `mode`.

    Parameters
    ----------
    information
        The curvature of the log-likelihood in each parameter. With the prior's it makes
        `precision`, which is 1 / s0^2.
    order
        The positions of the *dense* parameters, which are whitened together, and then of the
        other, *local*, ones. The Jacobian holds only if no zero-sum run has some of each.
    linear
        (dense, all): each dense variable's contribution to the dense z and the local centres.
    crossover
        For each log scale, the c of its sinh map. Zero elsewhere, and to keep the log scale.
    """

    def __init__(
        self,
        density: native.Bound,
        hierarchy: Hierarchy,
        mode: np.ndarray,
        information: np.ndarray,
        order: np.ndarray | None = None,
        linear: np.ndarray | None = None,
        crossover: np.ndarray | None = None,
    ) -> None:
        self.density, self.mode, self.information = density, mode, information
        self.precision = information + hierarchy.spread(mode) ** -2
        crossover = np.zeros(len(mode)) if crossover is None else crossover
        order = np.arange(len(mode)) if order is None else order
        arrays = [
            np.array(hierarchy.runs, dtype=np.int64),
            np.array([order, hierarchy.parents], dtype=np.int64),
            np.array([mode, information, self.precision, hierarchy.fixed_spread, crossover]),
            np.empty((0, len(mode))) if linear is None else linear,
        ]
        super().__init__(_density, arrays, [density.function.address, density.table.ctypes.data])

    def expand(self, v: np.ndarray) -> np.ndarray:
        """The model's unconstrained vector."""
        x = np.empty(len(v))
        native.call(expand, [len(v), len(v)], [np.array(v, dtype=float), x, self.table])
        return x
