"""Small simulated data sets, and the likelihoods that the tests compare."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_bt as bt
from bayes_bt.fitting.estimation import reference_of

DATA = Path(__file__).parent / "data"
METRIC = bt.Metric(first=1, second=-1)
BINARY, TIES = bt.Categories([1, -1]), bt.Categories([1, 0, -1])
FOUR, FIVE = bt.Categories([3, 1, -1, -3]), bt.Categories([2, 1, 0, -1, -2])


def frame_of(scale, *, objects=4, judges=12, skipped=0.0, masses=False, seed=0):
    """Random answers to every pair, shown in either order. Minus an answer is its mirror image."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"j{judge}", "fm"[judge % 2], 20 + judge * 7 % 31, *rng.permutation(pair))
        for judge in range(judges)
        for pair in combinations("ABCDEFGHIJKLMNO"[:objects], 2)
    ]
    frame = pd.DataFrame(rows, columns=["judge", "sex", "age", "first", "second"])
    if isinstance(scale, bt.Metric):
        answer = 2 * rng.beta(2, 2, len(frame)) - 1
        answer = np.where(rng.random(len(frame)) < 0.3 * masses, np.round(answer * 1.2), answer)
    else:
        answer = rng.choice(scale.levels, len(frame))
    return frame.assign(answer=np.where(rng.random(len(frame)) < skipped, np.nan, answer))


def long(frame, scale, **options):
    columns = {"first": "first", "second": "second", "response": "answer", "judge": "judge"}
    return bt.Comparisons.from_long(frame, scale=scale, **columns | options)


def survey(scale, *, objects=4, **shape):
    names = list("ABCDEFGHIJKLMNO"[:objects])
    table = pd.DataFrame({"object": names, "size": np.arange(objects) ** 2})
    return long(frame_of(scale, objects=objects, **shape), scale, objects=table)


def simulated(scale, truth, *, options=None, seed=0, **shape):
    return bt.Model(survey(scale, **shape), **options or {}).simulate(truth, seed=seed)


def sliders(source):
    return bt.Comparisons.from_long(
        source,
        first="left",
        second="right",
        response="mark",
        judge="student",
        scale=bt.Metric(first=-50, second=50),
    )


def fruit(tasters=120):
    frame = bt.examples.fruit(tasters).set_axis(["judge", "first", "second", "answer"], axis=1)
    return long(frame, bt.Categories(["left", "right"]))


def random_vector(model, seed=0):
    vector, design = model.design.origin.copy(), model.design
    for name, effect in design.effects.items():
        if effect.fixed is None:
            vector[design.slices[name]] = np.random.default_rng([seed, *name.encode()]).normal(
                0, 0.5, effect.size
            )
    return vector


def reference_total(model, vector):
    return reference_of(model).by_judge(vector)[0]


def frozen_fit(model, points, chains=1):
    """A fit whose draws are these parameter vectors, so that nothing is compiled."""
    parameters = np.reshape(points, (chains, -1, model.priors.size))
    shape = parameters.shape[:2]
    checks = {"rhat": 1.0, "ess_bulk": 1e3, "ess_tail": 1e3, "divergences": 0, "depth_hits": 0}
    settings = {"seed": 0, "convergence": checks | {"draws": len(points)}}
    statistics = dict.fromkeys(["diverging", "reached_max_treedepth"], np.zeros(shape, dtype=bool))
    return bt.Fit(model, parameters, statistics, settings)


def normal_fit(model, draws=400):
    """A fit drawn from the normal approximation at the maximum of the likelihood."""
    optimum = bt.fit_ml(model).optimum
    noise = np.random.default_rng(0).normal(size=(draws, len(optimum.spread)))
    return frozen_fit(model, optimum.point + noise @ optimum.spread, chains=2)


def games():
    """Simulated winners and losers, with the strongest object first in the alphabet."""
    model = bt.Model(survey(BINARY, judges=40), judges=None)
    frame = model.simulate({"log_worth": [1.5, 0.5, -0.5, -1.5]}, seed=0).to_frame()
    sides = frame[["first", "second"]].to_numpy()
    won, lost = np.where(frame[["response"]] == 1, sides, sides[:, ::-1]).T
    return pd.DataFrame({"judge": frame["judge"], "won": won, "lost": lost})


def assert_same_posterior(ours, theirs):
    """Two summaries agree within their Monte Carlo errors."""
    error = np.hypot(*(table["sd"] / np.sqrt(table["ess_bulk"]) for table in (ours, theirs)))
    assert (abs(ours["estimate"] - theirs["estimate"]) < 4 * error).all()
    np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.12)
