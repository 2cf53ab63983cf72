"""The building block of the likelihood: a sum over rows that collapses to a sum over cells."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bayes_bt.algebra import Array, concatenate, exp, given, product
from bayes_bt.design.judges import STRETCH_CHANNELS
from bayes_bt.design.layout import Design
from bayes_bt.model.families.base import Values

type Coefficients = Callable[[Values], Sequence[Array]]


def stretched(values: Values) -> dict[str, Array]:
    """The channels as a density reads them: eta is multiplied by any judge's stretch."""
    values = dict(values)
    if "stretch" in values:
        values["eta"] = values["eta"] * exp(values.pop("stretch") - values.pop("mean_stretch", 0))
    return values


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
        self.matrices = {
            name: design.matrix(name, np.array([0]) if name in self._constant else self.examples)
            for name in names
        }

    def __call__(self, theta: Array) -> dict[str, Array]:
        values = {name: product(matrix, theta) for name, matrix in self.matrices.items()}
        return stretched(
            values | {name: values[name][..., 0][..., None] for name in self._constant}
        )


@dataclass(frozen=True)
class Cells:
    """A part's cells, each of one judge, with the judges' effects left for the caller to add.

    Arrays have the cells on their first axis.

    Attributes
    ----------
    shared, own
        Each channel as a matrix on the parameters at `shared_positions`, and on the judges' effects
        within the whole parameter vector. A constant channel has one row.
    known
        Values that come from the data.
    """

    judge: np.ndarray
    statistics: list[np.ndarray]
    coefficients: Coefficients
    shared_positions: np.ndarray
    shared: dict[str, sparse.csr_array]
    own: dict[str, sparse.csr_array]
    known: dict[str, np.ndarray]
    size: int

    def __len__(self) -> int:
        return len(self.judge)

    def take(self, cells: np.ndarray) -> "Cells":
        """Some of the cells."""
        return replace(
            self,
            judge=self.judge[cells],
            statistics=[statistic[cells] for statistic in self.statistics],
            shared={n: m[cells] if m.shape[0] > 1 else m for n, m in self.shared.items()},
            own={name: matrix[cells] for name, matrix in self.own.items()},
            known={name: value[cells] for name, value in self.known.items()},
        )

    def links(self) -> sparse.csr_array:
        """(cells, size): nonzero where a judge's effect reaches a cell."""
        return sum(map(abs, self.own.values()), sparse.csr_array((len(self), self.size)))

    def values(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """A typical judge's channels, (cells, points)."""
        shared = points[:, self.shared_positions].T.astype(float)
        values = {name: matrix @ shared for name, matrix in self.shared.items()}
        return values | {name: value[:, None] for name, value in self.known.items()}

    def log_likelihood(self, values: Values) -> np.ndarray:
        """Each cell's terms, at channels (cells, ...)."""
        factors, ndim = self.coefficients(stretched(values)), max(map(np.ndim, values.values()))
        pairs = zip(self.statistics, factors, strict=True)
        return np.asarray(sum(s.reshape(-1, *[1] * (ndim - 1)) * factor for s, factor in pairs))


class Part:
    """Terms of the log-likelihood, one for each of `rows`: statistics . coefficients(channels).

    Parameters
    ----------
    known
        Values at each row of the design, which the coefficients read along with the channels.
    """

    def __init__(
        self,
        design: Design,
        rows: np.ndarray,
        channels: list[str],
        statistics: Sequence[np.ndarray],
        coefficients: Coefficients,
        known: dict[str, np.ndarray] | None = None,
    ) -> None:
        self._design, self.rows, self._names = design, rows, channels
        self._statistics, self._coefficients, self._known = statistics, coefficients, known or {}

    @property
    def n_cells(self) -> int:
        """How many distinct terms there are."""
        return len(self._channels.examples)

    def total(self, theta: Array, count: np.ndarray) -> Array:
        """The sum of the terms, where `count` says how often each row of the design occurs."""
        pairs = zip(self._sums(self._channels, count), self._factors(theta), strict=True)
        terms: Array = sum(given(total, theta) * factor for total, factor in pairs)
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
            return product(matrix, concatenate([factor + zeros for factor in self._factors(theta)]))

        return by_unit

    def by_judge(self, count: np.ndarray) -> Cells:
        """The cells, for integrating over the judges' effects."""
        design = self._design
        channels = self._grouped(design.data.judge[self.rows])
        is_own = np.ones(design.size)
        is_own[design.shared_positions] = 0
        shifted = {channel for effect in design.judge_effects for channel in effect.shifts}
        return Cells(
            judge=design.data.judge[channels.examples],
            statistics=self._sums(channels, count),
            coefficients=self._coefficients,
            shared_positions=design.shared_positions,
            shared={n: m[:, design.shared_positions] for n, m in channels.matrices.items()},
            own={
                name: matrix @ sparse.diags_array(is_own)
                for name, matrix in channels.matrices.items()
                if name in shifted
            },
            known={name: value[channels.examples] for name, value in self._known.items()},
            size=design.size,
        )

    @cached_property
    def _channels(self) -> Channels:
        return self._grouped()

    def _grouped(self, *keys: np.ndarray) -> Channels:
        known = [value[self.rows] for value in self._known.values()]
        return Channels(self._design, self._names, self.rows, *known, *keys)

    def _sums(self, channels: Channels, count: np.ndarray) -> list[np.ndarray]:
        weight, size = count[self.rows], len(channels.examples)
        return [
            np.bincount(channels.cell, weight * s, size).astype(float) for s in self._statistics
        ]

    def _factors(self, theta: Array) -> Sequence[Array]:
        examples = self._channels.examples
        known = {name: given(value[examples], theta) for name, value in self._known.items()}
        return self._coefficients(self._channels(theta) | known)
