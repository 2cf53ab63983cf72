"""A joint test of each whole term of each formula, from the posterior draws alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from bayes_bt.design.effects import Effect

if TYPE_CHECKING:
    from bayes_bt.model import Model

_FORMULAS = {"log_precision": "precision", "skip_effects": "skipping"}
_WORDS = {0.01: "strong", 0.05: "moderate", 0.1: "weak", np.inf: "little or none"}
_COLUMNS = {"coefficients": int, "size": float, "statistic": float, "p_value": float}
# With fewer draws than this for each coefficient, their covariance is mostly noise.
_DRAWS_FOR_AXES = 10
# The data's share of the precision is a difference of two estimates, so a small one is unreliable.
# Raising it to this can only weaken the evidence.
_LEAST_DATA_SHARE = 0.2


def term_evidence(model: Model, points: np.ndarray) -> pd.DataFrame:
    """A row for each term, from posterior draws (points, size)."""
    rows = {}
    for effect in model.design.reported_effects:
        for formula, term, values, block in _terms(model, effect, points):
            tested = _free(effect, values).reshape(len(points), -1)
            statistic = wald_statistic(tested, _prior_variance(model, block, points))
            # Whitened columns have unit variance, so their squares add; objects' are averaged.
            copies = effect.classes * (1 if effect.level_terms else effect.shape[2])
            size = np.sqrt((tested.mean(0) ** 2).sum() / copies)
            count = tested.shape[1]
            rows[formula, term] = count, size, statistic, stats.chi2.sf(statistic, count)
    index = pd.MultiIndex.from_tuples(list(rows), names=["formula", "term"])
    table = pd.DataFrame(list(rows.values()), index, list(_COLUMNS)).astype(_COLUMNS)
    words = np.array(list(_WORDS.values()))
    return table.assign(evidence=words[np.searchsorted(list(_WORDS), table["p_value"], "right")])


def wald_statistic(draws: np.ndarray, prior_variance: np.ndarray | None) -> float:
    """The likelihood's chi-squared statistic for "all are zero", from draws (draws, coefficients).

    It sums squared z-scores along the draws' principal axes. Each half of the draws is scored on
    the other half's axes, since axes fitted to the same draws would take noise for precision.
    `prior_variance` is that of a normal prior about zero at each draw, if there is one.
    """
    if len(draws) < _DRAWS_FOR_AXES * draws.shape[1]:
        return _squared_scores(draws, prior_variance)
    halves = np.array_split(np.arange(len(draws)), 2)
    found = []
    for own, other in (halves, halves[::-1]):
        axes = np.linalg.eigh(np.atleast_2d(np.cov(draws[other].T)))[1]
        variance = None if prior_variance is None else prior_variance[own]
        found.append(_squared_scores(draws[own] @ axes, variance))
    return float(np.mean(found))


def _squared_scores(draws: np.ndarray, prior_variance: np.ndarray | None) -> float:
    """The sum of h^2 / i, where each column's log-likelihood is h x - i x^2 / 2.

    A learned spread shrinks many small effects so far that zero looks central, however clear the
    data are, so the prior is taken out. Given its variance v, the log posterior has the gradient
    h - i x - x / v, whose mean is 0 and whose covariance with x is -1 (Stein's identities).
    Multiplied by v and averaged over the draws, these are two equations for h and i.
    """
    mean = draws.mean(0)
    if prior_variance is None:
        return float((mean**2 / draws.var(0)).sum())
    typical = prior_variance.mean()
    centre = np.average(draws, 0, prior_variance)
    variance = np.average((draws - centre) ** 2, 0, prior_variance)
    data_share = 1 - ((draws**2).mean(0) - mean * centre) / typical
    gradient = data_share.clip(0) / variance * centre + mean / typical
    return float((gradient**2 * variance / data_share.clip(_LEAST_DATA_SHARE)).sum())


def _terms(
    model: Model, effect: Effect, points: np.ndarray
) -> Iterator[tuple[str, str, np.ndarray, str]]:
    """Each term's formula, name, draws (points, classes, terms, levels) and prior's name."""
    if effect.terms is None:
        return
    values, blocks = model.design.values(points, effect.name), [*model.design.blocks(effect.name)]
    for term, directions in effect.terms.directions().items():
        yield _FORMULAS.get(effect.name, effect.name), term, directions @ values, blocks[-1]
    if effect.level_terms is not None:
        # The first whitened column is the constant, which gives the average judge's coefficients.
        for term, directions in effect.level_terms.directions().items():
            yield "objects", term, values[:, :, :1] @ directions.T, blocks[0]


def _free(effect: Effect, values: np.ndarray) -> np.ndarray:
    """Orthonormal contrasts along a zero-sum axis, which are one fewer than the coefficients."""
    if not effect.zero_sum:
        return values
    centred = np.moveaxis(effect.centre(values), -1 if effect.zero_sum == "levels" else 1, -1)
    # A reflection, which unlike Helmert's contrasts leaves each of many objects nearly by itself.
    return centred[..., :-1] - centred[..., -1:] / (np.sqrt(centred.shape[-1]) + 1)


def _prior_variance(model: Model, block: str, points: np.ndarray) -> np.ndarray | None:
    """At each point. None for a prior of the user's that is no common normal about zero."""
    (own,) = (each for each in model.priors.coefficients if each.name == block)
    prior = own.prior
    named = np.isin(model.priors.named.rows.nonzero()[1], own.positions).any()
    if prior.distribution != "Normal" or prior.location or named:
        return None
    if prior.scale:
        return points[:, model.priors.scales[prior.scale].positions[0]].astype(float) ** 2
    return np.full(len(points), prior.frozen().var())
