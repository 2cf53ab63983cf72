"""The building block of the likelihood: a sum over rows that collapses to a sum over cells."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bayes_bt.algebra import Array, concatenate, exp, given, product, take
from bayes_bt.design.layout import Design
from bayes_bt.families.base import Values

type NaturalParameters = Callable[[Values], Sequence[Array]]


def multiplied(values: Values, multipliers: Mapping[str, str]) -> dict[str, Array]:
    """The channels as a density reads them, once any that are log factors have been applied."""
    read = {name: value for name, value in values.items() if name not in multipliers}
    for target in {multipliers[name] for name in values if name in multipliers}:
        logs = [value for name, value in values.items() if multipliers.get(name) == target]
        read[target] = read[target] * exp(sum(logs[1:], logs[0]))
    return read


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
        names += [factor for factor, target in design.multipliers.items() if target in names]
        self._multipliers = design.multipliers
        self.cell, self.examples = design.cells(names, rows, *also)
        self._constant = {name for name in names if design.is_constant(name)}
        self.matrices = {
            name: design.matrix(name, np.array([0]) if name in self._constant else self.examples)
            for name in names
        }

    def __call__(self, vector: Array) -> dict[str, Array]:
        return multiplied(self.linear(vector), self._multipliers)

    def linear(self, vector: Array) -> dict[str, Array]:
        """The values before any log factor has been applied."""
        values = {name: product(matrix, vector) for name, matrix in self.matrices.items()}
        return values | {name: values[name][..., 0][..., None] for name in self._constant}


@dataclass(frozen=True)
class Cells:
    """A part's cells, each of one judge, with the judges' effects left for the caller to add.

    Arrays have the cells on their first axis.

    Attributes
    ----------
    judge, row
        Each cell's judge, and one of its rows in the data.
    shared, own
        Each channel as a matrix on the parameters at `shared_positions`, and on the judges' effects
        within the whole parameter vector. A constant channel has one row.
    known
        Values that come from the data.
    """

    judge: np.ndarray
    row: np.ndarray
    statistics: list[np.ndarray]
    natural_parameters: NaturalParameters
    shared_positions: np.ndarray
    shared: dict[str, sparse.csr_array]
    own: dict[str, sparse.csr_array]
    known: dict[str, np.ndarray]
    multipliers: Mapping[str, str]
    size: int

    def __len__(self) -> int:
        return len(self.judge)

    def take(self, cells: np.ndarray) -> Cells:
        """Some of the cells."""
        return replace(
            self,
            judge=self.judge[cells],
            row=self.row[cells],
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

    def log_likelihood(self, values: Values, *, cells_last: bool = False) -> np.ndarray:
        """Each cell's terms, at channels (cells, ...) or (..., cells)."""
        factors = self.natural_parameters(multiplied(values, self.multipliers))
        after = 0 if cells_last else max(map(np.ndim, values.values())) - 1
        pairs = zip(self.statistics, factors, strict=True)
        return np.asarray(sum(s.reshape(-1, *[1] * after) * factor for s, factor in pairs))


class Part:
    """Terms of the log-likelihood, one for each row: statistics . natural_parameters(channels).

    Parameters
    ----------
    known
        Values at each row of the design, which are read along with the channels.
    """

    def __init__(
        self,
        design: Design,
        rows: np.ndarray,
        channels: list[str],
        statistics: Sequence[np.ndarray],
        natural_parameters: NaturalParameters,
        known: dict[str, np.ndarray] | None = None,
    ) -> None:
        self._design, self.rows, self._names = design, rows, channels
        self._statistics, self._natural_parameters, self._known = (
            statistics,
            natural_parameters,
            known or {},
        )

    @property
    def n_cells(self) -> int:
        """How many distinct terms there are."""
        return len(self._channels.examples)

    def total(self, vector: Array, count: np.ndarray) -> Array:
        """The sum of the terms, where `count` says how often each row of the design occurs."""
        return self._total(self._channels(vector), count)

    def total_at(self, by_row: Values, count: np.ndarray) -> Array:
        """The same sum, from the channels' values at every row."""
        return self._total(
            {n: take(by_row[n], self._channels.examples) for n in self._names}, count
        )

    def summing(
        self, unit: np.ndarray, count: np.ndarray, n_units: int
    ) -> Callable[[Array], Array]:
        """A function of the vector that sums the terms within the unit of each design row."""
        places = (unit[self.rows], self._channels.cell)
        blocks = [
            sparse.csr_array((count[self.rows] * statistic, places), (n_units, self.n_cells))
            for statistic in self._statistics
        ]
        matrix = sparse.hstack(blocks, format="csr")
        matrix.eliminate_zeros()

        def by_unit(vector: Array) -> Array:
            zeros = given(np.zeros(self.n_cells), vector)
            return product(
                matrix,
                concatenate([factor + zeros for factor in self._factors(self._channels(vector))]),
            )

        return by_unit

    def by_judge(self, count: np.ndarray, *, by_row: bool) -> Cells:
        """The cells, for integrating over the judges' effects."""
        design = self._design
        channels = self._grouped(self.rows if by_row else design.data.judge[self.rows])
        is_own = np.ones(design.size)
        is_own[design.shared_positions] = 0
        shifted = {channel for effect in design.judge_effects for channel in effect.shifts}
        own = {
            name: matrix @ sparse.diags_array(is_own)
            for name, matrix in channels.matrices.items()
            if name in shifted
        }
        return self._cells(channels, count, design.shared_positions, own)

    def given_judges(self, count: np.ndarray) -> Cells:
        """The cells, with the judges' effects read from the vector like any other parameter."""
        channels = self._channels
        read = np.unique(np.concatenate([matrix.indices for matrix in channels.matrices.values()]))
        return self._cells(channels, count, read, {})

    def _cells(
        self,
        channels: Channels,
        count: np.ndarray,
        shared: np.ndarray,
        own: dict[str, sparse.csr_array],
    ) -> Cells:
        design = self._design
        return Cells(
            judge=design.data.judge[channels.examples],
            row=channels.examples,
            statistics=self._sums(channels, count),
            natural_parameters=self._natural_parameters,
            shared_positions=shared,
            shared={name: matrix[:, shared] for name, matrix in channels.matrices.items()},
            own=own,
            known={name: value[channels.examples] for name, value in self._known.items()},
            multipliers=design.multipliers,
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

    def _total(self, values: Values, count: np.ndarray) -> Array:
        like = next(iter(values.values()))
        pairs = zip(self._sums(self._channels, count), self._factors(values), strict=True)
        terms: Array = sum(given(total, like) * factor for total, factor in pairs)
        return terms.sum(axis=-1)

    def _factors(self, values: Values) -> Sequence[Array]:
        examples, like = self._channels.examples, next(iter(values.values()))
        known = {name: given(value[examples], like) for name, value in self._known.items()}
        return self._natural_parameters({**values, **known})
