"""The compiled steps of the change of variables, which docs/architecture.md derives.

They are linear whitening; the partially non-centred parameterisation (Papaspiliopoulos, Roberts
and Sköld 2007); the mean of a zero-sum run; the sinh map for a scale; and growth with a scale.
Each has a `_pull_back` twin, which applies the chain rule and adds the gradient of the step's log
Jacobian. A name `by_a` is the gradient of the log-density in a.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from bayes_bt.algebra import kernels
from bayes_bt.engine import native
from bayes_bt.engine.native import call_density, pointer

# Inlined, so that the code is the same whether it was just compiled or comes from the cache.
_step = numba.njit(fastmath={"contract", "reassoc", "arcp"}, error_model="numpy", forceinline=True)

# The rows of the constants, each with an entry for each parameter.
MODE, INFORMATION, PRECISION, FIXED_SPREAD, CROSSOVER, NOISE, EXPONENT = range(7)
# The columns of the table of blocks. A block's zero-sum runs are a range of the table of runs.
START, STOP, SCALE, FIRST_RUN, LAST_RUN, HAS_PARENTS = range(6)
# The rows of the working memory.
_Z = 0  # the standardised parameter
_CENTRE = 1  # m, its conditional mode at the fitted scale
_RATIO = 2  # r, its posterior spread over its prior spread
_INVERSE_RATIO = 3
_RHO, _MEAN = 4, 5  # of a zero-sum run, at its index
_U = 6  # the argument of a scale's sinh
_Y = 7  # the parameter before it grows
_X = 8
_BY_X, _BY_Y, _BY_CENTRE = 9, 10, 11
_GATHERED = 12  # the dense parameters' values, side by side
_N_ROWS = 13


class _Fitted(NamedTuple):
    """The constants of the map, which `Transport` describes and packs."""

    real: np.ndarray
    blocks: np.ndarray
    runs: np.ndarray
    parents: np.ndarray
    dense: np.ndarray
    factor: np.ndarray
    row_ends: np.ndarray
    columns: np.ndarray
    regression: np.ndarray
    n_scales: int


@intrinsic
def _square_root(context: Any, value: Any) -> Any:
    """LLVM's own, which it can vectorise. NumPy's is a call to libm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        real = ir.DoubleType()
        root = builder.module.declare_intrinsic("llvm.sqrt", [real], ir.FunctionType(real, [real]))
        return builder.call(root, arguments)

    return numba.float64(numba.float64), generate


@_step
def _span(start: int, stop: int) -> range:
    # Unsigned positions spare numba a check at every access, so loops vectorise.
    return range(np.uint64(start), np.uint64(stop))


@_step
def _whiten(fit: _Fitted, work: np.ndarray, v: Any) -> None:
    """The dense z are a matrix times v, and the local centres follow them by regression."""
    size, n_dense = work.shape[1], len(fit.dense)
    for at in range(size):
        work[_Z, at], work[_CENTRE, at] = v[at], fit.real[MODE, at]
    for row in range(n_dense):
        work[_GATHERED, row] = v[fit.dense[row]]
    for row in range(n_dense):
        z = 0.0
        for at in range(row + 1):
            z += fit.factor[row, at] * work[_GATHERED, at]
        work[_Z, fit.dense[row]] = z
        entries = _span(fit.row_ends[row], fit.row_ends[row + 1])
        if len(entries) == size:
            for at in _span(0, size):
                work[_CENTRE, at] += fit.regression[entries.start + at] * z
        else:
            for entry in entries:
                work[_CENTRE, fit.columns[entry]] += fit.regression[entry] * z


@_step
def _pull_back_whiten(fit: _Fitted, work: np.ndarray, by_v: Any) -> None:
    """`by_v` arrives as the gradient in z."""
    size, n_dense = work.shape[1], len(fit.dense)
    for row in range(n_dense):
        by_z, entries = by_v[fit.dense[row]], _span(fit.row_ends[row], fit.row_ends[row + 1])
        if len(entries) == size:
            for at in _span(0, size):
                by_z += fit.regression[entries.start + at] * work[_BY_CENTRE, at]
        else:
            for entry in entries:
                by_z += fit.regression[entry] * work[_BY_CENTRE, fit.columns[entry]]
        work[_GATHERED, row] = 0.0
        for at in range(row + 1):
            work[_GATHERED, at] += fit.factor[row, at] * by_z
    for row in range(n_dense):
        by_v[fit.dense[row]] = work[_GATHERED, row]


