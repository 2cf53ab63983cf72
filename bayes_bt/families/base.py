"""What a response family must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from bayes_bt.algebra import Array, exp, log, softplus
from bayes_bt.data.records import Records
from bayes_bt.design.effects import Effect
from bayes_bt.distributions import Prior
from bayes_bt.options import Option

type Values = Mapping[str, Array]


class Density(ABC):
    """A family bound to data: log-density = `statistics(share) . natural_parameters(channels)`.

    Statistics of single rows give pointwise values, and statistics summed over a cell give the
    total, so the density is written once. Channel values are arrays (..., rows), or graphs.

    Attributes
    ----------
    effects, priors
        The family's own parameters. Their channels are read along with "eta".
    settings
        What the data decided. The reference density of the same family is built from these.
    measure
        What the density is with respect to. Log-likelihoods compare only on the same measure.
    description
        The family in words.
    leanings
        The ways in which judges may use the scale differently, as loadings on the channels.
    nodes
        How many scores `expect` visits.
    unit
        The size of eta that makes one unit of log-odds between neighbouring answers.
    """

    effects: list[Effect]
    priors: dict[str, Prior]
    settings: dict[str, Any]
    measure: str
    description: str
    leanings: dict[str, dict[str, float]]
    nodes: int
    unit: float = 1

    @property
    def channels(self) -> list[str]:
        """The channels that the density reads."""
        return ["eta", *(channel for effect in self.effects for channel in effect.feeds)]

    def unlinked(self, share: np.ndarray) -> np.ndarray | None:
        """Rows whose answer switches the worths off, if the family has any."""
        return None

    def score(self, share: np.ndarray) -> np.ndarray:
        """Answers on the scale from -1 to 1 that the density describes."""
        return 2 * share - 1

    def named_quantities(self, values: Values) -> dict[str, Array]:
        """The papers' own functions of the channels, for the `pm.Model` to show.

        The density still reads the channels, since a mean can round to one where eta is exact.
        """
        return {}

    @abstractmethod
    def observe(self, name: str, values: Values, share: np.ndarray, dim: str) -> None:
        """Add these answers to a `pm.Model`, coded as in `fit.idata`."""

    @abstractmethod
    def latent_share(self, name: str, values: Values, dim: str) -> Array:
        """Add unseen answers to a `pm.Model`, and give their shares."""

    @abstractmethod
    def statistics(self, share: Array) -> list[Array]:
        """Sufficient statistics of each answer. The shares may be a graph."""

    @abstractmethod
    def natural_parameters(self, values: Values) -> list[Array]:
        """What each statistic is multiplied by."""

    @abstractmethod
    def mean_statistics(self, values: Values) -> list[np.ndarray]:
        """The mean of each statistic over the answers."""

    @abstractmethod
    def expect(self, values: Values, function: Callable[[Values, Array], Array]) -> Array:
        """The mean of a smooth `function(values, score)` over the answers."""

    @abstractmethod
    def draw(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        """One share for each value of eta."""

    @abstractmethod
    def outcomes(self, values: Values) -> dict[str, np.ndarray]:
        """The probabilities "first" and "tie", and the mean "share"."""


class Family(Option, ABC):
    """A user's choice of response distribution."""

    scale_type: ClassVar[type]

    @abstractmethod
    def bind(self, data: Records) -> Density:
        """The density for these data."""


def log_between(eta: Array, low: Array, high: Array) -> Array:
    """log(logistic(eta - low) - logistic(eta - high)), in a form that keeps its tails."""
    return log(1 - exp(low - high)) - softplus(low - eta) - softplus(eta - high)
