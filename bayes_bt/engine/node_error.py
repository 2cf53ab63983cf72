"""The error of an integral at a few fixed nodes, which changes slowly from draw to draw."""

from collections.abc import Callable

import numpy as np

_FINE_NODES = 512


def node_error(
    integral: Callable[[np.ndarray, int], np.ndarray], points: np.ndarray, nodes: int, draws: int
) -> np.ndarray:
    """The mean excess of `integral(points, nodes)` over its value with many, at some draws."""
    some = points[np.linspace(0, len(points) - 1, min(draws, len(points))).astype(int)]
    return np.asarray((integral(some, nodes) - integral(some, _FINE_NODES)).mean(0))
