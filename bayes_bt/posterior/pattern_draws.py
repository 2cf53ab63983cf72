"""Marginals and exact draws of whole patterns, by the two halves of `patterns`."""

from functools import cache

import numpy as np

from bayes_bt.posterior.patterns import Halved, Patterns


def choose(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a position along the last axis, in proportion to the weights."""
    below = weights.cumsum(-1)
    return (below[..., :-1] < rng.random((*below.shape[:-1], 1)) * below[..., -1:]).sum(-1)


class PatternDraws:
    """Results come for the rows of the data, in the orientation in which each was shown."""

    def __init__(self, patterns: Patterns) -> None:
        self._patterns = patterns
        grid = patterns.grid
        order = np.argsort(grid.source, axis=None)[(grid.source < 0).sum() :]
        self._judge, self._pair = np.unravel_index(order, grid.source.shape)
        self._flipped = grid.flipped[self._judge, self._pair]
        self._n_judges = len(grid.source)
        self._route = cache(self._build_route)
        self.width = patterns.n_patterns + 6 * len(patterns.free.cell) * sum(
            map(len, patterns.halves)
        )

    def outcomes(self, vector: np.ndarray) -> dict[str, np.ndarray]:
        """`Density.outcomes` for each class and row, with the other answers summed out."""
        patterns, index = self._patterns, self._route(False)[1]
        left, right, table = self._sides(vector, given_answers=False)
        margins = (left * (right @ table.swapaxes(-1, -2)), right * (left @ table))
        chances = np.concatenate(
            [
                np.tensordot(margin, np.eye(patterns.n_categories)[half], 1)
                for margin, half in zip(margins, patterns.halves, strict=True)
            ],
            axis=2,
        )
        chances /= chances.sum(-1, keepdims=True)
        rows = chances[:, index.reshape(-1, self._n_judges)[:, self._judge], self._pair]
        return patterns.density.summarise(np.where(self._flipped[:, None], rows[..., ::-1], rows))

    def draw(
        self,
        vector: np.ndarray,
        classes: np.ndarray,
        rng: np.random.Generator,
        *,
        given_answers: bool,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """A share for each row and, in prefmod's form, the log-odds of skipping it."""
        patterns, (route, index) = self._patterns, self._route(given_answers)
        left, right, table = self._sides(vector, given_answers=given_answers)
        draw = np.arange(len(vector))[:, None]
        unit = index[classes * self._n_judges + np.arange(self._n_judges)]
        first = choose((left * (right @ table.swapaxes(-1, -2)))[draw, unit], rng)
        second = choose(right[draw, unit] * table[draw, first], rng)
        pattern = np.concatenate([patterns.halves[0][first], patterns.halves[1][second]], axis=-1)
        category = pattern[:, self._judge, self._pair]
        shown = np.where(self._flipped, patterns.n_categories - 1 - category, category)
        odds = None
        if patterns.joint and not given_answers:
            every = patterns.joint_odds(vector, patterns.channels(vector), route.units)
            odds = every[draw, unit, first][:, self._judge, self._pair]
        return patterns.density.scale.shares[shown], odds

    def _build_route(self, given_answers: bool) -> tuple[Halved, np.ndarray]:
        units = self._patterns.observed if given_answers else self._patterns.free
        distinct, index = units.distinct()
        return Halved(self._patterns, distinct), index

    def _sides(self, vector: np.ndarray, *, given_answers: bool) -> tuple[np.ndarray, ...]:
        patterns, route = self._patterns, self._route(given_answers)[0]
        values = patterns.channels(vector)
        extra = None if given_answers else patterns.skip_totals(vector, values, route.units)
        return *route.sides(patterns.weights(values), extra), patterns.table(vector)
