"""The simulations of Dittrich, Francis, Hatzinger and Katzenbeisser, Tables 2 to 4.

A survey is a multinomial sample of patterns, so all replications are maximised together, by Fisher
scoring on the library's pattern probabilities. One of each batch is held against `fit_ml`.
"""

from itertools import product

import numpy as np
import pandas as pd

import bayes_bt as bt
from bayes_bt.data.records import standard_pairs
from bayes_bt.results.quantities import chunked
from benchmarks.harness import heading, pool, row

REPLICATIONS, PUBLISHED_REPLICATIONS, SIZES = 2000, 10_000, (100, 500, 1000, 2000)
TRUTH = {
    "A": {"lambda": [-0.3, 0.3], "alpha": [-0.5], "beta": [0.2]},
    "B": {"lambda": [-0.5, 0.3, 0.2], "alpha": [-0.5], "beta": [0.2]},
    "C": {"lambda": [-0.5, 0.3, 0.2], "alpha": [-0.5, -0.7], "beta": [0.2, -0.2]},
}
# Mean squared errors times 10,000: a row for each N, and a column for each parameter.
PUBLISHED = {
    ("A", "MNAR"): [[129, 91, 1272, 1687], [25, 18, 58, 136], [12, 9, 28, 65], [6, 4, 14, 32]],
    ("A", "MCAR"): [[120, 87, 294], [29, 20, 109], [18, 11, 87], [12, 7, 74]],
    ("B", "MNAR"): [
        [105, 66, 59, 309, 407],
        [21, 13, 12, 37, 53],
        [10, 7, 6, 18, 27],
        [5, 3, 3, 9, 13],
    ],
    ("B", "MCAR"): [[104, 66, 58, 247], [33, 17, 12, 130], [24, 10, 6, 113], [20, 7, 3, 107]],
    ("C", "MNAR"): [
        [131, 82, 71, 542, 4199, 316, 4038],
        [25, 16, 14, 455, 127, 61, 71],
        [13, 9, 7, 448, 82, 33, 33],
        [7, 5, 3, 441, 62, 20, 17],
    ],
    ("C", "MCAR"): [
        [101, 90, 72, 265, 229],
        [19, 29, 18, 141, 104],
        [10, 22, 12, 126, 88],
        [6, 18, 8, 117, 80],
    ],
}


def model_of(name, fit, counts=None):
    """A model with one judge for each pattern that can occur, or with this many of each."""
    size, affected = len(TRUTH[name]["lambda"]) + 1, list("ab"[: len(TRUTH[name]["alpha"])])
    choices = [[1, -1, np.nan][: 2 + (a < len(affected))] for a in standard_pairs(size)[0]]
    frame = pd.DataFrame(np.repeat(list(product(*choices)), 1 if counts is None else counts, 0))
    data = bt.Comparisons.from_wide(frame, objects=[*"abcd"[:size]], scale=bt.Categories([1, -1]))
    missing = {
        "MCAR": bt.MCAR(affected=affected),
        "MNAR": bt.MNAR(form="prefmod", affected=affected),
        "selection": bt.MNAR(affected=affected),
    }
    return bt.Model(data, missing=missing[fit], judges=None)


def log_chances(name, model, published):
    """(points, patterns), for parameters in the published scale."""
    last = len(TRUTH[name]["lambda"])
    vector = np.insert(published, last, 0, axis=1)
    vector[:, :last] *= 2
    return chunked(model.likelihood.by_judge, 8 * model.likelihood.width)(vector)


def maximise(name, model, counts, start):
    """Each replication's estimate, or NaN where the climb does not end."""
    estimates, moving = np.tile(start, (len(counts), 1)), np.arange(len(counts))
    for _ in range(40):
        here = estimates[moving]
        logs = log_chances(name, model, here)
        shifted = [log_chances(name, model, here + 1e-6 * step) for step in np.eye(len(start))]
        slopes = (np.stack(shifted, 1) - logs[:, None]) / 1e-6
        information = slopes * np.exp(logs)[:, None] @ slopes.swapaxes(1, 2) * counts[0].sum()
        step = (np.linalg.pinv(information) @ slopes @ counts[moving, :, None])[..., 0]
        longest = abs(step).max(1)
        estimates[moving] += step / np.maximum(1, 2 * longest)[:, None]
        if not len(moving := moving[longest > 2e-4]):
            break
    estimates[moving] = np.nan
    return np.where(abs(estimates).max(1, keepdims=True) < 5, estimates, np.nan)


def study(name, fit, size):
    truth = np.concatenate(list(TRUTH[name].values()))
    source = model_of(name, "selection" if fit == "selection" else "MNAR")
    chances = np.exp(log_chances(name, source, truth[None])[0])
    counts = np.random.default_rng([size, ord(name)]).multinomial(size, chances, REPLICATIONS)
    model = model_of(name, fit)
    truth = truth[: model.design.size - 1]
    estimates = maximise(name, model, counts, truth)
    found = ~np.isnan(estimates[:, 0])
    if size == 500:
        direct = bt.fit_ml(model_of(name, fit, counts[found][0])).coefficients(convention="prefmod")
        direct = np.delete(direct["estimate"], len(TRUTH[name]["lambda"]))
        np.testing.assert_allclose(estimates[found][0], direct, atol=1e-3)
    squares = 1e4 * (estimates[found] - truth) ** 2
    return squares.mean(0), squares.std(0), (~found).sum()


def main():
    cases = [(*key, size) for key in PUBLISHED for size in SIZES]
    cases += [(name, "selection", 2000) for name in "AB"]
    heading("Model", "Fit", "N", "Ours", "Published", "Largest gap", "No estimate")
    worst = 0
    with pool() as executor:
        results = executor.map(study, *zip(*cases, strict=True))
        for (name, fit, size), (mse, spread, lost) in zip(cases, results, strict=True):
            published, gap = "", ""
            if (name, fit) in PUBLISHED:
                values = PUBLISHED[name, fit][SIZES.index(size)]
                error = spread * np.sqrt(1 / REPLICATIONS + 1 / PUBLISHED_REPLICATIONS)
                z = ((abs(mse - values) - 0.5).clip(0) / error).max()
                published, gap = " ".join(map(str, values)), f"{z:.1f}"
                worst = max(worst, z * (name != "C" and size >= 500))
            row(name, fit, size, " ".join(f"{x:.0f}" for x in mse), published, gap, lost)
    if worst > 3.5:
        raise SystemExit("Tables 2 and 3 are not reproduced within Monte Carlo error.")


if __name__ == "__main__":
    main()
