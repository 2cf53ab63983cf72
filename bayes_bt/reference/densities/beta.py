"""The beta density, with its masses at the ends and the centre."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, expit, gammaln, log_expit, zeta

from bayes_bt.reference.densities.base import ReferenceDensity, Values

_STEP = 0.05
_GRID = np.arange(-9, 9 + _STEP / 2, _STEP)


class Marks(NamedTuple):
    """The logs are kept apart from the score, which rounds to an end long before they do."""

    score: np.ndarray
    log_share: np.ndarray
    log_rest: np.ndarray
    at_end: np.ndarray
    at_centre: np.ndarray


@dataclass(frozen=True)
class Beta(ReferenceDensity):
    ends: bool
    centre: bool
    squeeze_n: int | None

    # A mark pins its eta from both sides, so the integrand is nearly normal.
    effort, most_nodes = 2_000_000, 128

    def answers(self, share: np.ndarray) -> Marks:
        at_end = self.ends & ((share == 0) | (share == 1))
        at_centre = self.centre & (share == 0.5)
        if self.squeeze_n:
            share = share + (0.5 - share) / self.squeeze_n
        y = np.where(at_end, 0.5, share)
        return Marks(2 * share - 1, np.log(y), np.log1p(-y), at_end, at_centre)

    def kind(self, share: np.ndarray) -> np.ndarray:
        return np.where(share % 0.5 > 0, 0.25, share)

    def evaluate(self, answers: Marks, values: Values) -> tuple[np.ndarray, Values]:
        eta, (a, b, phi) = values["eta"], _shapes(values)
        inside = ~(answers.at_end | answers.at_centre)
        kernel = (a - 1) * answers.log_share + (b - 1) * answers.log_rest
        value = inside * (kernel + (gammaln(phi) - gammaln(a) - gammaln(b)))
        common = digamma(phi)
        by_a = inside * (answers.log_share + (common - digamma(a)))
        by_b = inside * (answers.log_rest + (common - digamma(b)))
        derivatives = {"eta": (by_a - by_b) * (a * b / phi), "log_precision": a * by_a + b * by_b}
        if self.centre:
            odds = values["centre"] - np.logaddexp(eta / 2, -eta / 2)
            value = value + ~answers.at_end * (log_expit(-odds) + answers.at_centre * odds)
            derivatives["centre"] = ~answers.at_end * (answers.at_centre - expit(odds))
            derivatives["eta"] -= derivatives["centre"] * np.tanh(eta / 2) / 2
        if self.ends:
            cut, side = np.exp(values["log_end_cut"]), answers.score
            top, bottom = expit(eta - cut), expit(-eta - cut)
            between = np.log(-np.expm1(-2 * cut)) + log_expit(cut - eta) + log_expit(cut + eta)
            value = value + np.where(answers.at_end, log_expit(side * eta - cut), between)
            missed = 1 - np.where(side > 0, top, bottom)
            derivatives["eta"] += np.where(answers.at_end, side * missed, bottom - top)
            widening = 2 / np.expm1(2 * cut) + top + bottom
            derivatives["log_end_cut"] = cut * np.where(answers.at_end, -missed, widening)
        return value, derivatives

    def nodes(self, values: Values) -> tuple[Marks, np.ndarray]:
        """A trapezoid rule on the logit, stretched by sinh to reach the tails of a U shape."""
        a, b, _ = _shapes(values)
        grid = _GRID.reshape(-1, *[1] * a.ndim)
        width = np.minimum(np.sqrt(1 / a + 1 / b), 1.5)
        logit = np.log(a / b) + width * np.sinh(grid)
        log_share, log_rest = log_expit(logit), log_expit(-logit)
        log_weight = np.log(_STEP * width * np.cosh(grid)) + log_share + log_rest
        never = np.zeros(logit.shape, dtype=bool)
        smooth = Marks(np.tanh(logit / 2), log_share, log_rest, never, never)
        points = np.array([0.0, 1.0, 0.5])[[self.ends, self.ends, self.centre]]
        masses = self.answers(points.reshape(-1, *[1] * a.ndim) * np.ones(a.shape))
        joined = Marks(*(np.concatenate(pair) for pair in zip(smooth, masses, strict=True)))
        return joined, np.concatenate([log_weight, np.zeros(masses.score.shape)])

    def expected_curvature(self, values: Values) -> dict[tuple[str, str], np.ndarray] | None:
        """As in betareg, whose standard errors come from it."""
        if self.ends or self.centre:
            return None
        a, b, phi = _shapes(values)
        in_a, in_b, derivative = zeta(2, a), zeta(2, b), a * b / phi
        mixed = derivative * (a * in_a - b * in_b)
        return {
            ("eta", "eta"): derivative**2 * (in_a + in_b),
            ("eta", "log_precision"): mixed,
            ("log_precision", "eta"): mixed,
            ("log_precision", "log_precision"): a * a * in_a + b * b * in_b - phi**2 * zeta(2, phi),
        }


def _shapes(values: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    phi = np.exp(values["log_precision"])
    return phi * expit(values["eta"]), phi * expit(-values["eta"]), phi
