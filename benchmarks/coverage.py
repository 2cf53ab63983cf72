"""How often 95% intervals for log-worths hold the truth, in surveys simulated with NumPy."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_bt as bt
from bayes_bt.workflow.sampling import sample
from benchmarks.harness import heading, pool, row

OBJECTS, WORTHS, JUDGES, SURVEYS = list("ABCDE"), np.array([0.6, 0.3, 0, -0.2, -0.7]), 40, 300


def judged(kind, taste, rng):
    """The default model, the independence model and the truth."""
    first, second = np.triu_indices(5, 1)
    own = WORTHS + rng.normal(0, taste, (JUDGES, 5))
    mean = expit(own[:, first] - own[:, second])
    if kind == "sliders":
        answers, scale = rng.beta(8 * mean, 8 * (1 - mean)), bt.Metric(first=1, second=0)
    else:
        answers, scale = rng.binomial(1, mean), bt.Categories([1, 0])
    names = [f"{OBJECTS[a]}:{OBJECTS[b]}" for a, b in zip(first, second, strict=True)]
    data = bt.Comparisons.from_wide(pd.DataFrame(answers, columns=names), scale=scale)
    return bt.Model(data), bt.Model(data, judges=None), WORTHS


def derived(kind, spread, rng):
    """The default model, the same without its discount, and the value that both estimate."""
    data = _derived_data(kind, spread, rng, JUDGES)
    naive = bt.Model(replace(data, discount=None), judges=None)
    return bt.Model(data), naive, _limit(kind, spread)


@cache
def _limit(kind, spread):
    data = _derived_data(kind, spread, np.random.default_rng(0), 20_000)
    return bt.fit_ml(bt.Model(data)).worth()["log_worth"].to_numpy()


def _derived_data(kind, spread, rng, judges):
    liking = pd.DataFrame(WORTHS + rng.normal(0, spread, (judges, 5)), columns=OBJECTS)
    values = {"rating": expit(liking), "time": np.exp(-liking), "rank": (-liking).rank(axis=1)}
    scale = bt.Metric(first=1, second=0) if kind == "rating" else None
    return bt.Comparisons.from_values(values[kind], kind=kind, values=OBJECTS, scale=scale)


def one_survey(make, kind, spread, seed):
    *models, truth = make(kind, spread, np.random.default_rng([seed, *kind.encode()]))
    tables = [sample(model, chains=1, seed=seed, progress=False).worth() for model in models]
    covered = [((t["log_lower"] < truth) & (truth < t["log_upper"])).mean() for t in tables]
    widths = [(t["log_upper"] - t["log_lower"]).mean() for t in tables]
    return *covered, widths[0] / widths[1]


def main():
    cases = [(judged, "sliders", 0.5), (judged, "choices", 1.0)]
    cases += [(judged, "sliders", 0.0), (judged, "choices", 0.0)]
    cases += [(derived, kind, 0.7) for kind in ("rating", "time", "rank")]
    heading("Answers", "Spread between judges", "Default", "Independence", "Width ratio")
    with pool() as executor:
        for case in cases:
            surveys = range(SURVEYS if case[2] else SURVEYS // 3)
            found = executor.map(partial(one_survey, *case), surveys, chunksize=10)
            default, naive, ratio = np.mean(list(found), axis=0)
            row(case[1], case[2], f"{default:.1%}", f"{naive:.1%}", f"{ratio:.2f}")


if __name__ == "__main__":
    main()
