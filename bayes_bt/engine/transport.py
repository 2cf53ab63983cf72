"""A change of variables under which the posterior is close to a standard normal.

A parameter with prior spread sigma, on which the data carry information I, has posterior spread
s = sigma r, where r = (1 + I sigma^2)^(-1/2). It is written

    x = m (s / s0)^2 + s z

where m and s0 are its mode and spread at the fitted sigma. For a normal likelihood z is then
independent of sigma, so there is no funnel: this is the non-centred form where the data are weak,
the centred form where they are strong, and the right blend between. The mean of a group that the
data cannot see is given back its prior spread.

A learned sigma is sampled as c sinh(u), where the *knee* c is the spread at which the data begin to
see it. That is the log scale above the knee. Below it u passes smoothly through zero, where the log
scale would have a long, slow tail. Either sign of u gives the same posterior.

Linear dependence is removed too. The z of a few *dense* parameters is a matrix times the sampled
vector, and the m of the other, *local*, ones follows the dense ones by a shear. A local
parameter that the data see only in a sum with a *parent* also gives way as that parent moves.
"""

from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from bayes_bt.engine import native
from bayes_bt.engine.native import call_density, pointer

# Inlined, so that the code is the same whether it was just compiled or comes from the cache.
_FAST: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp"},
    "error_model": "numpy",
    "forceinline": True,
}
# Columns of `Transport.runs`, and rows of the per-parameter table.
START, STOP, SCALE, UNSEEN_MEAN = range(4)
_MODE, _INFORMATION, _PRECISION, _SPREAD, _KNEE, _PARENT = range(6)


@numba.njit(**_FAST)
def _unpack(table: Any) -> Any:
    return (
        numba.carray(pointer(table[2]), (table[3], table[4]), np.int64),
        numba.carray(pointer(table[5]), (table[6], table[7]), np.float64),
        numba.carray(pointer(table[8]), table[9], np.int64),
        numba.carray(pointer(table[10]), (table[11], table[12]), np.float64),
    )


@numba.njit(**_FAST)
def _sigma(work: Any, known: Any, start: int, scale: int) -> float:
    """A run's prior spread, with the sign of its u."""
    if scale < 0:
        return known[_SPREAD, start]
    return np.copysign(np.exp(work[0, scale]), work[4, scale] if known[_KNEE, scale] else 1.0)


@numba.njit(**_FAST)
def _forward(v: Any, work: Any, table: Any) -> float:
    """Fill in x, z, m and r, the first rows of `work`. Returns the log Jacobian."""
    runs, known, order, linear = _unpack(table)
    x, z, m, r, mixed = work[0], work[1], work[2], work[3], work[4]
    size, n_dense = len(x), len(linear)
    for at in range(size):
        mixed[at] = 0.0
    for row in range(n_dense):
        for at in range(size):
            mixed[at] += linear[row, at] * v[row]
    for at in range(size):
        z[order[at]] = mixed[at] if at < n_dense else v[at]
        m[order[at]] = known[_MODE, order[at]] + (0.0 if at < n_dense else mixed[at])

    log_jacobian, product = 0.0, 1.0
    for run in range(len(runs)):
        start, stop, scale = runs[run, START], runs[run, STOP], runs[run, SCALE]
        sigma = _sigma(work, known, start, scale)
        log_jacobian += 0.0 if scale < 0 else (stop - start) * x[scale]
        mean, inflation = 0.0, 0.0
        for at in range(start, stop):
            parent = int(known[_PARENT, at])
            if parent >= 0:
                give = known[_INFORMATION, at] / known[_PRECISION, at]
                m[at] -= give * (x[parent] - known[_MODE, parent])
            square = 1.0 + known[_INFORMATION, at] * sigma * sigma
            r[at] = 1.0 / np.sqrt(square)
            s = sigma * r[at]
            x[at] = s * (z[at] + s * m[at] * known[_PRECISION, at])
            mean += z[at] * r[at] * square
            inflation += square
            product *= r[at]
            if product < 1e-150:  # one logarithm for many factors
                log_jacobian, product = log_jacobian + np.log(product), 1.0
        if runs[run, UNSEEN_MEAN]:
            rho = np.sqrt((stop - start) / inflation)
            product /= rho
            for at in range(start, stop):
                x[at] += sigma * (1.0 - rho) * rho * mean / (stop - start)
        knee = known[_KNEE, start]
        if knee > 0:
            middle = np.arcsinh(np.exp(known[_MODE, start]) / knee)
            u = middle + np.tanh(middle) * (x[start] - known[_MODE, start])
            mixed[start] = u
            x[start] = np.log(knee * abs(np.sinh(u)))
            log_jacobian += np.log(np.tanh(middle) / abs(np.tanh(u)))
    return log_jacobian + np.log(product)