@_step
def _follow_parents(fit: _Fitted, work: np.ndarray, block: range) -> None:
    for at in block:
        parent = fit.parents[at]
        if parent >= 0:
            data_weight = fit.real[INFORMATION, at] / fit.real[PRECISION, at]
            work[_CENTRE, at] -= data_weight * (work[_Y, parent] - fit.real[MODE, parent])


@_step
def _pull_back_follow_parents(fit: _Fitted, work: np.ndarray, block: range) -> None:
    for at in block:
        parent = fit.parents[at]
        if parent >= 0:
            data_weight = fit.real[INFORMATION, at] / fit.real[PRECISION, at]
            work[_BY_Y, parent] -= data_weight * work[_BY_CENTRE, at]


@_step
def _non_centre(fit: _Fitted, work: np.ndarray, block: range, sigma: float) -> float:
    """y = m (s / s0)^2 + s z, where s = sigma r. Returns the log Jacobian apart from sigma."""
    log_jacobian = 0.0
    for at in block:
        root = _square_root(1.0 + fit.real[INFORMATION, at] * sigma * sigma)
        work[_INVERSE_RATIO, at], work[_RATIO, at] = root, 1.0 / root
    for at in block:
        log_jacobian -= kernels.log(work[_INVERSE_RATIO, at])
    for at in block:
        spread = sigma * work[_RATIO, at]
        pull = work[_CENTRE, at] * fit.real[PRECISION, at]
        work[_Y, at] = spread * (work[_Z, at] + spread * pull)
    return log_jacobian


@_step
def _pull_back_non_centre(
    fit: _Fitted, work: np.ndarray, block: range, sigma: float, by_z: Any
) -> float:
    """Returns the gradient in log sigma, using d log s / d log sigma = r^2."""
    by_log_sigma = 0.0
    for at in block:
        by_z[at] = sigma * work[_RATIO, at] * work[_BY_Y, at]
    for at in block:
        work[_BY_CENTRE, at] = sigma * work[_RATIO, at] * fit.real[PRECISION, at] * by_z[at]
    for at in block:
        by_log_s = by_z[at] * work[_Z, at] + 2.0 * work[_BY_CENTRE, at] * work[_CENTRE, at]
        by_log_sigma += work[_RATIO, at] * work[_RATIO, at] * (1.0 + by_log_s)
    return by_log_sigma


@_step
def _widen_means(fit: _Fitted, work: np.ndarray, runs: range, sigma: float) -> float:
    """Restore the prior spread of each zero-sum run's mean. Returns the log Jacobian."""
    log_jacobian = 0.0
    for index in runs:
        run = _span(fit.runs[0, index], fit.runs[1, index])
        sum_of_squares, weighted = 0.0, 0.0
        for at in run:
            sum_of_squares += work[_INVERSE_RATIO, at] * work[_INVERSE_RATIO, at]
            weighted += work[_Z, at] * work[_INVERSE_RATIO, at]
        work[_RHO, index], work[_MEAN, index] = sum_of_squares, weighted
    for index in runs:
        length = fit.runs[1, index] - fit.runs[0, index]
        work[_RHO, index] = _square_root(length / work[_RHO, index])
        work[_MEAN, index] /= length
    for index in runs:
        log_jacobian -= kernels.log(work[_RHO, index])
    for index in runs:
        shift = sigma * (1.0 - work[_RHO, index]) * work[_RHO, index] * work[_MEAN, index]
        for at in _span(fit.runs[0, index], fit.runs[1, index]):
            work[_Y, at] += shift
    return log_jacobian


