"""How far the results move when the prior or the likelihood is raised to a power."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayes_bt.errors import SpecError
from bayes_bt.results.coefficients import coefficient_table
from bayes_bt.results.quantities import At, chunked, ranks_of

if TYPE_CHECKING:
    from bayes_bt.fit import Fit

# Kallioinen, Paananen, Buerkner and Vehtari (2024), as in ArviZ.
THRESHOLD = 0.05
_NEAR_ONE = (0.99, 1.01)
_MOST_OBJECTS = 30
# The quantile whose effective sample size sets how many weights are smoothed.
_TAIL = 0.05
CONFLICT, WEAK_DATA = "prior-data conflict", "strong prior, weak likelihood"


def prior_sensitivity(
    fit: Fit,
    *,
    priors: list[str] | None = None,
    powers: tuple[float, float] = (0.8, 1.25),
    at: At = None,
) -> pd.DataFrame:
    """Power-scale the priors and the likelihood, by reweighting the draws.

    There is a row for each coefficient, and for each object's worth, rank and chance of being
    best (the best 30, if there are more). `weaker` and `stronger` are the posterior mean under the
    two `powers` of the priors. `prior` and `likelihood` are ArviZ's sensitivities; above 0.05 they
    give a `diagnosis`. `priors` names those to scale. For larger changes use `sweep`.

    Examples
    --------
    >>> print(bt.prior_sensitivity(fit).loc["worth", "prior"].max() < 0.05)
    True
    """
    from arviz_stats.base import array_stats

    model, points = fit.model, fit.points
    densities = fit.log_priors()
    if not set(priors or ()) <= set(densities):
        raise SpecError(f"priors={priors!r} is not valid; choose from {list(densities)}.")
    total = chunked(
        lambda p: model.likelihood.total(p[:, : model.design.size]), model.likelihood.width
    )
    components = {
        "prior": np.sum([densities[name] for name in priors or densities], axis=0),
        "likelihood": fit.statistics["marginal_log_likelihood"][0]
        if fit.is_approximate
        else total(points),
    }

    def weights(component: str, power: float) -> np.ndarray:
        log_weights, _ = array_stats.power_scale_lw(components[component], power, prob=_TAIL)
        return softmax(log_weights)

    draws = _quantities(fit, at)
    table = pd.DataFrame({"estimate": draws.mean(), "sd": draws.std()})
    for name, power in zip(("weaker", "stronger"), powers, strict=True):
        table[name] = weights("prior", power) @ draws
    # The distance behind the sensitivities is not defined for ranks and indicators.
    smooth = draws.loc[:, ["coefficient", "worth"]]
    values = np.ascontiguousarray(smooth.to_numpy(float).T)
    for component in components:
        lower, upper = (np.broadcast_to(weights(component, p), values.shape) for p in _NEAR_ONE)
        sense = array_stats.power_scale_sense(values, lower, upper, *_NEAR_ONE, chain_axis=None)
        table[component] = pd.Series(sense, smooth.columns)
    table["diagnosis"] = np.select(
        [~(table["prior"] >= THRESHOLD), table["likelihood"] >= THRESHOLD],
        ["", CONFLICT],
        WEAK_DATA,
    )
    return table


def prior_shifts(fit: Fit) -> pd.DataFrame:
    """How far each log-worth and coefficient would move, were a prior twice as wide.

    There is a column for each prior. Shifts are in posterior standard deviations, and to first
    order: a mean's derivative in the prior's power is its covariance with the log prior.
    """
    labels, values = coefficient_table(fit.model, fit.scales)
    worths = pd.Index([f"log_worth[{name}]" for name in fit.objects])
    others = ~labels.isin(worths)
    draws = np.hstack([fit.log_worth_values(), values(fit.points)[:, others]])
    standard = (draws - draws.mean(0)) / np.maximum(draws.std(0), 1e-12)
    densities = pd.DataFrame(fit.log_priors())
    covariance = standard.T @ (densities - densities.mean()).to_numpy() / len(draws)
    # A normal density to the power of a quarter is twice as wide.
    return pd.DataFrame((1 / 4 - 1) * covariance, worths.append(labels[others]), densities.columns)


def _quantities(fit: Fit, at: At) -> pd.DataFrame:
    log_worth = fit.log_worth_values(at)
    best = np.sort(np.argsort(-log_worth.mean(0))[:_MOST_OBJECTS])
    ranks = chunked(lambda values: ranks_of(values)[:, best], log_worth.shape[1])(log_worth)
    labels, values = coefficient_table(fit.model, fit.scales)
    level = labels.str.extract(r"^log_worth\[(.*)\]", expand=False)
    kept = np.flatnonzero(~level.isin(fit.objects.delete(best)))
    by_object = {"worth": softmax(log_worth, 1)[:, best], "rank": ranks, "p_best": ranks == 1}
    coefficients = chunked(lambda points: values(points)[:, kept], len(labels))(fit.points)
    tables = {"coefficient": pd.DataFrame(coefficients, columns=labels[kept])}
    tables["coefficient"] = tables["coefficient"].assign(**fit.term_scalars)
    tables |= {name: pd.DataFrame(v, columns=fit.objects[best]) for name, v in by_object.items()}
    return pd.concat(tables, axis=1, names=["quantity", "name"]).astype(float)
