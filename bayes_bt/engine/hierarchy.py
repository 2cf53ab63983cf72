"""Which parameters share a prior, and which depend on which."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Runs(NamedTuple):
    """Consecutive parameters with one prior spread. Each field has an integer for each run.

    Attributes
    ----------
    start, stop
        The run's positions. Together the runs cover the vector, in order.
    scale
        The position of its learned log scale, which is an earlier run of length one; or -1.
    zero_sum
        Whether the likelihood reads only differences within the run, and so not its mean.
    """

    start: np.ndarray
    stop: np.ndarray
    scale: np.ndarray
    zero_sum: np.ndarray


@dataclass(frozen=True)
class Hierarchy:
    """How a model's unconstrained vector is organised.

    Attributes
    ----------
    fixed_spread
        Each parameter's prior spread, where it is not learned.
    blocks, random
        The stretches of parameters that share a prior, and which of them are random effects.
    needs_pilot
        Which parameters a climb would misplace, so that a pilot run must find them.
    parents
        For each parameter, the one in an earlier run that the likelihood reads it in a sum with;
        or -1.
    noise
        For each log scale, its block's `Hints.noise`. Zero elsewhere.
    """

    runs: Runs
    fixed_spread: np.ndarray
    blocks: list[range]
    random: list[bool]
    needs_pilot: np.ndarray
    parents: np.ndarray
    noise: np.ndarray

    @property
    def n_scales(self) -> int:
        """How many log scales the vector starts with."""
        return int(self.runs.scale.max()) + 1

    @property
    def scale_of(self) -> np.ndarray:
        """For each parameter, the position of its log scale or -1."""
        return np.repeat(self.runs.scale, self.runs.stop - self.runs.start)

    def by_scale(self, values: np.ndarray) -> np.ndarray:
        """At each log scale's position, the sum of the values of the parameters that it governs."""
        return np.bincount(self.scale_of + 1, values, len(values) + 1)[1:]

    def spread(self, x: np.ndarray) -> np.ndarray:
        """Each parameter's prior spread at x."""
        return np.where(
            self.scale_of < 0, self.fixed_spread, np.exp(np.clip(x[self.scale_of], -30, 30))
        )
