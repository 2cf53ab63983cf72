"""What the answers so far say: a Laplace approximation, with its scales by empirical Bayes."""

from dataclasses import dataclass, field, replace

import numpy as np

from bayes_bt.planning.adaptive.ledger import UNNAMED, Rows
from bayes_bt.planning.adaptive.normal import (
    Blocks,
    Elimination,
    covariance_of,
    laplacian,
    of_pairs,
)
from bayes_bt.planning.adaptive.response import Response

_MOST_STEPS, _SETTLED = 40, 0.01
_PRIOR_SHOWINGS = 4  # how many showings at the common rate of skips each object starts with


@dataclass(frozen=True)
class Belief:
    """The mode of a typical judge's log-worths, and all else that is learned with it.

    Attributes
    ----------
    spread, taste, channels
        The scales of the log-worths and of the tastes (zero for none), and the family's parameters.
    keys, tastes
        The judges' tastes, as in `Blocks`.
    information
        What each answer says of its eta.
    precision, covariance
        Of the log-worths: from the answers alone, and with the prior.
    """

    mean: np.ndarray
    spread: float
    taste: float = 0.0
    channels: dict[str, float] = field(default_factory=dict)
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    tastes: np.ndarray = field(default_factory=lambda: np.zeros(0))
    information: np.ndarray = field(default_factory=lambda: np.zeros(0))
    precision: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    covariance: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))

    def widened(self, size: int) -> "Belief":
        """A starting point for more objects."""
        judge, seen = np.divmod(self.keys, len(self.mean))
        mean = np.pad(self.mean, (0, size - len(self.mean)))
        return replace(self, mean=mean, keys=judge * size + seen)

    def tastes_at(self, keys: np.ndarray) -> np.ndarray:
        """The tastes at these keys; zero where a judge has not seen an object."""
        at = np.searchsorted(self.keys, keys)
        return np.where(np.append(self.keys, 0)[at] == keys, np.append(self.tastes, 0)[at], 0)

    def of_judge(self, judge: int) -> np.ndarray:
        """One judge's own log-worths."""
        return self.mean + self.tastes_at(judge * len(self.mean) + np.arange(len(self.mean)))


def blocks_of(rows: Rows, size: int) -> Blocks:
    """The blocks of these rows. An answer with no name on it is taken to have its own judge."""
    owner = np.where(rows.judge == UNNAMED, -2 - np.arange(len(rows.judge)), rows.judge)
    return Blocks(rows.first, rows.second, owner, size)


def update(start: Belief, answers: Rows, response: Response, *, with_tastes: bool) -> Belief:
    """Climb from an earlier belief, by turns in the effects and in their scales and channels."""
    size, mean, spread = len(start.mean), start.mean, start.spread
    first, second, share, weight = answers.first, answers.second, answers.share, answers.weight
    if not len(share):
        nothing = np.zeros((size, size))
        return replace(start, precision=nothing, covariance=covariance_of(nothing, spread))
    blocks = blocks_of(answers, size) if with_tastes else None
    keys = blocks.keys if blocks else np.zeros(0, int)
    taste = (start.taste or response.density.unit) if blocks else 0.0
    tastes, seen = start.tastes_at(keys), keys % size

    def eta_of(mean: np.ndarray, tastes: np.ndarray) -> np.ndarray:
        own = tastes[blocks.first] - tastes[blocks.second] if blocks else 0
        return mean[first] - mean[second] + own

    def penalty(mean: np.ndarray, tastes: np.ndarray) -> float:
        return (mean @ mean / spread**2 + (tastes @ tastes / taste**2 if blocks else 0)) / 2

    for _ in range(_MOST_STEPS):
        eta = eta_of(mean, tastes)
        log_density, score = response.gradient(share, eta)
        score, information = score * weight, response.information(eta) * weight
        gradient = _net(first, second, score, size) - mean / spread**2
        if blocks:
            eliminated = Elimination(blocks, information, taste)
            precision, covariance = (
                eliminated.precision,
                covariance_of(eliminated.precision, spread),
            )
            by_taste = _net(blocks.first, blocks.second, score, len(keys)) - tastes / taste**2
            shrunk = eliminated.shrink(by_taste)
            step = covariance @ (gradient - np.bincount(seen, by_taste - shrunk, size))
            taste_step = taste**2 * shrunk - step[seen] + eliminated.shrink(step[seen])
            variance, n_tastes = eliminated.uncertainty(covariance)
        else:
            precision = laplacian(first, second, information, size)
            covariance = covariance_of(precision, spread)
            step, taste_step = covariance @ gradient, np.zeros(0)
            variance = of_pairs(covariance, first, second)

        height = weight @ log_density - penalty(mean, tastes)
        for length in 0.5 ** np.arange(12):
            trial = mean + length * step, tastes + length * taste_step
            if weight @ response.log_density(share, eta_of(*trial)) - penalty(*trial) >= height:
                mean, tastes = trial
                break
        # The next step is far shorter, so a tenth of an SD counts as settled.
        changes = [length * abs(step / np.sqrt(covariance.diagonal())).max() / 10]
        changes.append(response.learn(share, weight, eta_of(mean, tastes), variance))
        n_worths, earlier = size - covariance.trace() / spread**2, (spread, taste)
        spread = response.best_scale("worth_scale", mean @ mean, n_worths)
        changes.append(abs(spread / earlier[0] - 1))
        if blocks:
            taste = response.best_scale("taste_scale", tastes @ tastes, n_tastes)
            changes.append(abs(taste / earlier[1] - 1))
        if max(changes) < _SETTLED:
            break
    # The scales are those of the last precision, so that the two agree exactly.
    return Belief(
        mean, *earlier, response.channels, keys, tastes, information, precision, covariance
    )


def willingness(rows: Rows, size: int) -> np.ndarray:
    """By object, a factor such that a pair's chance of an answer is the product of its two."""
    answered = ~np.isnan(rows.share)
    if answered.all():
        return np.ones(size)
    sides, partners = np.r_[rows.first, rows.second], np.r_[rows.second, rows.first]
    count, common = np.tile(rows.count, 2), (rows.count @ answered + 1) / (rows.count.sum() + 1)
    given = np.bincount(sides, count * np.tile(answered, 2), size) + _PRIOR_SHOWINGS * common
    factor = np.full(size, np.sqrt(common))
    for _ in range(15):
        offered = np.bincount(sides, count * factor[partners], size)
        wanted = given / (offered + _PRIOR_SHOWINGS * np.sqrt(common))
        factor = np.sqrt(factor * wanted).clip(max=1)  # half a step, since both sides move
    return factor


def _net(first: np.ndarray, second: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(first, values, size) - np.bincount(second, values, size)
