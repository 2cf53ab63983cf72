"""How often 95% intervals hold the truth: python -m benchmarks.coverage [KIND ...]

The surveys are simulated with NumPy, and the truth is the population's log-worths.
"""

import sys
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_bt as bt
from bayes_bt.fitting.sampling import sample
from benchmarks.harness import heading, pool, row

OBJECTS, WORTHS, JUDGES, SURVEYS = list("ABCDE"), np.array([0.6, 0.3, 0, -0.2, -0.7]), 40, 300


def judged(kind, taste, rng):
    """The default model, the independence model, and the population's log-worths."""
    data = _judged_data(kind, taste, rng, JUDGES)
    return bt.Model(data), bt.Model(data, judges=None), _limit(_judged_data, kind, taste)


def _judged_data(kind, taste, rng, judges):
    first, second = np.triu_indices(5, 1)
    own = WORTHS + rng.normal(0, taste, (judges, 5))
    eta = own[:, first] - own[:, second]
    if kind == "sliders":
        # Clipped, since a mark that rounds to an end would count as a mass there.
        answers = rng.beta(8 * expit(eta), 8 * expit(-eta)).clip(1e-13, 1 - 1e-13)
        scale = bt.Metric(first=1, second=0)
    else:
        logits = [eta / 2, -eta / 2, np.full_like(eta, 0 if kind == "ties" else -np.inf)]
        answers = np.array([1, -1, 0])[np.argmax(logits + rng.gumbel(size=(3, *eta.shape)), 0)]
        scale = bt.Categories([1, 0, -1] if kind == "ties" else [1, -1])
    names = [f"{OBJECTS[a]}:{OBJECTS[b]}" for a, b in zip(first, second, strict=True)]
    return bt.Comparisons.from_wide(pd.DataFrame(answers, columns=names), scale=scale)


def derived(kind, spread, rng):
    """The default model, the same without its discount, and the value that both estimate."""
    data = _derived_data(kind, spread, rng, JUDGES)
    naive = bt.Model(replace(data, discount=None), judges=None)
    return bt.Model(data), naive, _limit(_derived_data, kind, spread)


@cache
def _limit(simulate, kind, spread):
    """What the independence model estimates from very many judges."""
    data = simulate(kind, spread, np.random.default_rng(0), 100_000)
    return bt.fit_ml(bt.Model(data, judges=None)).worth()["log_worth"].to_numpy()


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
    cases = [(judged, "sliders", taste) for taste in (0, 1)]
    cases += [(judged, kind, taste) for kind in ("choices", "ties") for taste in (0, 1, 3)]
    cases += [(derived, kind, 0.7) for kind in ("rating", "time", "rank")]
    cases = [case for case in cases if case[1] in (sys.argv[1:] or case)]
    heading("Answers", "Spread between judges", "Default", "Independence", "Width ratio")
    with pool() as executor:
        for case in cases:
            found = executor.map(partial(one_survey, *case), range(SURVEYS), chunksize=10)
            default, naive, ratio = np.mean(list(found), axis=0)
            row(case[1], case[2], f"{default:.1%}", f"{naive:.1%}", f"{ratio:.2f}")


if __name__ == "__main__":
    main()
