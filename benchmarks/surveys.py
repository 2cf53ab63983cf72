"""Seeded surveys of any shape, simulated with NumPy alone so that no side has a hand in them."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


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


def true_worths(objects):
    """A typical judge's log-worths in `essays` and `crowd`, the same for every seed."""
    worth = np.random.default_rng(objects).normal(size=objects)
    return worth - worth.mean()


def chances(eta, ties):
    """Of the marks 1, 0.5 and 0, along a new first axis. `ties` is a tie's weight in Davidson's."""
    weights = softmax([eta / 2, np.zeros_like(eta), -eta / 2], axis=0)
    weights[1] *= ties
    return weights / weights.sum(0)


def essays(objects, choices, judges, *, taste=0.5, adaptive=False, seed=0):
    """Rounds that show every object once, each pair to a random judge, who chooses one.

    Adaptive rounds pair neighbours in the ranking so far, after two rounds at random.
    """
    rng, half = np.random.default_rng(seed), objects // 2
    own = true_worths(objects) + rng.normal(0, taste, (judges, objects))
    rating, rounds = np.zeros(objects), []
    for number in range(-(-choices // half)):
        order = rng.permutation(objects)
        if adaptive and number >= 2:
            order = np.argsort(rating + rng.normal(0, 0.2, objects))
        first, second = rng.permuted(order[: 2 * half].reshape(half, 2), axis=1).T
        judge = rng.integers(judges, size=half)
        mark = 1.0 * (rng.random(half) < expit(own[judge, first] - own[judge, second]))
        step = (mark - expit(rating[first] - rating[second])) * 4 / (number + 4)
        rating[first] += step
        rating[second] -= step
        rounds.append((judge, first, second, mark))
    return _frame(*map(np.concatenate, zip(*rounds, strict=True))).head(choices)


def crowd(votes, objects, judges, *, taste=0.5, ties=0.5, tail=2.0, seed=0):
    """Votes on random pairs. Every judge casts one, and the rest go by a power law.

    The share of judges with more than n votes falls as n to the power of minus `tail`.
    """
    rng = np.random.default_rng(seed)
    zeal = ((np.arange(judges) + 0.5) / judges) ** (-1 / tail) - 1
    judge = np.repeat(np.arange(judges), 1 + rng.multinomial(votes - judges, zeal / zeal.sum()))
    first = rng.integers(objects, size=votes)
    second = (first + rng.integers(1, objects, size=votes)) % objects
    sides = np.stack([first, second])
    seen, slot = np.unique(judge * objects + sides, return_inverse=True)
    own = true_worths(objects)[sides] + rng.normal(0, taste, len(seen))[slot]
    passed = rng.random(votes) > chances(own[0] - own[1], ties).cumsum(0)[:2]
    return _frame(judge, first, second, 1 - passed.sum(0) / 2)


def population(objects, *, taste=0.5, ties=0.0):
    """What endless judges of `essays` or `crowd` answer to every pair, as a `count` in 100,000."""
    first, second = np.triu_indices(objects, 1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    worth = true_worths(objects)
    eta = (worth[first] - worth[second])[:, None] + np.sqrt(2) * taste * nodes
    count = np.round(1e5 * chances(eta, ties) @ weights / weights.sum()).ravel()
    frame = _frame(0, np.tile(first, 3), np.tile(second, 3), np.repeat([1, 0.5, 0], len(first)))
    return frame.assign(count=count)[count > 0].drop(columns="judge")


def _frame(judge, first, second, mark):
    names = np.array([f"o{at:04}" for at in range(max(first.max(), second.max()) + 1)], object)
    return pd.DataFrame(
        {"judge": judge, "first": names[first], "second": names[second], "mark": mark}
    )
