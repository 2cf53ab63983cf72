"""What the reference densities for ordered categories share."""

from typing import NamedTuple

import numpy as np

from bayes_bt.reference.densities.base import ReferenceDensity, Values


class Choices(NamedTuple):
    """`category` counts from the one that most favours the first object."""

    score: np.ndarray
    category: np.ndarray


class Ordered(ReferenceDensity):
    def __init__(self, categories: int) -> None:
        self.size = categories
        self.scores = np.linspace(1, -1, categories)

    def answers(self, share: np.ndarray) -> Choices:
        category = np.rint((1 - share) * (self.size - 1)).astype(int)
        return Choices(self.scores[category], category)

    def nodes(self, values: Values) -> tuple[Choices, np.ndarray]:
        category = np.arange(self.size).reshape(-1, *[1] * values["eta"].ndim)
        return Choices(self.scores[category], category), np.zeros(category.shape)
