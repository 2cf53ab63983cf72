"""Posterior predictive checks, and how much the data add to the priors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_bt.data.records import Records
from bayes_bt.data.scales import Categories
from bayes_bt.design.effects import one_hot
from bayes_bt.design.terms import combine
from bayes_bt.errors import SpecError
from bayes_bt.results.answered import turned
from bayes_bt.results.coefficients import coefficient_table
from bayes_bt.results.draws import summarise_draws
from bayes_bt.results.prediction import replicate

if TYPE_CHECKING:
    from bayes_bt.fit import Fit

_BINS = 10


def replications(fit: Fit, seed: int | None, *, new_judges: bool = False) -> np.ndarray:
    """(replications, comparisons) of shares: 400, or fewer for large data.

    With `new_judges` the judges' own effects are drawn afresh for each.
    """
    number = int(np.clip(20_000_000 // fit.model.data.count.sum(), 40, 400))
    model, points, rng = fit.model, fit.thinned(number), fit.generator(seed, "check")
    if new_judges and model.design.judge_effects:
        scales, shared = model.priors.scales, len(model.design.shared_positions)
        fresh = [
            points[:, scales[f"{effect.name}_scale"].positions]
            * rng.standard_normal((len(points), effect.size))
            for effect in model.design.judge_effects
        ]
        points = np.hstack([points[:, :shared], *fresh, points[:, -len(scales) :]])
    return replicate(model, points, rng)


def answer_shares(fit: Fit, replicated: np.ndarray, by: str | None) -> pd.DataFrame:
    """The share of comparisons with each kind of answer, as observed and as replicated.

    Data without sides are read from the favourite's side. Each draw names its own favourites, for
    the data and for its replication alike; the fit's would flatter the data that chose them.
    """
    data = fit.model.data.singly()
    if by and not len(data.judges):
        raise SpecError("by='judge' needs judges; name the judge column in the data.")
    group = data.judge if by else np.zeros(len(data), dtype=int)
    labels, _ = _kinds(data, data.share)
    size = (group.max() + 1) * len(labels)

    def tally(share: np.ndarray) -> np.ndarray:
        return np.bincount(group * len(labels) + _kinds(data, share)[1], minlength=size)

    if data.ordered:
        observed, expected = tally(data.share)[None], np.array([*map(tally, replicated)])
    else:
        draws = np.linspace(0, len(fit.points) - 1, len(replicated)).astype(int)
        tallies, by_name = [], turned(data)
        for log_worth, share in zip(fit.log_worth_values()[draws], replicated, strict=True):
            lead = log_worth[data.first] - log_worth[data.second]
            turn = np.where(lead == 0, by_name, lead < 0)
            tallies.append([tally(np.where(turn, 1 - s, s)) for s in (data.share, share)])
        observed, expected = np.swapaxes(tallies, 0, 1)
    totals = np.repeat(np.bincount(group), len(labels))
    index = pd.MultiIndex.from_product([data.judges, labels]) if by else labels
    table = summarise_draws(expected / totals, index).drop(columns="sd")
    table = table.rename(columns={"estimate": "expected"})
    table.insert(0, "observed", observed.mean(0) / totals)
    table["p_value"] = two_sided(observed, expected)
    occurs = np.vstack([observed, expected]).reshape(-1, len(labels)).any(0)
    return table[np.resize(occurs, size)]


def pair_residuals(fit: Fit, replicated: np.ndarray) -> tuple[pd.DataFrame, float]:
    """Each pair's mean share against its replications, worst first, and a p-value for them all.

    The worths put the objects on one line, so a pair that departs from it is intransitive.
    """
    data = fit.model.data.singly()
    pair, examples = combine([data.pair], len(data))
    shares = np.vstack([data.share, replicated])
    shares = np.where(data.first > data.second, 1 - shares, shares)
    summing = one_hot(pair, len(examples))
    with np.errstate(invalid="ignore"):
        means = np.nan_to_num(shares) @ summing / (~np.isnan(shares) @ summing)
    means = np.where(
        np.isnan(means), np.nansum(means, 0) / np.maximum((means >= 0).sum(0), 1), means
    )
    # The data and their replications are standardised together, so that they stay exchangeable.
    z = (means - means.mean(0)) / np.maximum(means.std(0), 1e-12)
    sides = np.sort([data.first[examples], data.second[examples]], axis=0)
    index = pd.MultiIndex.from_arrays([data.objects[s] for s in sides], names=["first", "second"])
    table = pd.DataFrame({"observed": means[0], "expected": means[1:].mean(0), "z": z[0]}, index)
    misfit = (z**2).sum(1)
    return table.sort_values("z", key=abs, ascending=False), float((misfit >= misfit[0]).mean())


def prior_shares(fit: Fit) -> pd.DataFrame:
    """Each coefficient's posterior variance as a share of its prior variance."""
    model, draws = fit.model, fit.thinned(1000)
    scales = {name: draws[:, b.positions].mean() for name, b in model.priors.scales.items()}
    prior = model.priors.draw(len(draws), np.random.default_rng(0), scales, judges=False)
    labels, values = coefficient_table(model, ())
    table = pd.DataFrame(
        {"prior_sd": values(prior).std(0), "posterior_sd": values(draws).std(0)}, labels
    )
    return table.assign(
        prior_share=((table["posterior_sd"] / table["prior_sd"]) ** 2).clip(upper=1)
    )


def _kinds(data: Records, share: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """Labels from the first object's end to the second's, then "skipped"; and each one's kind."""
    if isinstance(data.scale, Categories):
        labels, kind = [str(level) for level in data.scale.levels], data.scale.positions(share)
        if not data.ordered:
            labels = _from_the_favourite(len(labels))
    else:
        edges = data.scale.answers(np.linspace(1, 0, _BINS + 1))
        spans = [f"{edges[at]:.3g} to {edges[at + 1]:.3g}" for at in range(_BINS)]
        half = _BINS // 2
        one, other = ("first", "second") if data.ordered else ("favourite's", "underdog's")
        labels = [f"{one} end", *spans[:half], "centre", *spans[half:], f"{other} end"]
        score = np.nan_to_num(1 - 2 * share)
        steps = np.where(abs(score) == 1, half + 1, np.ceil(abs(score) * half - 1e-9).clip(1))
        kind = (half + 1 + np.sign(score) * steps).astype(int)
    return pd.Index([*labels, "skipped"], name="answer"), np.where(
        np.isnan(share), len(labels), kind
    )


def _from_the_favourite(size: int) -> list[str]:
    margins = [f" by {steps}" if size > 3 else "" for steps in range(size // 2, 0, -1)]
    wins = [f"favourite wins{margin}" for margin in margins]
    losses = [f"favourite loses{margin}" for margin in reversed(margins)]
    return [*wins, "tie", *losses] if size % 2 else [*wins, *losses]


def two_sided(observed: np.ndarray, replicated: np.ndarray) -> np.ndarray:
    """Each column's p-value among its replications, of which any that are NaN do not count."""
    tails = np.minimum((replicated >= observed).sum(0), (replicated <= observed).sum(0))
    return np.minimum(2 * (tails + 1) / ((~np.isnan(replicated)).sum(0) + 1), 1)
