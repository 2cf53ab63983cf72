"""Seeded surveys of any shape, simulated with NumPy alone so that no side has a hand in them."""

import numpy as np
import pandas as pd
from scipy.special import expit


def survey(judges, objects, *, taste=0.0, skips=False, binary=False, pairs=None, seed=0):
    """Every judge marks every pair, or `pairs` random ones, from 0 to 1 (the first object)."""
    rng = np.random.default_rng(seed)
    first, second = np.triu_indices(objects, 1)
    each = pairs or len(first)
    pair = rng.integers(len(first), size=judges * each) if pairs else np.tile(range(each), judges)
    judge, first, second = np.repeat(np.arange(judges), each), first[pair], second[pair]
    sex, cab = rng.integers(2, size=judges), rng.normal(0, 10, judges).round()
    covariates = np.column_stack([np.ones(judges), sex, cab / 10])
    worth = covariates @ (rng.normal(size=(3, objects)) * [[0.5], [0.25], [0.1]])
    worth += rng.normal(0, taste, worth.shape)
    eta = worth[judge, first] - worth[judge, second]
    mark = np.clip(rng.beta(5 * expit(eta), 5 * expit(-eta)), 1e-4, 1 - 1e-4)
    if binary:
        mark = 1.0 * (rng.random(len(eta)) < expit(eta))
    if skips:
        alpha, beta = rng.normal(-0.8, 0.4, objects), rng.normal(0, 0.5, objects)
        odds = alpha[first] + alpha[second] + (2 * mark - 1) * (beta[first] - beta[second])
        mark[rng.random(len(mark)) < expit(odds)] = np.nan
    names = np.array([f"o{at:03}" for at in range(objects)])
    return pd.DataFrame(
        {
            "judge": judge,
            "sex": np.array(["f", "m"])[sex][judge],
            "cab": cab[judge],
            "first": names[first],
            "second": names[second],
            "mark": mark,
        }
    )
