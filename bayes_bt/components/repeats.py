"""Whether a design leaves room for the judges' tastes to matter.

A taste ties together only those answers of one judge that share an object. Let n be the number of
times that one judge saw one object, and *repeats* = sum n^2 / sum n. If two such answers correlate
by r, tastes multiply the variance of a log-worth by about 1 + r (repeats - 1). A 95% interval
covers 93% while that factor is under 1.17.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayes_bt.data.records import Records
from bayes_bt.data.scales import Metric
from bayes_bt.design.effects import Effect

# Strong tastes give choices an r of 0.25. Finer answers hide less of a taste, so r nears 0.5, and
# their intervals have less to spare, since tastes also change the shape of their distribution.
_FEW_FOR_CHOICES, _FEW_FOR_MARKS = 1.5, 1.1
_FALSE_ALARM = 0.01


class Repeats:
    """How often judges meet the same object again, in the comparisons that they answered.

    Attributes
    ----------
    overall, limit
        The design's repeats, and the most at which tastes can be left out on this scale.
    """

    def __init__(self, data: Records) -> None:
        self._data, self._count = data, data.count * data.telling.astype(float)
        self._sides, size = np.concatenate([data.first, data.second]), len(data.objects)
        self._slot, keys = pd.factorize(np.tile(data.judge.astype(int), 2) * size + self._sides)
        self._object = keys % size
        self._seen = np.bincount(self._slot, np.tile(self._count, 2))
        self.overall = float(self._seen @ self._seen / self._seen.sum())
        fine = isinstance(data.scale, Metric) or len(data.scale.levels) > 3
        self.limit = _FEW_FOR_MARKS if fine else _FEW_FOR_CHOICES

    def matter(self, effects: Iterable[Effect]) -> str | None:
        """Why tastes could widen the intervals of these effects, in words; None if they cannot."""
        if self.overall > self.limit:
            return "judges meet the same objects repeatedly"
        # Two answers to one pair share both of its tastes, so they correlate twice as strongly.
        if 2 * (self._of_pairs() - 1) > self.limit - 1:
            return "judges meet the same pairs repeatedly"
        if len(crowded := self._crowded_objects()):
            return f"some judges meet {self._data.objects[crowded[0]]!r} repeatedly"
        for effect in effects:
            if "eta" in effect.feeds and self._of_terms(effect) > self.limit + 1e-9:
                return f"a {effect.name} term rests on judges who meet the same objects repeatedly"
        return None

    def _of_pairs(self) -> float:
        pair = pd.factorize(self._data.pair)[0]
        seen = np.bincount(pd.factorize(self._data.judge * (pair.max() + 1) + pair)[0], self._count)
        return float(seen @ seen / seen.sum())

    def _crowded_objects(self) -> np.ndarray:
        """Objects whose own repeats are twice as far above one as the limit, beyond chance."""
        total = np.bincount(self._object, self._seen)
        # Couples of sightings by one judge are rare in a sparse design, so nearly Poisson.
        couples = np.bincount(self._object, self._seen * (self._seen - 1) / 2)
        chance = special.gammainc(couples.clip(1e-9), (self.limit - 1) * total)
        return np.flatnonzero((couples > 0) & (chance < _FALSE_ALARM / len(total)))

    def _of_terms(self, effect: Effect) -> float:
        """The repeats with each answer weighted by a combination of the terms, at their worst.

        A taste pushes a position term one way when its object is first, and back when it is second.
        """
        if effect.terms is None:
            return 1.0
        matrix, index = effect.terms.matrix, effect.terms.index
        signed = np.concatenate([self._count, self._count * (-1 if effect.of_showing else 1)])
        sums = sparse.csr_array((signed, (self._slot, np.tile(index, 2))))
        clustered = matrix.T @ ((sums.T @ sums) @ matrix)
        single = (matrix.T * np.bincount(index, 2 * self._count)) @ matrix
        return float(np.linalg.eigvals(np.linalg.pinv(single, 1e-10) @ clustered).real.max())
