"""How often 95% intervals hold the truth: python -m benchmarks.coverage [ROW ...]

The surveys are simulated with NumPy, and the truth is the population's log-worths.
"""

from collections import Counter
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_bt as bt
from bayes_bt.fitting.sampling import sample
from benchmarks.harness import heading, pool, row, study_parser
from benchmarks.surveys import crowd, essays, population

OBJECTS, WORTHS, JUDGES, SURVEYS = list("ABCDE"), np.array([0.6, 0.3, 0, -0.2, -0.7]), 40, 300
# A simulator, its number of objects, and the weight of a tie.
SPARSE = {
    "essays": (partial(essays, 150, 1100, 17), 150, 0),
    "essays-adaptive": (partial(essays, 150, 1100, 17, adaptive=True), 150, 0),
    "crowd": (partial(crowd, 10_000, 120, 2000), 120, 0.5),
    "crowd-heavy": (partial(crowd, 60_000, 120, 12_000, tail=1.5), 120, 0.5),
}


def judged(kind, taste, rng, judges=JUDGES):
    """The default model, the independence model, and the population's log-worths."""
    data = _judged_data(kind, taste, rng, judges)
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


def grouped(kind, groups, rng):
    """Choices in scenes that all of 8 judges see, or in classrooms of 4 judges each."""
    first, second = np.triu_indices(5, 1)
    group = np.repeat(np.arange(groups), 8 if kind == "crossed" else 4)
    judge = np.tile(np.arange(8), groups) if kind == "crossed" else np.arange(len(group))
    shifts, tastes = rng.normal(0, 0.8, (groups, 5)), rng.normal(0, 0.6, (judge.max() + 1, 5))
    own = WORTHS + shifts[group] + tastes[judge]
    chosen = rng.random((len(own), 10)) < expit(own[:, first] - own[:, second])
    frame = pd.DataFrame(
        {
            "judge": judge.repeat(10),
            "group": group.repeat(10),
            "first": np.tile(np.array(OBJECTS)[first], len(own)),
            "second": np.tile(np.array(OBJECTS)[second], len(own)),
            "mark": chosen.ravel() * 1,
        }
    )
    model = bt.Model(_long(frame, 0, judge="judge"), groups=["group"])
    # A new judge in a new group departs from the typical one by 1 in all.
    return model, model.replace(groups=()), _limit(_judged_data, "choices", 1)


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


def sparse(kind, taste, rng):
    """As `judged`, for a design in which a judge sees few of the pairs."""
    simulate, objects, ties = SPARSE[kind]
    data = _long(simulate(taste=taste, seed=rng), ties, judge="judge")
    truth = _population(objects, taste, ties)[data.objects].to_numpy()
    return bt.Model(data), bt.Model(data, judges=None), truth


@cache
def _population(objects, taste, ties):
    data = _long(population(objects, taste=taste, ties=ties), ties, count="count")
    return bt.fit_ml(bt.Model(data)).worth()["log_worth"]


def _long(frame, ties, **columns):
    scale = bt.Categories([1, 0.5, 0] if ties else [1, 0])
    return bt.Comparisons.from_long(
        frame, first="first", second="second", response="mark", scale=scale, **columns
    )


def one_survey(make, kind, spread, sampler, seed):
    default, naive, truth = make(kind, spread, np.random.default_rng([seed, *kind.encode()]))
    fits = [
        sample(model, sampler=how, chains=1, seed=seed, progress=False)
        for model, how in ((default, sampler), (naive, "auto"))
    ]
    tables = [fit.worth() for fit in fits]
    covered = [((t["log_lower"] < truth) & (truth < t["log_upper"])).mean() for t in tables]
    widths = [(t["log_upper"] - t["log_lower"]).mean() for t in tables]
    method = fits[0].settings["sampler"] + ("" if default.judges else " without tastes")
    return (*covered, widths[0] / widths[1]), method


# For each row, what makes a survey, and the spreads between judges or the numbers of groups.
ROWS = {
    "sliders": (judged, (0, 1)),
    **dict.fromkeys(("choices", "ties"), (judged, (0, 1, 3))),
    **dict.fromkeys(("rating", "time", "rank"), (derived, (0.7,))),
    **dict.fromkeys(
        ("sliders-600", "choices-600", "ties-600"), (partial(judged, judges=600), (1,))
    ),
    **dict.fromkeys(("crossed", "nested"), (grouped, (10, 50))),
    **dict.fromkeys(SPARSE, (sparse, (0.5, 1))),
}


def main():
    options = study_parser(__doc__, ROWS).parse_args()
    heading("Answers", "Spread between judges", "Default", "Independence", "Width ratio", "Method")
    with pool(options.processes) as executor:
        for name in options.rows:
            make, spreads = ROWS[name]
            for spread in spreads:
                job = partial(one_survey, make, name.removesuffix("-600"), spread, options.sampler)
                found = executor.map(job, range(options.replications or SURVEYS), chunksize=5)
                figures, methods = zip(*found, strict=True)
                default, naive, ratio = np.mean(figures, axis=0)
                ran = ", ".join(f"{method} {n}" for method, n in Counter(methods).items())
                row(name, spread, f"{default:.1%}", f"{naive:.1%}", f"{ratio:.2f}", ran)


if __name__ == "__main__":
    main()
