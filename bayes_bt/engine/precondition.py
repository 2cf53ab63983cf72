"""Fitting the transport to a posterior, from the density's gradient alone."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from bayes_bt.engine.hierarchy import Hierarchy
from bayes_bt.engine.native import Bound
from bayes_bt.engine.transport import Growth, Linear, Transport
from bayes_bt.optimum import ascend

_PROBES = 16
_MAX_DENSE = 600
# Random effects are nearly independent given the rest, so a large matrix would gain them little.
_MAX_DENSE_RANDOM = 150
_LOG_SCALE_STEP = 0.7
# What the regression's dropped entries may add to a dense parameter's precision, as a share of it.
_NEGLIGIBLE = 0.02
# The dense matrix is read twice for each gradient, so it must not outweigh the likelihood.
_MAX_LINEAR_ENTRIES = 1_500_000


def locate(density: Bound, hierarchy: Hierarchy, starts: Sequence[np.ndarray]) -> Transport:
    """The diagonal transport at the highest mode that any of the starts leads to.

    With its Jacobian the transport stands in for integrating the scaled parameters out, so the
    scales come near their marginal mode. The joint mode would collapse them to zero.
    """
    climbs = [_climb(density, hierarchy, start) for start in starts]
    return max(climbs, key=lambda transport: transport(np.zeros(len(transport.mode)))[0])


def whiten(diagonal: Transport, hierarchy: Hierarchy, growth: Growth | None = None) -> Transport:
    """Add the growth, and then the linear part from the curvature at the mode."""
    fitted = diagonal.density, hierarchy, diagonal.mode, diagonal.information
    diagonal, size = Transport(*fitted, growth=growth), len(diagonal.mode)
    # Growth ties the scales to the rest. The curvature at the mode would misjudge what remains.
    coupled = np.arange(hierarchy.n_scales if growth else 0, size)
    dense = np.intersect1d(_dense_positions(hierarchy, size), coupled)
    local = np.setdiff1d(coupled, dense)
    curvature = _curvature(diagonal, np.zeros(size))
    columns = np.array([curvature(np.eye(1, size, at)[0]) for at in dense]).reshape(
        len(dense), size
    )

    def among_locals(direction: np.ndarray) -> np.ndarray:
        padded = np.zeros(size)
        padded[local] = direction
        return curvature(padded)[local]

    regression = np.zeros((len(dense), len(local)))
    if len(local):
        operator = LinearOperator((len(local), len(local)), among_locals, dtype=float)
        for at, column in enumerate(columns):
            regression[at] = -cg(operator, column[local], rtol=1e-4, atol=1e-8, maxiter=60)[0]
    # The Schur complement: the dense parameters' precision with the local ones integrated out.
    marginal = columns[:, dense] + regression @ columns[:, local].T
    eigenvalues, axes = np.linalg.eigh((marginal + marginal.T) / 2)
    # On a ridge or a saddle, no direction is taken to be wider than the prior allows.
    prior = hierarchy.spread(diagonal.mode)[dense] ** -2 / diagonal.precision[dense]
    covariance = axes / np.maximum(eigenvalues, 0.25 * prior @ axes**2) @ axes.T
    following = np.zeros((len(dense), size))
    following[:, local] = regression
    kept = _worth_keeping(following * np.sqrt(np.diag(covariance))[:, None])
    entries = (following / np.sqrt(diagonal.precision))[kept], np.nonzero(kept)
    linear = Linear(dense, np.linalg.cholesky(covariance), sparse.csr_array(entries, kept.shape))
    governed = hierarchy.by_scale(np.ones(size))
    # The spread at which a typical governed parameter's prior and data weigh the same, at most 1.
    crossover = np.sqrt(
        governed / np.maximum(hierarchy.by_scale(diagonal.information), governed + 1e-9)
    )
    return Transport(*fitted, linear, crossover, growth)


def _worth_keeping(regression: np.ndarray) -> np.ndarray:
    """Which standardised coefficients matter: a taste follows few worths but its own."""
    squares = np.sort(regression**2)
    negligible = np.where(squares.cumsum(1) <= _NEGLIGIBLE, squares, 0).max(1, keepdims=True)
    kept = regression**2 > negligible
    # A whole row is read by vector instructions, and so as quickly as a fraction of one.
    return kept | (kept.mean(1, keepdims=True) > 0.2)


def _climb(density: Bound, hierarchy: Hierarchy, x: np.ndarray) -> Transport:
    """Alternate between measuring the information and moving to the mode that it implies."""
    transport = Transport(density, hierarchy, x, _information(density, hierarchy, x))
    is_scale = hierarchy.by_scale(np.ones(len(x))) > 0
    for _ in range(12):
        # The information holds only nearby, and far away a scale can seem to gain without end.
        reach = np.where(is_scale, _LOG_SCALE_STEP * np.sqrt(transport.precision), np.inf)
        reach[hierarchy.needs_pilot] = 0
        step = ascend(transport, np.zeros(len(x)), 0.01, reach if is_scale.any() else None)
        x = transport.expand(step)
        transport = Transport(density, hierarchy, x, _information(density, hierarchy, x))
        if abs(step).max() < 0.5:
            break
    return transport


def _curvature(density: Bound, point: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Minus the Hessian times a direction, by differencing the gradient."""
    gradient = density(point)[1]

    def times(direction: np.ndarray) -> np.ndarray:
        step = 1e-5 / max(float(abs(direction).max()), 1e-100)
        return (gradient - density(point + step * direction)[1]) / step

    return times


def _information(density: Bound, hierarchy: Hierarchy, x: np.ndarray) -> np.ndarray:
    """The Hessian's diagonal without the prior: exact for short runs, else estimated."""
    curvature, diagonal = _curvature(density, x), np.zeros(len(x))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(x))
    for block in hierarchy.blocks:
        for offset in range(min(len(block), _PROBES)):
            probed, probe = slice(block.start + offset, block.stop, _PROBES), np.zeros(len(x))
            probe[probed] = signs[probed]
            diagonal[probed] = (probe * curvature(probe))[probed]
    information = np.maximum(diagonal - hierarchy.spread(x) ** -2, 0)
    # A zero-sum run's information lies in one direction fewer.
    lengths = hierarchy.runs.stop - hierarchy.runs.start
    information *= np.repeat(lengths / np.maximum(lengths - hierarchy.runs.zero_sum, 1), lengths)
    # A parent learns only what its children do not absorb.
    passed = information / (1 + information * hierarchy.spread(x) ** 2)
    inherited = np.bincount(hierarchy.parents + 1, passed, len(x) + 1)[1:]
    information = np.where(inherited > 0, inherited, information)
    # A scale's curvature depends on the form of its block, so take a typical value.
    governed = hierarchy.by_scale(np.ones(len(x)))
    return np.where(governed > 0, governed / 4, information)


def _dense_positions(hierarchy: Hierarchy, size: int) -> np.ndarray:
    """Whole blocks, the smallest first, while the matrix stays cheap."""
    room = min(_MAX_DENSE, max(_MAX_LINEAR_ENTRIES // size, 32))
    chosen: list[int] = []
    blocks = zip(hierarchy.blocks, hierarchy.random, strict=True)
    for block, random in sorted(blocks, key=lambda pair: len(pair[0])):
        if len(chosen) + len(block) <= min(room, _MAX_DENSE_RANDOM if random else room):
            chosen += block
    return np.array(sorted(chosen), dtype=int)
