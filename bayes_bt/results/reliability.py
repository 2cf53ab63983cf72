"""How well the estimated log-worths follow the true ones."""

from __future__ import annotations

import textwrap
from html import escape
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.special import expit

from bayes_bt.data.records import Records
from bayes_bt.results.draws import TAILS

if TYPE_CHECKING:
    from bayes_bt.fit import Fit

# The part of a win that Rasch programs take from a perfect score, to keep its estimate finite.
_EXTREME_SCORE = 0.3
_MEANINGS = {
    "reliability": (
        "Report this one. It is the expected squared correlation of the estimated log-worths with "
        "the true ones: the share of the differences between these objects that the study recovers."
    ),
    "separation reliability": (
        "The examiners' usual figure (SSR), for comparison with other studies: 1 - mean squared "
        "standard error / variance of unshrunken estimates. Adaptive pairing inflates it, since "
        "early lucky winners go on to meet each other, which spreads the estimates too far."
    ),
}


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    estimate: float
    lower: float
    upper: float


class ReliabilityTable(pd.DataFrame):
    """A data frame that prints its `meaning` column in full, below the numbers."""

    @property
    def _constructor(self) -> type[pd.DataFrame]:
        """pandas' hook, so that the table is still one after `round` or a selection."""
        return ReliabilityTable

    def __repr__(self) -> str:
        notes = (textwrap.fill(note, 88, subsequent_indent="  ") for note in self._notes())
        return "\n".join([self._numbers().to_string(), *notes])

    def _repr_html_(self) -> str:
        notes = (f"<p>{escape(note)}</p>" for note in self._notes())
        return "".join([self._numbers().to_html(), *notes])

    def _numbers(self) -> pd.DataFrame:
        return self.drop(columns="meaning", errors="ignore").round(3)

    def _notes(self) -> list[str]:
        return [f"{name}: {meaning}" for name, meaning in self.get("meaning", {}).items()]


def reliability(fit: Fit) -> pd.DataFrame:
    """`Fit.reliability` documents it."""
    rows = [reliability_of(fit.log_worth_values()), separation_reliability(fit.model.data)]
    table = pd.DataFrame(rows, pd.Index([*_MEANINGS], name="measure"))
    return ReliabilityTable(table.assign(meaning=[*_MEANINGS.values()]))


def reliability_of(log_worth: np.ndarray) -> Interval:
    """From draws (draws, objects): var(means) / (var(means) + mean posterior variance).

    Each draw could be the truth, so the interval is that of the draws' squared correlations with
    the means. It is widened to hold the estimate, since two objects always correlate perfectly.
    """
    centred = log_worth - log_worth.mean(1, keepdims=True)
    means, squares = centred.mean(0), np.einsum("do,do->d", centred, centred)
    if (spread := float(means @ means)) == 0:
        return Interval(0.0, 0.0, 0.0)
    estimate = spread / float(squares.mean())
    lower, upper = np.quantile((centred @ means) ** 2 / (spread * squares), TAILS).clip(0, 1)
    return Interval(estimate, min(float(lower), estimate), max(float(upper), estimate))


def separation_reliability(data: Records) -> Interval:
    """1 - mean(se^2) / var(estimates) of a plain Bradley-Terry fit, with Feldt's interval."""
    data = data.take(np.flatnonzero(data.answered))
    met, (first, second) = np.unique([data.first, data.second], return_inverse=True)
    weight, size = data.weight, len(met)

    def by_object(values: np.ndarray, sign: int = 1) -> np.ndarray:
        return np.bincount(first, values, size) + sign * np.bincount(second, values, size)

    answers = by_object(weight)
    fewest = np.maximum(np.minimum(answers[first], answers[second]), 1)
    share = 0.5 + (data.share - 0.5) * (1 - 2 * _EXTREME_SCORE / fewest)
    unit = 2 / np.sqrt(answers)  # about a standard error, so that the climb is well scaled

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        eta = (unit * scaled)[first] - (unit * scaled)[second]
        gradient = unit * by_object(weight * (expit(eta) - share), -1)
        return weight @ (np.logaddexp(0, eta) - share * eta), gradient

    best = optimize.minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", tol=1e-12)
    estimates = unit * best.x
    chance = expit(estimates[first] - estimates[second])
    information = weight * chance * (1 - chance)
    # Ties and graded answers vary less than wins and losses do, by the mean of share (1 - share).
    dispersion = max(1 - weight @ (data.share * (1 - data.share)) / information.sum(), 0)
    error = dispersion * np.mean(1 / by_object(information)) / max(estimates.var(ddof=1), 1e-12)
    ratios = stats.f.isf(TAILS, size - 1, max(weight.sum() - size + 1, 1))
    return Interval(*np.clip(1 - error * np.array([1, *ratios]), 0, 1).tolist())