@_step
def _pull_back_widen_means(
    fit: _Fitted, work: np.ndarray, runs: range, sigma: float, by_z: Any
) -> float:
    """Returns the gradient in log sigma, which moves a shift directly, by the mean and by rho."""
    by_log_sigma = 0.0
    for index in runs:
        run = _span(fit.runs[0, index], fit.runs[1, index])
        rho, mean, share = work[_RHO, index], work[_MEAN, index], 1.0 / (run.stop - run.start)
        by_shift, sum_of_z_r = 0.0, 0.0
        for at in run:
            by_shift += work[_BY_Y, at]
            sum_of_z_r += work[_Z, at] * work[_RATIO, at]
        by_mean = by_shift * sigma * (1.0 - rho) * rho
        for at in run:
            by_z[at] += by_mean * share * work[_INVERSE_RATIO, at]
        by_log_rho = by_shift * sigma * rho * (1.0 - 2.0 * rho) * mean - 1.0
        by_log_sigma += by_mean * (2.0 * mean - sum_of_z_r * share) + by_log_rho * (rho * rho - 1.0)
    return by_log_sigma


@_step
def _u_at_mode(fit: _Fitted, at: int) -> float:
    return np.arcsinh(np.exp(fit.real[MODE, at]) / fit.real[CROSSOVER, at])


@_step
def _sinh_map(fit: _Fitted, work: np.ndarray, at: int) -> float:
    """Make a scale c |sinh u|, with u linear in y and no change at the mode to first order.

    Returns the log Jacobian.
    """
    u0 = _u_at_mode(fit, at)
    work[_U, at] = u = u0 + np.tanh(u0) * (work[_Y, at] - fit.real[MODE, at])
    work[_Y, at] = np.log(fit.real[CROSSOVER, at] * abs(np.sinh(u)))
    return np.log(np.tanh(u0) / abs(np.tanh(u)))


@_step
def _pull_back_sinh_map(fit: _Fitted, work: np.ndarray, at: int) -> None:
    by_u = work[_BY_Y, at] / np.tanh(work[_U, at]) - 2.0 / np.sinh(2.0 * work[_U, at])
    work[_BY_Y, at] = np.tanh(_u_at_mode(fit, at)) * by_u


@_step
def _squared_growth(fit: _Fitted, log_scales: np.ndarray) -> float:
    """g^2 = 1 + sum(k sigma^2) over the scales."""
    total = 1.0
    for at in range(fit.n_scales):
        total += fit.real[NOISE, at] * np.exp(2.0 * log_scales[at])
    return total


@_step
def _log_growth(fit: _Fitted, work: np.ndarray) -> float:
    """log g, less its value at the mode."""
    return 0.5 * np.log(_squared_growth(fit, work[_Y]) / _squared_growth(fit, fit.real[MODE]))


@_step
def _pull_back_log_growth(fit: _Fitted, work: np.ndarray, by_log_growth: float) -> None:
    by_noise = by_log_growth / _squared_growth(fit, work[_Y])
    for at in range(fit.n_scales):
        work[_BY_Y, at] += by_noise * fit.real[NOISE, at] * np.exp(2.0 * work[_Y, at])


@_step
def _sigma(fit: _Fitted, work: np.ndarray, start: int, scale: int) -> float:
    """A block's prior spread. It takes the sign of u, so that x is smooth where u crosses zero."""
    if scale < 0:
        return fit.real[FIXED_SPREAD, start]
    sign = work[_U, scale] if fit.real[CROSSOVER, scale] else 1.0
    return np.copysign(np.exp(work[_X, scale]), sign)


@_step
def _forward(fit: _Fitted, work: np.ndarray, v: Any) -> float:
    """Fill in x. Returns the log Jacobian, without the constant from the fixed spreads."""
    _whiten(fit, work, v)
    log_jacobian, log_growth = 0.0, 0.0
    for index, row in enumerate(fit.blocks):
        block, is_scale = _span(row[START], row[STOP]), index < fit.n_scales
        if index == fit.n_scales:
            log_growth = _log_growth(fit, work)
            for at in range(fit.n_scales):
                work[_X, at] = work[_Y, at] + fit.real[EXPONENT, at] * log_growth
        growth = np.exp(fit.real[EXPONENT, block.start] * log_growth)
        # Dividing the spread by the growth, and multiplying y by it, cancel in the Jacobian.
        sigma = _sigma(fit, work, block.start, row[SCALE]) / growth
        if row[SCALE] >= 0:
            log_jacobian += len(block) * work[_X, row[SCALE]]
        if row[HAS_PARENTS]:
            _follow_parents(fit, work, block)
        log_jacobian += _non_centre(fit, work, block, sigma)
        log_jacobian += _widen_means(fit, work, _span(row[FIRST_RUN], row[LAST_RUN]), sigma)
        if is_scale and fit.real[CROSSOVER, index] > 0:
            log_jacobian += _sinh_map(fit, work, index)
        for at in block:
            work[_X, at] = growth * work[_Y, at]
    return log_jacobian


