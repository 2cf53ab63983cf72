"""The likelihood of all the data, assembled from its parts."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayes_bt.algebra import Array
from bayes_bt.design.layout import Design
from bayes_bt.model.families import Density
from bayes_bt.model.parts import Channels, Part


class Likelihood:
    """Log-likelihoods as functions of theta, which is a graph or an array (draws, size)."""

    def __init__(self, design: Design, density: Density) -> None:
        self.design = design
        data = design.data
        rows = np.flatnonzero(data.answered)
        channels = Channels(design, density.channels, rows)
        self.parts = [
            Part(rows, channels, density.statistics(data.share[rows]), density.coefficients)
        ]

    def total(self, theta: Array) -> Array:
        """The log-likelihood of all the data."""
        return sum(part.total(theta, self.design.data.count) for part in self.parts)

    def by_row(self, theta: np.ndarray) -> np.ndarray:
        """The log-likelihood of one comparison from each row."""
        return sum(summed(theta) for summed in self._by_row)  # type: ignore[return-value]

    @cached_property
    def _by_row(self) -> list[Callable[[Array], Array]]:
        size = len(self.design.data)
        return [part.summing(np.arange(size), np.ones(size), size) for part in self.parts]
