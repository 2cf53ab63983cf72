"""Numba kernels for the inner loops of a log-density.

The scalar functions have no branches and call no library, so LLVM can turn a fused loop over
cells into SIMD code. One call to libm's `exp`, `log` or `lgamma` would keep the whole loop scalar.
"""

import math
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from bayes_bt.algebra import caching  # noqa: F401

# Reassociation would undo the rounding tricks below, so only fused multiply-adds are allowed.
_inlined = numba.njit(fastmath={"contract"}, forceinline=True, error_model="numpy")

_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(9, -1, -1))
_BERNOULLI = {14: 7 / 6, 12: -691 / 2730, 10: 5 / 66, 8: -1 / 30, 6: 1 / 42, 4: -1 / 30, 2: 1 / 6}
_LOG_GAMMA_SERIES = tuple(b / (n * (n - 1)) for n, b in _BERNOULLI.items())
_DIGAMMA_SERIES = tuple(b / n for n, b in _BERNOULLI.items())


@intrinsic
def _reinterpret(context: Any, value: Any) -> Any:
    """The bits of a float64 as an int64, or the reverse."""
    target = numba.int64 if value == numba.float64 else numba.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(value), generate


@_inlined
def _polynomial(series: tuple[float, ...], x: float) -> float:
    """Horner's rule on the odd and the even terms apart, since one long chain would stall."""
    square, odd, even = x * x, 0.0, 0.0
    for coefficient in series:
        odd, even = even, odd * square + coefficient
    return odd * x + even


@_inlined
def exp(x: float) -> float:
    """e^x, saturating where a float64 would overflow or lose precision."""
    x = -708.0 if x < -708.0 else x
    x = 709.0 if x > 709.0 else x
    rounded = x * (1 / math.log(2.0)) + _ROUNDER
    power = rounded - _ROUNDER
    remainder = (x - power * _LOG2_HIGH) - power * _LOG2_LOW
    return _polynomial(_EXP_SERIES, remainder) * _reinterpret((_reinterpret(rounded) + 1023) << 52)