@_step
def _pull_back(fit: _Fitted, work: np.ndarray, by_v: Any) -> None:
    """Carry `by_x` back to v. The last block goes first, since scales and parents come earlier."""
    log_growth, by_log_growth = _log_growth(fit, work), 0.0
    work[_BY_Y] = 0.0
    for index in range(len(fit.blocks) - 1, -1, -1):
        row, is_scale = fit.blocks[index], index < fit.n_scales
        block, runs = _span(row[START], row[STOP]), _span(row[FIRST_RUN], row[LAST_RUN])
        if index == fit.n_scales - 1:
            for at in range(fit.n_scales):
                by_log_growth += fit.real[EXPONENT, at] * work[_BY_X, at]
            _pull_back_log_growth(fit, work, by_log_growth)
        exponent = 0.0 if is_scale else fit.real[EXPONENT, block.start]
        growth, by_log_size = np.exp(exponent * log_growth), float(len(block))
        for at in block:
            work[_BY_Y, at] += growth * work[_BY_X, at]
            by_log_size += work[_X, at] * work[_BY_X, at]
        if is_scale and fit.real[CROSSOVER, index] > 0:
            _pull_back_sinh_map(fit, work, index)
        sigma = _sigma(fit, work, block.start, row[SCALE]) / growth
        by_log_sigma = _pull_back_non_centre(fit, work, block, sigma, by_v)
        by_log_sigma += _pull_back_widen_means(fit, work, runs, sigma, by_v)
        if row[HAS_PARENTS]:
            _pull_back_follow_parents(fit, work, block)
        by_log_growth += exponent * (by_log_size - by_log_sigma)
        if row[SCALE] >= 0:
            work[_BY_X, row[SCALE]] += by_log_sigma
    _pull_back_whiten(fit, work, by_v)


@_step
def _unpack(table: Any) -> _Fitted:
    """Name the arrays that `Transport` packed."""
    return _Fitted(
        numba.carray(pointer(table[3]), (table[4], table[5]), np.float64),
        numba.carray(pointer(table[6]), (table[7], table[8]), np.int64),
        numba.carray(pointer(table[9]), (table[10], table[11]), np.int64),
        numba.carray(pointer(table[12]), table[13], np.int64),
        numba.carray(pointer(table[14]), table[15], np.uint32),
        numba.carray(pointer(table[16]), (table[17], table[18]), np.float64),
        numba.carray(pointer(table[19]), table[20], np.int64),
        numba.carray(pointer(table[21]), table[22], np.uint32),
        numba.carray(pointer(table[23]), table[24], np.float64),
        table[2],
    )


@numba.cfunc(native.DENSITY, cache=True, fastmath={"reassoc"})
def density(size: Any, v: Any, gradient: Any, value: Any, table: Any) -> int:
    """The log-density in the sampled variables, and its gradient."""
    fit, work = _unpack(table), np.empty((_N_ROWS, np.int64(size)))
    log_jacobian = _forward(fit, work, v)
    x, by_x, value[0] = work[_X].ctypes.data, work[_BY_X].ctypes.data, np.nan
    call_density(table[0], work.shape[1], x, by_x, numba.carray(value, 1).ctypes.data, table[1])
    value[0] += log_jacobian
    _pull_back(fit, work, gradient)
    total = value[0]
    for at in range(size):
        total += gradient[at]
    return 0 if np.isfinite(total) else 1  # nutpie counts a positive status as a divergence


@numba.cfunc(native.EXPAND, cache=True)
def expand(size: Any, expanded_size: Any, v: Any, x: Any, table: Any) -> int:
    """The model's own unconstrained vector for a sampled one."""
    work = np.empty((_N_ROWS, np.int64(size)))
    _forward(_unpack(table), work, v)
    for at in range(size):
        x[at] = work[_X, at]
    return 0
