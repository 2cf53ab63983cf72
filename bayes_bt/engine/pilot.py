"""Short runs of the sampler, which find the transport's constants where a climb cannot."""

from typing import Any

import numpy as np
from scipy.optimize import lsq_linear

from bayes_bt.engine.hierarchy import Hierarchy
from bayes_bt.engine.nuts import run_chains
from bayes_bt.engine.precondition import locate, whiten
from bayes_bt.engine.transport import Growth, Transport

_RUNS = 2
# Where a scale is small the draws say little of the exponents, which then stay near 1.
_EXPONENT_SD = 0.5
_SETTINGS: dict[str, Any] = {
    "draws": 30,
    "tune": 50,
    "thin": 1,
    "chains": 2,
    "seed": 0,
    "maxdepth": 6,
    "progress_bar": False,
}


def refine(diagonal: Transport, hierarchy: Hierarchy, cores: int | None = None) -> Transport:
    """The whole transport, after any pilot runs that the hierarchy needs."""
    transport, n_scales = whiten(diagonal, hierarchy), hierarchy.n_scales
    for _ in range(_RUNS if hierarchy.needs_pilot.any() else 0):
        draws = run_chains(transport, **_SETTINGS, cores=cores).draws.reshape(
            -1, len(diagonal.mode)
        )
        centre = draws.mean(0)
        # The mean of the logarithm would follow a scale's long tail toward zero.
        centre[:n_scales] = np.log(np.exp(draws[:, :n_scales]).mean(0))
        start = np.where(hierarchy.needs_pilot, centre, transport.mode)
        diagonal = locate(diagonal.density, hierarchy, [start])
        transport = whiten(diagonal, hierarchy, fit_growth(diagonal, hierarchy, draws))
    return transport


def fit_growth(diagonal: Transport, hierarchy: Hierarchy, draws: np.ndarray) -> Growth | None:
    """The exponents under which the scales with noise depend least on the other parameters.

    If a scale were independent of the rest, the gradient in it would be a function of it alone.
    That gradient is linear in the exponents, so least squares over the draws finds them.
    """
    noisy = np.flatnonzero(hierarchy.noise)
    if not len(noisy):
        return None
    blocks, size = hierarchy.blocks[hierarchy.n_scales :], len(diagonal.mode)
    members = np.zeros((len(blocks), size))
    for row, block in zip(members, blocks, strict=True):
        row[block] = 1
        # A learned spread grows with the coefficients that it governs.
        if (scale := hierarchy.scale_of[block.start]) >= 0 and scale not in noisy:
            row[scale] = 1

    def gradients(exponent: np.ndarray) -> np.ndarray:
        fitted = diagonal.density, hierarchy, diagonal.mode, diagonal.information
        transport = Transport(*fitted, growth=Growth(hierarchy.noise, exponent))
        found = np.array([transport(point)[1][noisy] for point in points])
        return (found - found.mean(0)).ravel()

    points = [standardised(diagonal, hierarchy, draw) for draw in draws]
    for point in points:
        point[noisy] = 0
    plain = gradients(np.zeros(size))
    changes = np.column_stack([gradients(row) - plain for row in members])
    prior = np.eye(len(members)) * plain.std() / _EXPONENT_SD
    exponents = lsq_linear(np.vstack([changes, prior]), np.r_[-plain, prior.sum(1)], (0, 1)).x
    return Growth(hierarchy.noise, exponents @ members)


def standardised(diagonal: Transport, hierarchy: Hierarchy, x: np.ndarray) -> np.ndarray:
    """The v that a diagonal transport takes to x."""
    lengths = hierarchy.runs.stop - hierarchy.runs.start

    def run_means(values: np.ndarray) -> np.ndarray:
        return np.repeat(np.add.reduceat(values, hierarchy.runs.start) / lengths, lengths)

    sigma, information, parents = hierarchy.spread(x), diagonal.information, hierarchy.parents
    departure = np.where(parents >= 0, (x - diagonal.mode)[parents], 0)
    inverse_square = 1 + information * sigma**2
    pull = diagonal.mode * diagonal.precision - information * departure
    deviation = x - pull * sigma**2 / inverse_square
    rho = run_means(inverse_square) ** -0.5
    shift = (1 - rho) * rho**2 * run_means(deviation * inverse_square)
    shift *= np.repeat(hierarchy.runs.zero_sum, lengths)
    return (deviation - shift) * np.sqrt(inverse_square) / sigma
