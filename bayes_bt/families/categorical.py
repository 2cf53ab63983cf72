"""Bradley-Terry, Davidson and adjacent-category responses: one family."""

from dataclasses import dataclass

from bayes_bt.algebra import Array, exp, log
from bayes_bt.data.records import Records
from bayes_bt.data.scales import Categories
from bayes_bt.distributions import normal
from bayes_bt.families.base import Family, Values
from bayes_bt.families.discrete import DiscreteDensity


@dataclass(frozen=True)
class Categorical(Family):
    """P(s) is proportional to exp(s eta / 2 + tau[|s|]), for scores s from 1 to -1 and tau[1] = 0.

    Two categories give the Bradley-Terry model, three Davidson's, and more the adjacent-category
    model. The parameter `tie` is tau.

    Examples
    --------
    >>> choices = bt.Model(skipped.data, bt.Categorical())
    """

    scale_type = Categories

    def bind(self, data: Records) -> CategoricalDensity:
        return CategoricalDensity(data)


class CategoricalDensity(DiscreteDensity):
    def __init__(self, data: Records) -> None:
        super().__init__(data, "tie")
        # eta is the log-odds of one end against the other, and adds up over the steps between.
        self.unit = len(self.scores) - 1
        self.priors = {"tie": normal(0, 1.25 * self.unit)}
        named = {2: "Bradley-Terry", 3: "Davidson, with ties"}
        self.description = named.get(len(self.scores), "adjacent categories")

    def natural_parameters(self, values: Values) -> list[Array]:
        half = values["eta"] / 2
        # Measured from the likelier end, so that no exponential overflows.
        logits = [float(score) * half - abs(half) for score in self.scores]
        for at, channel in enumerate(reversed(self.inner), start=1):
            for side in {at, len(logits) - 1 - at}:
                logits[side] = logits[side] + values[channel]
        total = log(sum(map(exp, logits)))
        return [logit - total for logit in logits]
