"""Each side's way from a data frame to draws, with the same model and the same priors.

A contender does its imports and returns the function that is timed. That function gives the draws
of all that the judges share, by name, as arrays (chain, draw, ...). `log_worth` has the objects in
sorted order.
"""

import numpy as np
import pandas as pd


def ours():
    import arviz_stats  # noqa: F401
    import nutpie  # noqa: F401

    import bayes_bt as bt
    import bayes_bt.engine.target

    def run(case, frame):
        model = our_model(bt, case, frame)
        posterior = model.fit(seed=1, progress=False, **case.settings).idata["posterior"]
        return lambda: _arrays(posterior.to_dataset().drop_vars("worth").sortby("object"))

    _ = bt.Model, bt.Comparisons
    return run


def our_model(bt, case, frame):
    data = bt.Comparisons.from_long(
        frame,
        first="first",
        second="second",
        response="mark",
        judge="judge",
        scale=bt.Categories([1, 0]) if case.mnar else bt.Metric(first=1, second=0),
        case_sensitive=True,
    )
    return bt.Model(
        data,
        None if case.mnar else bt.Beta(precision=case.formula),
        worth=case.formula,
        judges=bt.JudgeEffects() if case.taste else None,
        missing=bt.MNAR() if case.mnar else None,
    )


def pymc():
    """By row and non-centred, on nutpie with its own default tuning."""
    import nutpie  # noqa: F401
    import pymc as pm

    def run(case, frame):
        first, second, size = _sides(frame)
        z, y = _whitened(frame, case.covariates), frame["mark"].to_numpy()
        with pm.Model():
            spread = pm.Gamma("worth_scale", 2, 0.5) if size >= 12 else 2
            worth = pm.Deterministic("log_worth", spread * pm.ZeroSumNormal("raw", shape=size))
            eta = worth[first] - worth[second]
            if case.covariates:
                effects = pm.ZeroSumNormal("effects", shape=(z.shape[1], size)).T
                eta += ((effects[first] - effects[second]) * z).sum(1)
            if case.taste:
                judge = pd.factorize(frame["judge"])[0] * size
                slot, seen = pd.factorize(np.concatenate([judge + first, judge + second]))
                taste = pm.HalfNormal("taste_scale", 2) * pm.Normal("raw_taste", shape=len(seen))
                eta += taste[slot[: len(y)]] - taste[slot[len(y) :]]
            if case.mnar:
                _selection_model(pm, eta, y, first, second, size)
            else:
                _beta_model(pm, eta, y, z)
            tree = pm.sample(**_sampler(case), nuts_sampler="nutpie", quiet=True)
        posterior = tree["posterior"].to_dataset()
        return lambda: _arrays(posterior.drop_vars(["raw", "raw_taste"], errors="ignore"))

    return run


def bambi():
    import bambi as bmb
    import nutpie  # noqa: F401
    from scipy.linalg import helmert

    def run(case, frame):
        first, second, size = _sides(frame)
        z, basis = _whitened(frame, case.covariates), helmert(size).T
        x = basis[first] - basis[second]
        table = pd.DataFrame({"y": frame["mark"]})
        blocks = {"w": x, "e": (z[:, :, None] * x[:, None]).reshape(len(x), -1), "z": z}
        names = {n: [f"{n}{at}" for at in range(block.shape[1])] for n, block in blocks.items()}
        for name, block in blocks.items():
            table[names[name]] = block
        unit = bmb.Prior("Normal", mu=0, sigma=1)
        priors = dict.fromkeys(names["w"], bmb.Prior("Normal", mu=0, sigma=2))
        priors |= dict.fromkeys(names["e"], unit)
        priors["kappa"] = dict.fromkeys(names["z"], unit)
        priors["kappa"]["Intercept"] = bmb.Prior("Normal", mu=2, sigma=2.5)
        formula = bmb.Formula(
            f"y ~ 0 + {' + '.join(names['w'] + names['e'])}", f"kappa ~ {' + '.join(names['z'])}"
        )
        model = bmb.Model(formula, table, family="beta", priors=priors)
        tree = model.fit(**_sampler(case), inference_method="nutpie", progressbar=False)
        draws = _arrays(tree["posterior"].to_dataset())
        return lambda: draws | {"log_worth": np.stack([draws[n] for n in names["w"]], -1) @ basis.T}

    return run


def _beta_model(pm, eta, y, z):
    sigmoid = pm.math.sigmoid
    log_precision = pm.Normal("log_precision", 2, 2.5)
    if z.shape[1]:
        log_precision += z @ pm.Normal("precision_effects", shape=z.shape[1])
    at_end, at_centre = abs(y - 0.5) == 0.5, y == 0.5
    inside = np.flatnonzero(~at_end & ~at_centre)
    if at_end.any():
        cut = pm.math.exp(pm.Normal("log_end_cut", 1, 1))
        ends = sigmoid((2 * y[at_end] - 1) * eta[at_end] - cut)
        between = sigmoid(eta[~at_end] + cut) - sigmoid(eta[~at_end] - cut)
        pm.Potential("ends", pm.math.log(ends).sum() + pm.math.log(between).sum())
    if at_centre.any():
        odds = pm.Normal("centre", -1, 2.5) - pm.math.log(2 * pm.math.cosh(eta[~at_end] / 2))
        pm.Bernoulli("at_centre", logit_p=odds, observed=at_centre[~at_end])
    if len(inside) < len(y):
        eta, y = eta[inside], y[inside]
    pm.Beta("y", mu=sigmoid(eta), nu=pm.math.exp(log_precision), observed=y)


def _selection_model(pm, eta, y, first, second, size):
    sigmoid, skipped = pm.math.sigmoid, np.isnan(y)
    alpha, beta = pm.Normal("skip", -1, 1.5, shape=size), pm.ZeroSumNormal("slope", 0.7, shape=size)
    base, slope = alpha[first] + alpha[second], beta[first] - beta[second]
    pm.Bernoulli("y", logit_p=eta[~skipped], observed=y[~skipped])
    odds = base[~skipped] + (2 * y[~skipped] - 1) * slope[~skipped]
    pm.Bernoulli("answered", logit_p=odds, observed=np.zeros((~skipped).sum()))
    win, base, slope = sigmoid(eta[skipped]), base[skipped], slope[skipped]
    chance = win * sigmoid(base + slope) + (1 - win) * sigmoid(base - slope)
    pm.Potential("skipped", pm.math.log(chance).sum())


def _sampler(case):
    return case.settings | {"cores": 2, "random_seed": 1}


def _sides(frame):
    codes, names = pd.factorize(pd.concat([frame["first"], frame["second"]]), sort=True)
    return codes[: len(frame)], codes[len(frame) :], len(names)


def _whitened(frame, covariates):
    if not covariates:
        return np.empty((len(frame), 0))
    columns = pd.get_dummies(frame[list(covariates)], drop_first=True).to_numpy(float)
    return np.linalg.qr(columns - columns.mean(0))[0] * np.sqrt(len(frame))


def _arrays(posterior):
    return {name: variable.values for name, variable in posterior.data_vars.items()}