@_inlined
def log(x: float) -> float:
    """The natural logarithm; NaN unless x is positive and finite."""
    bits = _reinterpret(x)
    power = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = _reinterpret(bits - (power << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    whole = (_reinterpret(power + _ROUNDER_BITS) - _ROUNDER) * math.log(2.0)
    value = whole + ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
    # Setting every bit makes a NaN. LLVM would carry a literal one into a sum, and stop SIMD.
    invalid = np.int64((x > 0.0) & (x < math.inf)) - 1
    return _reinterpret(_reinterpret(value) | invalid)


@_inlined
def softplus(x: float) -> float:
    """log(1 + e^x)."""
    return 0.5 * (x + abs(x)) + log(1.0 + exp(-abs(x)))


@_inlined
def logistic(x: float) -> float:
    """1 / (1 + e^-x), accurate in both tails."""
    small = exp(-abs(x))
    return (1.0 if x >= 0.0 else small) * (1.0 / (1.0 + small))


@_inlined
def _rising(x: float) -> tuple[float, float]:
    """x (x + 1) ... (x + 7) and its derivative, by pairing the factors from the outside in."""
    outer = x * (x + 7.0)
    left, right = outer * (outer + 12.0), (outer + 6.0) * (outer + 10.0)
    by_outer = (2.0 * outer + 12.0) * right + (2.0 * outer + 16.0) * left
    return left * right, by_outer * (2.0 * x + 7.0)


@_inlined
def log_gamma(x: float) -> float:
    """log Gamma(x) for 0 < x < 1e38: Stirling's series at x + 8, stepped back down."""
    shifted = x + 8.0
    inverse = 1.0 / shifted
    series = inverse * _polynomial(_LOG_GAMMA_SERIES, inverse * inverse)
    stirling = (shifted - 0.5) * log(shifted) - shifted + 0.5 * math.log(2 * math.pi) + series
    return stirling - log(_rising(x)[0])


@_inlined
def digamma(x: float) -> float:
    """The derivative of `log_gamma`, with which it shares a logarithm once both are inlined."""
    shifted = x + 8.0
    inverse = 1.0 / shifted
    square = inverse * inverse
    product, derivative = _rising(x)
    series = square * _polynomial(_DIGAMMA_SERIES, square)
    return log(shifted) - 0.5 * inverse - series - derivative / product


@numba.njit(cache=True, nogil=True, error_model="numpy")
def log_gamma_of_each(x: np.ndarray) -> np.ndarray:
    """`log_gamma` of a vector."""
    values = np.empty(len(x))
    for at in range(len(x)):
        values[at] = log_gamma(x[at])
    return values


@numba.njit(cache=True, nogil=True, error_model="numpy")
def softplus_of_each(x: np.ndarray) -> np.ndarray:
    """`softplus` of a vector. Below -700 it is zero, and `softplus` would fail at -inf."""
    values = np.empty(len(x))
    for at in range(len(x)):
        values[at] = softplus(-700.0 if x[at] < -700.0 else x[at])
    return values


def sparse_product(
    x: np.ndarray, values: np.ndarray, columns: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """A compressed-row matrix times a vector."""
    product = np.empty(len(starts) - 1)
    for row in range(len(product)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += values[entry] * x[columns[entry]]
        product[row] = total
    return product


@numba.njit(cache=True, fastmath={"contract"}, error_model="numpy")
def beta_moments(p: np.ndarray, q: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """M[n] = E[T_n(2y - 1)] for y ~ Beta(p, q), and its derivatives in p and in q.

    Integrating by parts gives (p + q + n) M[n + 1] = 2 (p - q) M[n] - (p + q - n) M[n - 1].
    """
    shape = (len(p), size)
    m, by_p, by_q = np.empty(shape), np.empty(shape), np.empty(shape)
    for i in range(len(p)):
        total, gap = p[i] + q[i], 2.0 * (p[i] - q[i])
        m[i, 0], by_p[i, 0], by_q[i, 0] = 1.0, 0.0, 0.0
        m[i, 1] = 0.5 * gap / total
        by_p[i, 1], by_q[i, 1] = (1.0 - m[i, 1]) / total, (-1.0 - m[i, 1]) / total
        for n in range(1, size - 1):
            back, inverse = total - n, 1.0 / (total + n)
            m[i, n + 1] = (gap * m[i, n] - back * m[i, n - 1]) * inverse
            both, twice = m[i, n - 1] + m[i, n + 1], 2.0 * m[i, n]
            by_p[i, n + 1] = (gap * by_p[i, n] - back * by_p[i, n - 1] + twice - both) * inverse
            by_q[i, n + 1] = (gap * by_q[i, n] - back * by_q[i, n - 1] - twice - both) * inverse
    return m, by_p, by_q


@numba.njit(cache=True, error_model="numpy")
def beta_curvatures(
    p: np.ndarray, q: np.ndarray, by_p: np.ndarray, by_q: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The second derivatives of `beta_moments`, in p twice, in p and q, and in q twice."""
    pp, pq, qq = np.zeros(by_p.shape), np.zeros(by_p.shape), np.zeros(by_p.shape)
    for i in range(len(p)):
        total, gap = p[i] + q[i], 2.0 * (p[i] - q[i])
        a, b = by_p[i], by_q[i]
        pp[i, 1], qq[i, 1] = -2.0 * a[1] / total, -2.0 * b[1] / total
        pq[i, 1] = -(a[1] + b[1]) / total
        for n in range(1, len(a) - 1):
            a_both, b_both = a[n - 1] + a[n + 1], b[n - 1] + b[n + 1]
            for second, forcing in (
                (pp, 4.0 * a[n] - 2.0 * a_both),
                (pq, 2.0 * (b[n] - a[n]) - a_both - b_both),
                (qq, -4.0 * b[n] - 2.0 * b_both),
            ):
                carried = gap * second[i, n] - (total - n) * second[i, n - 1]
                second[i, n + 1] = (carried + forcing) / (total + n)
    return pp, pq, qq
