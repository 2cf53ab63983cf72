"""What studies of given sizes would find, for some draws of the truth. Bare arrays only.

Each answer is a noisy reading of its judge's own eta (`forecast_answers.py`), so a study is a
linear mixed model. With L the information of a judge's answers about the objects that they saw,
and t the variance of tastes, the judge adds (1 + t L)^-1 L to the information about the log-worths.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from bayes_bt.data.records import standard_pairs
from bayes_bt.planning.forecast_answers import Precision
from bayes_bt.results.draws import TAILS

_Z = special.ndtri(TAILS[1])
_STUDIES = 100  # simulated estimates for each draw and design
_SHRUNK = 0.95
_GOLDEN = (np.sqrt(5) - 1) / 2


class Size(NamedTuple):
    """A design: how many judges, pairs for each, and levels of each column of groups."""

    judges: int
    pairs: int
    groups: tuple[int, ...] = ()


@dataclass(frozen=True)
class Setting:
    """What all draws share. The coefficients are (terms x levels), and then any residuals.

    Attributes
    ----------
    traits
        (objects, levels): each object's loadings, centred.
    terms, answering
        The covariate terms and the share of pairs answered, for evenly weighted kinds of judge.
    object_answering
        How often a pair with each object is answered, relative to any pair.
    """

    traits: np.ndarray
    has_residuals: bool
    terms: np.ndarray
    answering: np.ndarray
    object_answering: np.ndarray

    def loadings(self, terms: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """(judges, slots, coefficients), from terms (judges, terms) and objects (judges, slots)."""
        crossed = terms[:, None, :, None] * self.traits[objects][:, :, None]
        crossed = crossed.reshape(*objects.shape, -1)
        if not self.has_residuals:
            return crossed
        return np.concatenate([crossed, (np.eye(n := len(self.traits)) - 1 / n)[objects]], -1)

    def log_worths(self, terms: np.ndarray) -> np.ndarray:
        """(objects, coefficients): the centred log-worths at one row of terms."""
        return self.loadings(terms[None], np.arange(len(self.traits))[None])[0]

    def judges_needed(self, pairs: int) -> int:
        """So many simulated judges stand for any larger number."""
        return self.terms.shape[1] * max(24, 40 * len(self.traits) // pairs)


@dataclass(frozen=True)
class Truths:
    """Draws of the truth, each on its first axis.

    Attributes
    ----------
    position
        (draws, kinds of judge): the advantage of being first.
    taste, groups
        Variances, (draws,) and (draws, columns).
    factor, looseness
        As `forecast_answers.pooling` gives them.
    """

    coefficients: np.ndarray
    prior_precision: np.ndarray
    position: np.ndarray
    taste: np.ndarray
    groups: np.ndarray
    precision: Precision
    factor: np.ndarray
    looseness: np.ndarray


class Panel:
    """Simulated judges, each with random pairs in a random order, and no needless repeat."""

    def __init__(self, setting: Setting, judges: int, pairs: int, rng: np.random.Generator) -> None:
        every = np.array(standard_pairs(objects := len(setting.traits)))
        rounds, rest = divmod(pairs, every.shape[1])
        chosen = np.array([rng.choice(every.shape[1], rest, replace=False) for _ in range(judges)])
        self.times = np.ones(rest)
        if rounds:
            chosen = np.hstack([chosen, np.tile(np.arange(every.shape[1]), (judges, 1))])
            self.times = np.r_[self.times, np.full(every.shape[1], rounds)]
        sides = rng.permuted(every[:, chosen], axis=0)
        # Any first few of these judges are spread evenly over the kinds.
        self.kind = ((rng.random() + _GOLDEN * np.arange(judges)) % 1 * len(setting.terms)).astype(
            int
        )
        chance = setting.answering[self.kind, None] * setting.object_answering[sides].prod(0)
        self.answers = self.times * np.minimum(chance, 1)

        # A judge's algebra runs over the objects that the judge saw, which come first.
        unseen, judge = np.ones((judges, objects), dtype=bool), np.arange(judges)[:, None]
        unseen[judge, sides] = False
        order = np.argsort(unseen, axis=1, kind="stable")
        self._slots = np.argsort(order, axis=1)[judge, sides]
        self.loadings = setting.loadings(setting.terms[self.kind], order[:, : 2 * pairs])

    def eta(self, coefficients: np.ndarray, position: np.ndarray) -> np.ndarray:
        """A typical judge's eta, (draws, judges * pairs)."""
        own = np.moveaxis(self.loadings @ coefficients.T, -1, 0)
        first, second = (np.take_along_axis(own, side[None], 2) for side in self._slots)
        return (first - second + position[:, self.kind, None]).reshape(len(own), -1)

    def information(self, truths: Truths, counts: list[int]) -> list[np.ndarray]:
        """(draws, coefficients, coefficients), from each of these numbers of judges."""
        judges, slots, size = self.loadings.shape
        weight = truths.precision(self.eta(truths.coefficients, truths.position))
        weight *= self.answers.ravel()
        cells = (
            (np.arange(judges)[:, None] * slots + self._slots[0]) * slots + self._slots[1]
        ).ravel()
        links = np.array([np.bincount(cells, own, judges * slots**2) for own in weight])
        links = links.reshape(-1, judges, slots, slots)
        links = links + links.mT
        own = links.sum(-1)[..., None] * np.eye(slots) - links
        if truths.taste.any():
            own = np.linalg.solve(np.eye(slots) + truths.taste[:, None, None, None] * own, own)
        right = np.moveaxis(own @ self.loadings, 0, 2).reshape(judges * slots, -1)
        left = sparse.csr_array(self.loadings.reshape(-1, size))
        totals = []
        for count in counts:
            used = min(count, judges)
            total = left[: used * slots].T @ right[: used * slots] * (count / used)
            totals.append(np.moveaxis(total.reshape(size, -1, size), 1, 0))
        return totals


