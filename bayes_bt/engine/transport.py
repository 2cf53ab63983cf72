"""A change of variables, from the sampled v to the model's x, that makes v nearly standard normal.

This holds its constants, and `steps.py` applies them.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_bt.engine import native, steps
from bayes_bt.engine.hierarchy import Hierarchy
from bayes_bt.engine.steps import expand


class Linear(NamedTuple):
    """The whitening of some parameters together.

    Attributes
    ----------
    dense
        Their positions. The others are *local*.
    factor
        A lower triangular matrix, which takes the dense part of v to the dense part of z.
    regression
        (dense, all): each dense z's contribution to the local centres.
    """

    dense: np.ndarray
    factor: np.ndarray
    regression: sparse.csr_array


class Growth(NamedTuple):
    """Parameters grow as g^exponent, where g^2 = 1 + sum(noise sigma^2) over the scales.

    Each field has an entry for each parameter. Exponents are equal within a block, and are zero
    for the scales that have noise.
    """

    noise: np.ndarray
    exponent: np.ndarray


class Transport(native.Bound):
    """A density in the new variables, which are zero at `mode`.

    Parameters
    ----------
    information
        The curvature of the log-likelihood in each parameter. With the prior's it makes
        `precision`, which is 1 / s0^2.
    linear
        The Jacobian holds only if no zero-sum run has both dense and local parameters.
    crossover
        For each log scale, the c of its sinh map. Zero elsewhere, and to keep the log scale.
    """

    def __init__(
        self,
        density: native.Bound,
        hierarchy: Hierarchy,
        mode: np.ndarray,
        information: np.ndarray,
        linear: Linear | None = None,
        crossover: np.ndarray | None = None,
        growth: Growth | None = None,
    ) -> None:
        self.density, self.mode, self.information = density, mode, information
        self.precision = information + hierarchy.spread(mode) ** -2
        zeros = np.zeros(len(mode))
        crossover = zeros if crossover is None else crossover
        growth = growth or Growth(zeros, zeros)
        linear = linear or Linear(np.empty(0), np.empty((0, 0)), sparse.csr_array((0, len(mode))))
        real = [mode, information, self.precision, hierarchy.fixed_spread, crossover, *growth]
        arrays = [
            np.array(real, dtype=float),
            *_blocks_and_runs(hierarchy),
            hierarchy.parents.astype(np.int64),
            linear.dense.astype(np.uint32),
            linear.factor,
            linear.regression.indptr.astype(np.int64),
            linear.regression.indices.astype(np.uint32),
            linear.regression.data,
        ]
        words = [density.function.address, density.table.ctypes.data, hierarchy.n_scales]
        super().__init__(steps.density, arrays, words)

    def expand(self, v: np.ndarray) -> np.ndarray:
        """The model's unconstrained vector."""
        x = np.empty(len(v))
        native.call(expand, [len(v), len(v)], [np.array(v, dtype=float), x, self.table])
        return x


def _blocks_and_runs(hierarchy: Hierarchy) -> tuple[np.ndarray, np.ndarray]:
    """The table of blocks that `steps` reads, and the starts and stops of the zero-sum runs."""
    runs = np.array(hierarchy.runs[:2], dtype=np.int64)[:, hierarchy.runs.zero_sum > 0]
    ends = np.array([(block.start, block.stop) for block in hierarchy.blocks])
    has_parents = [(hierarchy.parents[start:stop] >= 0).any() for start, stop in ends]
    columns = [ends, hierarchy.scale_of[ends[:, 0]], np.searchsorted(runs[0], ends), has_parents]
    return np.column_stack(columns).astype(np.int64), runs
