"""What all families for ordered categories share."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import pandas as pd

from bayes_bt.algebra import Array, exp
from bayes_bt.data.records import Records
from bayes_bt.data.scales import Categories
from bayes_bt.design.effects import Effect, fixed_loadings
from bayes_bt.families.base import Density, Values


class DiscreteDensity(Density):
    """A density whose statistics are one-hot and whose natural parameters are log-probabilities.

    It has one parameter for each mirrored pair of inner categories, counted from the middle out.
    Each feeds a channel of its own, named in `inner`.
    """

    def __init__(self, data: Records, parameter: str) -> None:
        assert isinstance(data.scale, Categories)
        self.scale = data.scale
        self.scores = 2 * self.scale.shares - 1
        size = self.nodes = len(self.scores)
        self.settings = {"categories": size}
        self.measure = f"{size} categories"
        self.inner = [f"{parameter}_{at}" for at in range((size - 1) // 2)]
        names = [str(level) for level in self.scale.levels]
        mirrored = [(names[at], names[-1 - at]) for at in range(len(self.inner), 0, -1)]
        labels = pd.Index([" / ".join(dict.fromkeys(pair)) for pair in mirrored], name="category")
        feeds = dict(zip(self.inner, map(fixed_loadings, np.eye(len(self.inner))), strict=True))
        self.effects = (
            [Effect(parameter, feeds, levels=labels if size > 3 else None)] if feeds else []
        )
        self.leanings = {"judge_centre": {self.inner[0]: 1.0}} if size % 2 else {}
        if size > 3:
            self.leanings["judge_ends"] = dict.fromkeys(self.inner, -1.0)

    @abstractmethod
    def natural_parameters(self, values: Values) -> list[Array]:
        """The log-probability of each category."""

    def observe(self, name: str, values: Values, share: np.ndarray, dim: str) -> None:
        self._categorical(name, values, dims=dim, observed=self.scale.positions(share))

    def latent_share(self, name: str, values: Values, dim: str) -> Array:
        return 1 - self._categorical(name, values, dims=dim) / (len(self.scores) - 1)

    def _categorical(self, name: str, values: Values, **options: object) -> Array:
        import pymc as pm

        logs = pm.math.stack(self.natural_parameters(values), axis=-1)
        return pm.Categorical(name, logit_p=logs, **options)

    def statistics(self, share: Array) -> list[Array]:
        return [abs(share - at) < 1e-6 for at in self.scale.shares]

    def mean_statistics(self, values: Values) -> list[np.ndarray]:
        return [np.exp(log_chance) for log_chance in self.natural_parameters(values)]

    def expect(self, values: Values, function: Callable[[Values, Array], Array]) -> Array:
        pairs = zip(self.natural_parameters(values), self.scores.tolist(), strict=True)
        return sum(exp(log_chance) * function(values, score) for log_chance, score in pairs)

    def draw(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        below = np.exp(self.natural_parameters(values)[:-1]).cumsum(0)
        return self.scale.shares[(below < rng.random(below.shape[1:])).sum(0)]

    def outcomes(self, values: Values) -> dict[str, np.ndarray]:
        return self.summarise(np.exp(np.stack(self.natural_parameters(values), axis=-1)))

    def summarise(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        """`outcomes` from the categories' probabilities, which run along the last axis."""
        shares = self.scale.shares
        weights = {"first": shares > 0.5, "tie": shares == 0.5, "share": shares}
        return {name: probabilities @ weight for name, weight in weights.items()}