@numba.njit(**_FAST)
def _backward(work: Any, out: Any, table: Any) -> None:
    """Carry the gradient in x, the last row of `work`, back to the sampled vector."""
    runs, known, order, linear = _unpack(table)
    z, m, r, mixed, slope = work[1], work[2], work[3], work[4], work[5]
    size, n_dense = len(z), len(linear)
    for run in range(len(runs) - 1, -1, -1):
        start, stop, scale = runs[run, START], runs[run, STOP], runs[run, SCALE]
        sigma = _sigma(work, known, start, scale)
        knee = known[_KNEE, start]
        if knee > 0:
            u, rate = mixed[start], np.tanh(np.arcsinh(np.exp(known[_MODE, start]) / knee))
            slope[start] = rate * (slope[start] / np.tanh(u) - 2.0 / np.sinh(2.0 * u))
        through_mean, by_scale = 0.0, 0.0
        if runs[run, UNSEEN_MEAN]:
            total, inflation, mean, mean_slope = 0.0, 0.0, 0.0, 0.0
            for at in range(start, stop):
                inverse = 1.0 / r[at]
                total += slope[at]
                inflation += inverse * inverse
                mean += z[at] * inverse
                mean_slope += z[at] * (inverse - r[at])
            rho = np.sqrt((stop - start) / inflation)
            total *= sigma * rho / (stop - start)
            through_mean = total * (1.0 - rho)
            by_scale = through_mean * (mean + mean_slope)
            by_scale += (1.0 - rho * rho) * (1.0 - total * (1.0 - 2.0 * rho) * mean)
        for at in range(start, stop):
            s = sigma * r[at]
            pull = s * s * known[_PRECISION, at]
            by_scale += r[at] * r[at] * (1.0 + slope[at] * (s * z[at] + 2.0 * pull * m[at]))
            # From here on z and m hold their own gradients.
            z[at], m[at] = s * slope[at] + through_mean / r[at], pull * slope[at]
            parent = int(known[_PARENT, at])
            if parent >= 0:
                slope[parent] -= m[at] * known[_INFORMATION, at] / known[_PRECISION, at]
        if scale >= 0:
            slope[scale] += by_scale
    for at in range(size):
        out[at] = z[order[at]]
        mixed[at] = z[order[at]] if at < n_dense else m[order[at]]
    for row in range(n_dense):
        total = 0.0
        for at in range(size):
            total += linear[row, at] * mixed[at]
        out[row] = total


@numba.cfunc(native.DENSITY, cache=True)
def _density(size: Any, v: Any, gradient: Any, value: Any, table: Any) -> int:
    work, inner = np.empty((6, size)), np.empty(1)
    inner[0] = np.nan
    log_jacobian = _forward(v, work, table)
    x, slope = work[0].ctypes.data, work[5].ctypes.data
    call_density(table[0], size, x, slope, inner.ctypes.data, table[1])
    value[0] = inner[0] + log_jacobian
    _backward(work, gradient, table)
    total = value[0]
    for at in range(size):
        total += gradient[at]
    return 0 if np.isfinite(total) else 1  # nutpie counts a positive status as a divergence


@numba.cfunc(native.EXPAND, cache=True)
def expand(size: Any, expanded_size: Any, v: Any, x: Any, table: Any) -> int:
    """The model's own unconstrained vector for a sampled one."""
    work = np.empty((5, size))
    _forward(v, work, table)
    for at in range(size):
        x[at] = work[0, at]
    return 0


@dataclass(frozen=True)
class Hierarchy:
    """How a model's unconstrained vector is organised.

    Attributes
    ----------
    runs
        Integers (runs, 4): where a run of parameters starts and stops, the position of its log
        scale (before the run itself) or -1, and whether the data cannot see its mean.
    fixed_spread
        Each parameter's prior spread, where it is not learned.
    blocks, random
        The stretches of parameters that share a prior, and which of them are random effects.
    held
        Which parameters a climb would misplace, so that a pilot run must find them.
    parents
        Each parameter's parent, which comes before it, or -1.
    """

    runs: np.ndarray
    fixed_spread: np.ndarray
    blocks: list[range]
    random: list[bool]
    held: np.ndarray
    parents: np.ndarray

    @property
    def scale_of(self) -> np.ndarray:
        """For each parameter, the position of its log scale or -1."""
        return np.repeat(self.runs[:, SCALE], self.runs[:, STOP] - self.runs[:, START])

    def by_scale(self, values: np.ndarray) -> np.ndarray:
        """At each log scale's position, the sum of the values of the parameters that it governs."""
        return np.bincount(self.scale_of + 1, values, len(values) + 1)[1:]

    def spread(self, x: np.ndarray) -> np.ndarray:
        """Each parameter's prior spread at x."""
        return np.where(
            self.scale_of < 0, self.fixed_spread, np.exp(np.clip(x[self.scale_of], -30, 30))
        )


class Transport(native.Bound):
    """A density in the new variables, which are zero at `mode`.

    Parameters
    ----------
    order
        The model's positions of the dense parameters, followed by the local ones.
    linear
        (dense, all): each dense variable's contribution to the dense z and then to the local m.
    knees
        Each log scale's knee; zero elsewhere, and where the log scale is to be kept.
    """

    def __init__(
        self,
        density: native.Bound,
        hierarchy: Hierarchy,
        mode: np.ndarray,
        information: np.ndarray,
        order: np.ndarray | None = None,
        linear: np.ndarray | None = None,
        knees: np.ndarray | None = None,
    ) -> None:
        self.density, self.mode, self.information = density, mode, information
        self.precision = information + hierarchy.spread(mode) ** -2
        knees = np.zeros(len(mode)) if knees is None else knees
        known = np.stack(
            [mode, information, self.precision, hierarchy.fixed_spread, knees, hierarchy.parents]
        )
        order = np.arange(len(mode)) if order is None else order
        linear = np.empty((0, len(mode))) if linear is None else linear
        arrays = [hierarchy.runs.astype(np.int64), known, order.astype(np.int64), linear]
        super().__init__(_density, arrays, [density.function.address, density.table.ctypes.data])

    def expand(self, v: np.ndarray) -> np.ndarray:
        """The model's unconstrained vector."""
        x = np.empty(len(v))
        native.call(expand, [len(v), len(v)], [np.array(v, dtype=float), x, self.table])
        return x
