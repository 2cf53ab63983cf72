"""What the answers so far say: a normal approximation, with its scales by empirical Bayes.

It is Laplace's, but that each answer's derivatives are averaged over the uncertainty of its eta,
which makes it the variational one. At the mode alone, choices show far too little of the tastes.
"""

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
    """The mean of a typical judge's log-worths, and all else that is learned with it.

    Attributes
    ----------
    spread, taste, channels
        The scales of the log-worths and of the tastes (zero for none), and the family's parameters.
    keys, tastes
        The judges' tastes, as in `Blocks`.
    information, eta_sd
        What each answer says of its eta, and how uncertain that eta is.
    precision, covariance, marginal
        Of the log-worths: from the answers alone; with the prior; and with the uncertainty of the
        family's parameters too.
    """

    mean: np.ndarray
    spread: float
    taste: float = 0.0
    channels: dict[str, float] = field(default_factory=dict)
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    tastes: np.ndarray = field(default_factory=lambda: np.zeros(0))
    information: np.ndarray = field(default_factory=lambda: np.zeros(0))
    eta_sd: np.ndarray = field(default_factory=lambda: np.zeros(0))
    precision: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    covariance: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    marginal: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))

    def widened(self, size: int) -> Belief:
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
        prior = covariance_of(nothing, spread := response.best_scale("worth"))
        return Belief(mean, spread, precision=nothing, covariance=prior, marginal=prior)
    blocks = blocks_of(answers, size) if with_tastes else None
    keys = blocks.keys if blocks else np.zeros(0, int)
    taste = (start.taste or response.density.unit) if blocks else 0.0
    tastes, seen = start.tastes_at(keys), keys % size
    sd = np.pad(start.eta_sd, (0, len(share) - len(start.eta_sd)))

    def eta_of(mean: np.ndarray, tastes: np.ndarray) -> np.ndarray:
        own = tastes[blocks.first] - tastes[blocks.second] if blocks else 0
        return mean[first] - mean[second] + own

    def penalty(mean: np.ndarray, tastes: np.ndarray) -> float:
        return (mean @ mean / spread**2 + (tastes @ tastes / taste**2 if blocks else 0)) / 2

    def respond(score: np.ndarray, mean: np.ndarray, tastes: np.ndarray) -> tuple[np.ndarray, ...]:
        """Newton's step in the log-worths and the tastes, from the answers' derivatives in eta."""
        gradient = _net(first, second, score, size) - mean / spread**2
        if not blocks:
            return covariance @ gradient, tastes
        by_taste = _net(blocks.first, blocks.second, score, len(keys)) - tastes / taste**2
        shrunk = eliminated.shrink(by_taste)
        step = covariance @ (gradient - np.bincount(seen, by_taste - shrunk, size))
        return step, taste**2 * shrunk - step[seen] + eliminated.shrink(step[seen])

    for steps_left in reversed(range(_MOST_STEPS)):
        eta = eta_of(mean, tastes)
        log_density, score = response.gradient(share, eta, sd)
        information = response.mean_information(eta, sd**2) * weight
        if blocks:
            eliminated = Elimination(blocks, information, taste)
            precision = eliminated.precision
            covariance = covariance_of(precision, spread)
            variance, n_tastes = eliminated.uncertainty(covariance)
        else:
            precision = laplacian(first, second, information, size)
            covariance = covariance_of(precision, spread)
            variance = of_pairs(covariance, first, second)

        step, taste_step = respond(score * weight, mean, tastes)
        height = weight @ log_density - penalty(mean, tastes)
        for length in 0.5 ** np.arange(12):
            trial = mean + length * step, tastes + length * taste_step
            if weight @ response.log_density(share, eta_of(*trial), sd) - penalty(*trial) >= height:
                mean, tastes = trial
                break
        # The next step is far shorter, so a tenth of an SD counts as settled.
        moved = length * abs(step / np.sqrt(covariance.diagonal())).max() / 10
        earlier, sd = sd, np.sqrt(variance.clip(1e-12))
        moved = max(moved, abs(earlier / sd - 1).max() / 10)
        learned = response.learn(share, weight, eta_of(mean, tastes), sd)
        new_spread = response.best_scale(
            "worth", mean @ mean, size - covariance.trace() / spread**2
        )
        new_taste = response.best_scale("taste", tastes @ tastes, n_tastes) if blocks else 0.0
        rescaled = max(abs(new_spread / spread - 1), abs(new_taste / taste - 1) if blocks else 0)
        if max(moved, learned, rescaled) < _SETTLED or not steps_left:
            break
        spread, taste = new_spread, new_taste

    marginal = covariance
    if response.channels:
        # The log-worths move with the family's parameters, and so share their uncertainty.
        cross, own = response.channel_information(eta, weight)
        moves = [respond(each, 0 * mean, 0 * tastes) for each in cross]
        left = own - cross @ np.transpose([eta_of(*move) for move in moves])
        along = np.array([move[0] for move in moves])
        marginal = covariance + along.T @ np.linalg.solve(left, along)
    return Belief(
        mean,
        spread,
        taste,
        response.channels,
        keys,
        tastes,
        information,
        sd,
        precision,
        covariance,
        marginal,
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
