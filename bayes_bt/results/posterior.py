"""Posterior draws, and the tables that summarise them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.model.specification import Specification
from bayes_bt.results import quantities
from bayes_bt.results.base import LEVEL, Result
from bayes_bt.results.quantities import At, Of

TAILS = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]


def summarise_draws(values: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """The mean, the standard deviation and the interval of each column."""
    # Sorting is vectorised, so it beats the partitioning that np.quantile would do on its own.
    ordered = np.array(values.T, order="C")
    ordered.sort()
    below, part = np.divmod(np.multiply(TAILS, len(values) - 1), 1)
    around = (ordered[:, np.minimum(below.astype(int) + step, len(values) - 1)] for step in (0, 1))
    lower, upper = (next(around) * (1 - part) + next(around) * part).T
    table = {"estimate": ordered.mean(1), "sd": ordered.std(1), "lower": lower, "upper": upper}
    return pd.DataFrame(table, index, dtype=float)


@dataclass(eq=False, repr=False)
class Posterior(Result):
    """Draws from a model's posterior. An `estimate` is their mean, and intervals are equal-tailed.

    Attributes
    ----------
    parameters
        (chains, draws, size), in the model's internal units.
    statistics
        The sampler's statistics, each (chains, draws).
    settings
        How the draws were made, the seed and the library versions included.
    """

    model: Specification
    parameters: np.ndarray
    statistics: dict[str, np.ndarray]
    settings: dict[str, Any]

    @property
    def points(self) -> np.ndarray:
        return self.parameters.reshape(-1, self.parameters.shape[-1])

    @property
    def scales(self) -> Collection[str]:
        return self.model.priors.scales

    def thinned(self, most: int) -> np.ndarray:
        """At most this many points, spread evenly over the chains."""
        points = self.points
        return points[np.linspace(0, len(points) - 1, min(most, len(points))).astype(int)]

    def generator(self, seed: int | None, purpose: str) -> np.random.Generator:
        """Random numbers that follow from the fit's own seed, unless another is given."""
        return np.random.default_rng(
            [self.settings["seed"] if seed is None else seed, *purpose.encode()]
        )

    @property
    def probes(self) -> np.ndarray:
        return self.points

    def summarise(
        self, values: np.ndarray, index: pd.Index, *, probability: bool = False
    ) -> pd.DataFrame:
        return summarise_draws(values, index)

    def worth(
        self, at: At = None, *, of: Of = "population", latent_class: int | None = None
    ) -> pd.DataFrame:
        """Each object's worth, log-worth and rank, with intervals, and its chance of being best.

        `latent_class` gives the worths of one class, by its number.
        """
        ranks = self.ranks(at, of=of, latent_class=latent_class).drop(columns="mean_rank")
        worth = super().worth(at, of=of, latent_class=latent_class)
        return worth.join(ranks).rename_axis(columns=worth.columns.name)

    def ranks(
        self, at: At = None, *, of: Of = "population", latent_class: int | None = None
    ) -> pd.DataFrame:
        """The objects by mean log-worth, with rank intervals and the chance of being best."""
        log_worth = self.log_worth_values(at, of=of, latent_class=latent_class)
        ranks = quantities.chunked(quantities.ranks_of, log_worth.shape[1])(log_worth)
        summary = summarise_draws(ranks, self.objects)
        table = {
            "rank": quantities.ranks_of(log_worth.mean(0)[None])[0],
            "mean_rank": summary["estimate"],
            "rank_lower": np.floor(summary["lower"] + 1e-9).astype(int),
            "rank_upper": np.ceil(summary["upper"] - 1e-9).astype(int),
            "p_best": (ranks == 1).mean(0),
        }
        return pd.DataFrame(table, self.objects).sort_values("rank")

    def rank_probabilities(self, at: At = None, *, top: int = 50) -> pd.DataFrame:
        """The chance of each of the `top` ranks, for the `top` objects."""
        log_worth = self.log_worth_values(at)
        best = np.argsort(-log_worth.mean(0))[:top]
        ranks = quantities.chunked(lambda x: quantities.ranks_of(x)[:, best], log_worth.shape[1])
        counts = [
            np.bincount(own, minlength=top + 1)[1 : len(best) + 1] for own in ranks(log_worth).T
        ]
        places = pd.RangeIndex(1, len(best) + 1, name="rank")
        return pd.DataFrame(np.divide(counts, len(log_worth)), self.objects[best], places)
