"""Cumulative-logit responses with symmetric thresholds."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from bayes_bt.algebra import Array, exp, softplus
from bayes_bt.data.records import Records
from bayes_bt.data.scales import Categories
from bayes_bt.distributions import normal
from bayes_bt.families.base import Family, Values, log_between
from bayes_bt.families.discrete import DiscreteDensity


@dataclass(frozen=True)
class Cumulative(Family):
    """The answer is eta plus logistic noise, cut at thresholds that mirror about zero.

    Three categories give the Rao-Kupper model. The parameter `log_gap` holds the log distances
    from zero to the first positive threshold, and from each threshold to the next.

    Examples
    --------
    >>> ordered = bt.Model(skipped.data, bt.Cumulative())
    """

    scale_type = Categories

    def bind(self, data: Records) -> CumulativeDensity:
        return CumulativeDensity(data)


class CumulativeDensity(DiscreteDensity):
    def __init__(self, data: Records) -> None:
        super().__init__(data, "log_gap")
        self.priors = {"log_gap": normal(round(float(np.log(3 / len(self.scores))), 1), 1.5)}
        self.description = "cumulative logit"

    def natural_parameters(self, values: Values) -> list[Array]:
        eta = values["eta"]
        positive = list(accumulate(exp(values[channel]) for channel in self.inner))
        middle = [] if len(self.scores) % 2 else [0.0]
        cuts = [*reversed(positive), *middle, *(-cut for cut in positive)]
        inner = [log_between(eta, low, high) for high, low in pairwise(cuts)]
        return [-softplus(cuts[0] - eta), *inner, -softplus(eta - cuts[-1])]
