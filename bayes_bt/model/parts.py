"""The building block of the likelihood: a sum over rows that collapses to a sum over cells."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import sparse

from bayes_bt.algebra import Array, concatenate, exp, given, product
from bayes_bt.design.judges import STRETCH_CHANNELS
from bayes_bt.design.layout import Design
from bayes_bt.model.families.base import Values


class Channels:
    """The values of some channels at the distinct cells of some rows.

    Attributes
    ----------
    cell
        The cell of each row.
    examples
        One row of each cell.
    """

    def __init__(
        self, design: Design, names: Iterable[str], rows: np.ndarray, *also: np.ndarray
    ) -> None:
        names = list(names)
        if "eta" in names and "stretch" in design.channels:
            names += STRETCH_CHANNELS
        self.cell, self.examples = design.cells(names, rows, *also)
        self._constant = {name for name in names if design.is_constant(name)}
        self._matrices = {
            name: design.matrix(name, np.array([0]) if name in self._constant else self.examples)
            for name in names
        }

    def __call__(self, theta: Array) -> dict[str, Array]:
        values = {name: product(matrix, theta) for name, matrix in self._matrices.items()}
        values |= {name: values[name][..., 0][..., None] for name in self._constant}
        if "stretch" in values:
            values["eta"] = values["eta"] * exp(values.pop("stretch") - values.pop("mean_stretch"))
        return values


class Part:
    """Terms of the log-likelihood, one for each of `rows`: statistics . coefficients(channels)."""

    def __init__(
        self,
        rows: np.ndarray,
        channels: Channels,
        statistics: Sequence[np.ndarray],
        coefficients: Callable[[Values], Sequence[Array]],
    ) -> None:
        self.rows = rows
        self._channels = channels
        self._statistics = statistics
        self._coefficients = coefficients
        self.n_cells = len(channels.examples)

    def total(self, theta: Array, count: np.ndarray) -> Array:
        """The sum of the terms, where `count` says how often each row of the design occurs."""
        weight, cell = count[self.rows], self._channels.cell
        sums = [
            np.bincount(cell, weight * statistic, self.n_cells) for statistic in self._statistics
        ]
        pairs = zip(sums, self._coefficients(self._channels(theta)), strict=True)
        terms: Array = sum(given(total.astype(float), theta) * factor for total, factor in pairs)
        return terms.sum(axis=-1)

    def summing(
        self, unit: np.ndarray, count: np.ndarray, n_units: int
    ) -> Callable[[Array], Array]:
        """A function of theta that sums the terms within the unit of each row of the design."""
        places = (unit[self.rows], self._channels.cell)
        blocks = [
            sparse.csr_array((count[self.rows] * statistic, places), (n_units, self.n_cells))
            for statistic in self._statistics
        ]
        matrix = sparse.hstack(blocks, format="csr")
        matrix.eliminate_zeros()

        def by_unit(theta: Array) -> Array:
            zeros = given(np.zeros(self.n_cells), theta)
            factors = self._coefficients(self._channels(theta))
            return product(matrix, concatenate([factor + zeros for factor in factors]))

        return by_unit