def forecast(
    setting: Setting, truths: Truths, sizes: list[Size], contrast: np.ndarray | None, seed: int
) -> np.ndarray:
    """(draws, sizes, figures): the half-width, the reliability and the chance of finding the best.

    Given a `contrast` of the coefficients, the one figure is the power for it.
    """
    rng, figures = np.random.default_rng(seed), {}
    noise = rng.normal(size=(len(truths.taste), len(setting.traits), _STUDIES))
    for pairs in dict.fromkeys(size.pairs for size in sizes):
        own = [size for size in sizes if size.pairs == pairs]
        # The panel is the same whatever other designs the grid holds.
        panel = Panel(
            setting, setting.judges_needed(pairs), pairs, np.random.default_rng([seed, pairs])
        )
        totals = panel.information(truths, [size.judges for size in own])
        for size, information in zip(own, totals, strict=True):
            answers = max(size.judges * panel.answers.sum(1).mean(), 1)
            posterior = _Posterior(setting, truths, information, size.groups, answers)
            if ((kept := posterior.size_kept()) < 1).any():
                # A prior that is too tight draws the fit to where answers say more. Half the way
                # is enough, since that information then resists the pull.
                nearer = replace(truths, coefficients=truths.coefficients * np.sqrt(kept)[:, None])
                (total,) = panel.information(nearer, [size.judges])
                posterior = _Posterior(setting, truths, total, size.groups, answers)
            figures[size] = (
                posterior.ranking(noise) if contrast is None else posterior.power(contrast)[:, None]
            )
    return np.stack([figures[size] for size in sizes], 1)


class _Posterior:
    """A normal posterior, and how its mean varies between studies."""

    def __init__(
        self,
        setting: Setting,
        truths: Truths,
        information: np.ndarray,
        groups: tuple[int, ...],
        answers: float,
    ) -> None:
        self._setting, self._truths = setting, truths
        unit = np.eye(information.shape[-1])
        if groups:
            levels = np.array(groups)
            met = -levels * np.expm1(-2 * answers / len(setting.traits) / levels)
            floor = (truths.groups / met).sum(1)[:, None, None]
            information = np.linalg.solve(unit + floor * information, information)
        self._covariance = np.linalg.inv(information + truths.prior_precision[:, None] * unit)
        shrinkage = self._covariance @ information
        self._mean = (shrinkage @ truths.coefficients[..., None])[..., 0]
        self._scatter = shrinkage @ self._covariance
        # The family's parameters have priors too, so the worths' size is never wholly loose.
        self._looseness = truths.looseness / (answers + truths.looseness)

    def size_kept(self) -> np.ndarray:
        """The size of the posterior's log-worths over that of the true ones, if plainly below 1."""
        rows = self._setting.log_worths(self._setting.terms.mean(0))
        found, true = (((b @ rows.T) ** 2).sum(1) for b in (self._mean, self._truths.coefficients))
        found += ((self._covariance + self._scatter) * (rows.T @ rows)).sum((1, 2))
        return np.where(found < _SHRUNK**2 * true, np.sqrt(found / np.maximum(true, found)), 1)

    def ranking(self, noise: np.ndarray) -> np.ndarray:
        """(draws, 3), as in `forecast`, from standard normals (draws, objects, studies)."""
        rows = self._setting.log_worths(self._setting.terms.mean(0))
        mean = (self._mean @ rows.T)[..., None]
        loose = self._looseness[:, None, None] * mean * mean.mT
        covariance, scatter = (rows @ m @ rows.T + loose for m in (self._covariance, self._scatter))
        variance, (first, second) = covariance.diagonal(0, 1, 2), standard_pairs(len(rows))
        of_pairs = variance[:, first] + variance[:, second] - 2 * covariance[:, first, second]
        half_width = _Z * self._truths.factor * np.sqrt(of_pairs.clip(0)).mean(1)

        jitter = 1e-6 * variance.mean(1)[:, None, None] * np.eye(len(rows))
        estimates = mean + np.linalg.cholesky(scatter + jitter) @ noise
        spread = (estimates**2).sum(1)
        reliability = (spread / (spread + variance.sum(1, keepdims=True))).mean(1)
        true = self._truths.coefficients @ rows.T
        found = np.take_along_axis(true, estimates.argmax(1), 1) >= true.max(1, keepdims=True)
        return np.column_stack([half_width, reliability, found.mean(1)])

    def power(self, contrast: np.ndarray) -> np.ndarray:
        """The chance that the contrast's interval excludes zero."""
        # The looseness stretches the estimate and its interval alike, and so decides no sign.
        mean, limit = self._mean @ contrast, _Z * np.sqrt(self._covariance @ contrast @ contrast)
        scatter = np.sqrt(np.maximum(self._scatter @ contrast @ contrast, 1e-300))
        return np.asarray(sum(special.ndtr((sign * mean - limit) / scatter) for sign in (1, -1)))
