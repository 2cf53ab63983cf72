"""A score test, on bare arrays, of whether the levels of a column shift the log-worths.

Such shifts make residuals agree in sign within a level and an object. The statistic is the sum of
squares of those sums. It is held against replications in which all of one judge's residuals in one
level change sign together. These keep each judge's taste, care and dependence as they are, whether
or not the model has them, so only agreement *between* judges counts.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

REPLICATIONS = 200
_ENOUGH_LEVELS = 200


class Residuals(NamedTuple):
    """For each answer: its objects, its judge, and its share less the population's."""

    first: np.ndarray
    second: np.ndarray
    judge: np.ndarray
    value: np.ndarray


def cluster_score(
    residuals: Residuals, level: np.ndarray, signs: np.ndarray, rng: np.random.Generator
) -> float:
    """How far the clustering exceeds chance, on the scale of a t with `REPLICATIONS` - 1 df.

    `level` is -1 for a blank. `signs` is (most rows to use, `REPLICATIONS`) of random 1 and -1.
    """
    rows = _sample(level, len(signs), rng)
    first, second, judge, value = (field[rows] for field in residuals)
    level, size = level[rows], max(residuals.first.max(), residuals.second.max()) + 1
    unit = np.tile(pd.factorize(judge * (level.max(initial=0) + 1) + level)[0], 2)
    objects = np.r_[first, second]

    # An entry is one judge's sum for one object in one level; a cell is that object and level.
    entry, keys = pd.factorize(unit * size + objects)
    sums, answers = np.bincount(entry, np.r_[value, -value]), np.bincount(entry)
    cell = np.zeros(len(keys), dtype=int)
    cell[entry] = pd.factorize(np.tile(level, 2) * size + objects)[0]
    shared = np.bincount(cell)[cell] > 1
    if not shared.any():
        return 0.0
    (unit, objects), cell = np.divmod(keys[shared], size), pd.factorize(cell[shared])[0]
    sums, answers = sums[shared], answers[shared]

    # The worths were fitted, so only an object's differences between levels are evidence.
    leverage = answers / np.bincount(objects, answers)[objects]
    centred = sums - leverage * np.bincount(objects, sums)[objects]
    # Centring shrinks an entry by its leverage, which the replications must not inherit.
    restored = (centred / (1 - leverage)).astype(signs.dtype)
    replicated = sparse.csr_array((restored, (cell, unit)), (cell.max() + 1, len(signs))) @ signs
    owner = np.zeros(len(replicated), dtype=int)
    owner[cell] = objects
    totals = sparse.csr_array((np.ones(len(owner), signs.dtype), (owner, np.arange(len(owner)))))
    replicated -= np.bincount(cell, leverage)[:, None] * (totals @ replicated)[owner]

    # With equal weight for each cell the sum is near a chi-square, whose cube root is near normal.
    weight = 1 / np.bincount(cell, answers)
    observed, chance = (
        np.cbrt(weight @ np.bincount(cell, centred) ** 2),
        np.cbrt(weight @ replicated**2),
    )
    if chance.std() < 1e-4 * max(chance.mean(), 1):
        return 0.0
    return float((observed - chance.mean()) / chance.std())


def critical_score(false_alarms: float, tests: int) -> float:
    """The score that any of these tests exceeds by chance at this rate, at most."""
    return float(stats.t.isf(false_alarms / tests, REPLICATIONS - 1))


def _sample(level: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """The rows with a level. Of too many, whole levels are kept, since thin ones say little."""
    rows = np.flatnonzero(level >= 0)
    if len(rows) > most:
        levels = level.max() + 1
        kept = rng.random(levels) < max(most / len(rows), _ENOUGH_LEVELS / levels)
        rows = rows[kept[level[rows]]]
    return rng.choice(rows, most, replace=False) if len(rows) > most else rows
