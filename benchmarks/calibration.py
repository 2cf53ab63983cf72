"""Simulation-based calibration: python -m benchmarks.calibration [ROW ...]

Parameters are drawn from the priors, answers from the model, and draws from the chosen sampler. If
all three agree, the true value's rank among the draws is uniform. Only the rows named
"many-", which have 300 judges, take --sampler marginal.
"""

from collections import Counter
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import stats

import bayes_bt as bt
from bayes_bt.families.beta import BetaDensity
from bayes_bt.fitting.sampling import sample
from bayes_bt.results.coefficients import coefficient_table
from bayes_bt.results.quantities import log_worths
from bayes_bt.results.simulation import simulate
from benchmarks.harness import heading, pool, row, study_parser
from benchmarks.surveys import survey

REPLICATIONS, KEPT, BINS = 200, 49, 10
METRIC = bt.Metric(first=1, second=0)
BINARY, TIES, FIVE = (bt.Categories(np.linspace(1, 0, size)) for size in (2, 3, 5))
MODELS = {
    "beta": (METRIC, {"family": bt.Beta("~ sex"), "worth": "~ cab"}),
    "categorical": (FIVE, {"worth": "~ sex"}),
    "cumulative": (FIVE, {"family": bt.Cumulative()}),
    "mnar-binary": (BINARY, {"missing": bt.MNAR()}),
    "mnar-beta": (METRIC, {"missing": bt.MNAR()}),
    "dependence": (TIES, {"dependence": bt.Dependence()}),
    "taste-beta": (METRIC, {"judges": bt.JudgeEffects()}),
    "taste-binary": (BINARY, {"judges": bt.JudgeEffects()}),
    "scale-use": (TIES, {"judges": bt.JudgeEffects(scale_use=True)}),
    "skip-tendencies": (
        BINARY,
        {"judges": bt.JudgeEffects(), "missing": bt.MNAR(slopes={"o000": 1})},
    ),
    "classes": (BINARY, {"classes": bt.LatentClasses(2)}),
    "groups": (BINARY, {"judges": bt.JudgeEffects(), "groups": ["room", "scene"]}),
    "broken": (METRIC, {}),
}
JUDGES, MANY_JUDGES = 20, 300
MANY = {
    "many-beta": (METRIC, {"judges": bt.JudgeEffects()}),
    "many-binary": (BINARY, {"judges": bt.JudgeEffects()}),
    "many-ties": (TIES, {"judges": bt.JudgeEffects()}),
    "many-mnar": (
        BINARY,
        {"judges": bt.JudgeEffects(skipping=False), "missing": bt.MNAR(slopes={"o000": 1})},
    ),
}
MODELS |= MANY


class BrokenDensity(BetaDensity):
    """The exponents of y and 1 - y are a tenth too large."""

    def natural_parameters(self, values):
        constant, first, second, *masses = super().natural_parameters(values)
        return [constant, 1.1 * first, 1.1 * second, *masses]


class Broken(bt.Beta):
    def bind(self, data):
        return BrokenDensity(self, data)


@cache
def models_of(name):
    """The model that makes the answers, and the one that is fitted to them."""
    scale, options = MODELS[name]
    frame = survey(MANY_JUDGES if name in MANY else JUDGES, 4, binary=True)
    frame = frame.assign(room=frame["judge"] // 4, scene=frame.index % 5)
    frame.loc[0, "mark"] = 1 if scale is BINARY else 0.5
    data = bt.Comparisons.from_long(
        frame, first="first", second="second", response="mark", judge="judge", scale=scale
    )
    model = bt.Model(data, **{"judges": None} | options)
    return model, model.replace(family=Broken()) if name == "broken" else model


def statistics(model, points):
    """The log-likelihood, the log-worths and, unless their labels are arbitrary, the parameters."""
    design = model.design
    shared = [
        design.values(points, name).reshape(len(points), -1)
        for name, effect in design.effects.items()
        if effect.owners is None and effect.classes == 1 and effect.fixed is None
    ]
    total = model.likelihood.total(points[:, : design.size])
    return np.column_stack([total, log_worths(model)(points), *shared, points[:, design.size :]])


def ranks_of(truth, fit):
    """The rank of each true statistic among the draws."""
    return (statistics(fit.model, fit.thinned(KEPT)) < statistics(fit.model, truth)).sum(0)


def ranks_by_name(truth, fit):
    """The same for the coefficients alone, which every sampler gives."""
    model = fit.model
    labels, values = coefficient_table(model, fit.scales)
    true, posterior = dict(zip(labels, values(truth)[0], strict=True)), fit.idata["posterior"]
    kept, drawn = np.linspace(0, len(fit.points) - 1, KEPT).astype(int), {}
    for effect in model.design.reported_effects:
        name = "log_worth" if effect.name == "worth" else effect.name
        draws = posterior[name].values.reshape(len(fit.points), -1).T
        drawn |= dict(zip(effect.coefficient_names(), draws, strict=True))
    drawn |= {name: posterior[name].values.ravel() for name in fit.scales}
    return np.array([(drawn[label][kept] < true[label]).sum() for label in labels])


def truth_and_data(source, rng):
    """Drawn again while a mark is clipped near an end, since it is then no draw from the model.

    The ranks stay uniform under any choice that reads the data alone.
    """
    while True:
        truth = source.priors.draw(1, rng)
        share = simulate(source, truth[0], rng).share
        from_end = np.minimum(share, 1 - share)
        if not ((from_end > 0) & (from_end < 2e-12)).any():
            return truth, replace(source.data, share=share)


def replicate(name, sampler, seed):
    (source, fitted), rng = models_of(name), np.random.default_rng([seed, *name.encode()])
    truth, data = truth_and_data(source, rng)
    fit = sample(fitted.on(data), sampler=sampler, chains=1, seed=seed, progress=False)
    ranks = ranks_by_name(truth, fit) if name in MANY else ranks_of(truth, fit)
    return ranks, fit.convergence.divergences > 0, fit.settings["sampler"]


def main():
    options = study_parser(__doc__, MODELS).parse_args()
    columns = "p, log-likelihood", "Smallest p, adjusted", "Diverged", "Method"
    heading("Model", "Fits", "Statistics", *columns)
    with pool(options.processes) as executor:
        for name in options.rows:
            seeds = range(options.replications or REPLICATIONS)
            found = executor.map(partial(replicate, name, options.sampler), seeds, chunksize=10)
            ranks, diverged, methods = zip(*found, strict=True)
            counts = np.eye(BINS)[np.array(ranks) * BINS // (KEPT + 1)].sum(0)
            p = stats.chisquare(counts, axis=1).pvalue
            adjusted, first = min(p.min() * len(p), 1), "" if name in MANY else f"{p[0]:.2g}"
            ran = ", ".join(f"{method} {n}" for method, n in Counter(methods).items())
            row(name, len(seeds), len(p), first, f"{adjusted:.2g}", sum(diverged), ran)
            if (adjusted < 0.001) != (name == "broken"):
                raise SystemExit(f"{name}: the ranks are not as they should be.\n{counts}")


if __name__ == "__main__":
    main()
