"""Nodes and weights for averages over standard normal variables."""

from functools import cache

import numpy as np
from scipy.special import fdtri, logsumexp, ndtri, softmax
from scipy.stats import qmc, rankdata


@cache
def even_rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced nodes in one dimension, and their weights.

    A logistic curve under a wide normal is nearly a step, which defeats Gauss-Hermite nodes.
    """
    nodes = np.linspace(-5.5, 5.5, count)
    return nodes, softmax(-(nodes**2) / 2)


@cache
def spherical_rule(dimension: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Quasi-random nodes (dimension, count), and log-weights that sum to one.

    They come in mirrored pairs, and are spread as Student's t, so that the long tail of a skewed
    integrand is reached.
    """
    freedom, pairs = 3 + dimension, count // 2
    uniform = qmc.Sobol(dimension + 1, rng=0).random(pairs).T
    # Many integrals share these radii, so their error would not average out: space them exactly.
    evenly = (rankdata(uniform[0]) - 0.5) / pairs
    square, half = dimension * fdtri(dimension, freedom, evenly), ndtri(uniform[1:])
    if pairs >= dimension:
        half = np.linalg.solve(np.linalg.cholesky(half @ half.T), half)
    half *= np.sqrt(square / (half**2).sum(0))
    log_weight = (freedom + dimension) / 2 * np.log1p(square / freedom) - square / 2
    log_weight -= np.log(2) + logsumexp(log_weight)
    return np.hstack([half, -half]), np.tile(log_weight, 2)
