"""The present precision, and about how many more answers a target needs."""

from dataclasses import dataclass
from math import ceil, inf

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from bayes_bt.data.records import plural, standard_pairs
from bayes_bt.planning.adaptive.belief import Belief
from bayes_bt.planning.adaptive.ledger import UNNAMED, Rows
from bayes_bt.planning.adaptive.normal import covariance_of, laplacian, of_pairs

Z = float(ndtri(0.975))
_ROUNDS, _ENDLESS, _MOST_GROWTH = 25, 1e6, 1e4


@dataclass(frozen=True)
class Status:
    """How far a study has come. Print it for the same in words.

    Attributes
    ----------
    answers, skipped, pending, judges
        Counts so far.
    half_width
        The mean half-width of the 95% intervals of the differences between two log-worths.
    reliability
        The expected squared correlation of the estimated and the true log-worths.
    spread, taste_scale
        The SD of a typical judge's log-worths, and of the tastes (zero if there are none).
    leaders, certainty
        For the goal "best" or a top k: the likeliest such objects, and the chance that they are.
    target, more_answers
        The half-width wanted, and about how many more pairs must be put for it, counting pending
        ones and skips. If judges are named they are the present ones, and it may be infinite.
    floor, more_judges
        The least half-width that the present judges can give; and about how many new judges would
        reach the target instead, if each gave as many answers as those have.
    """

    answers: int
    skipped: int
    pending: int
    judges: int
    half_width: float
    reliability: float
    spread: float
    taste_scale: float
    leaders: tuple[str, ...] = ()
    certainty: float | None = None
    target: float | None = None
    more_answers: float | None = None
    floor: float | None = None
    more_judges: float | None = None

    def __str__(self) -> str:
        whose = f" from {plural(self.judges, 'judge')}" if self.judges else ""
        lines = [
            f"{plural(self.answers, 'answer')}{whose}; {self.skipped:,} skipped and "
            f"{self.pending:,} pending.",
            f"A difference of two log-worths is known to within {self.half_width:.3g} (mean 95% "
            f"half-width), and the reliability is {self.reliability:.2f}.",
        ]
        if self.leaders and self.answers:
            lines.append(f"In the lead: {', '.join(self.leaders)} (chance {self.certainty:.0%}).")
        if self.more_answers is None:
            return "\n".join(lines)
        target = f"A half-width of {self.target:.3g}"
        if self.more_answers == 0:
            return "\n".join([*lines, f"{target} is reached."])
        if self.more_answers < inf:
            lines.append(f"{target} needs about {plural(self.more_answers, 'more answer')}.")
        else:
            lines.append(f"{target} is out of reach: these judges can give about {self.floor:.3g}.")
        if self.more_judges is not None and self.more_judges < inf:
            lines.append(
                f"About {plural(self.more_judges, 'new judge')} like these would reach it."
            )
        if not self.answers:
            lines.append("With no answers yet, these figures rest on the priors alone.")
        return "\n".join(lines)


def half_width(covariance: np.ndarray) -> float:
    """The mean half-width of the 95% intervals of all the differences."""
    return Z * float(np.sqrt(of_pairs(covariance, *standard_pairs(len(covariance)))).mean())


def more_judges(belief: Belief, judges: int, target: float) -> float:
    """How many more judges like the present ones bring the half-width to the target."""

    def excess(log_growth: float) -> float:
        precision = belief.precision * np.exp(log_growth)
        return np.log(half_width(covariance_of(precision, belief.spread)) / target)

    if excess(0) <= 0:
        return 0
    if excess(np.log(_MOST_GROWTH)) > 0:
        return inf
    return ceil(judges * np.expm1(brentq(excess, 0, np.log(_MOST_GROWTH), xtol=1e-3)))


class Future:
    """The precision after more answers, as fractional counts by pair that the judges share evenly.

    With tastes, the present judges are stood in for by as many alike, who give the same precision.

    Parameters
    ----------
    information, chance, room
        For each pair: what an answer says, the chance of one, and how often it may still be put.
    weight
        Each object's weight in the goal.
    """

    def __init__(
        self,
        belief: Belief,
        answers: Rows,
        *,
        information: np.ndarray,
        chance: np.ndarray,
        room: np.ndarray,
        weight: np.ndarray,
    ) -> None:
        self._belief, self._information, self._chance = belief, information, chance
        self._room, self._weight, size = room.clip(0, _ENDLESS), weight, len(weight)
        self._pairs, variance = standard_pairs(size), belief.taste**2
        self._judges = len(np.setdiff1d(answers.judge, UNNAMED)) if variance else 0
        self._fixed = belief.precision
        if self._judges:
            lone = answers._replace(weight=belief.information).take(answers.judge == UNNAMED)
            blurred = lone.weight / (1 + 2 * variance * lone.weight)
            self._fixed = laplacian(lone.first, lone.second, blurred, size)
            each = (belief.precision - self._fixed) / self._judges
            self._inverse_shrinkage = np.linalg.inv(np.eye(size) - variance * each)

    def needed(self, target: float) -> tuple[float, float]:
        """The number of pairs to put for a half-width, and the least half-width within reach."""
        now, room = half_width(self._belief.covariance), self._room
        floor = min(half_width(self._after(room)[0]), now)
        if not floor < target < now:
            return (0 if now <= target else inf), floor

        def progress(width: float) -> float:
            """Nearly in proportion to the number of answers."""
            return 1 / max(width**2 - floor**2, 1e-12) - 1 / (now**2 - floor**2)

        counts = np.minimum(room, len(self._weight) / len(room))
        for _ in range(_ROUNDS):
            covariance, gains = self._after(counts)
            growth = progress(target) / max(progress(half_width(covariance)), 1e-12)
            # The multiplicative algorithm of optimal design moves counts to the pairs that gain.
            total, counts = counts.sum() * min(growth, 100), counts * np.sqrt(gains.clip(1e-300))
            for _ in range(5):
                counts = np.minimum(counts * (total / counts.sum()), room)
        return ceil(counts.sum()), floor

    def _after(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The covariance after these counts, and what one more of each pair would gain."""
        size, variance, judges = len(self._weight), self._belief.taste**2, self._judges
        information = self._information
        if not judges:
            each = self._chance * information / (1 + 2 * variance * information)
            precision = self._fixed + laplacian(*self._pairs, counts * each, size)
            shared = covariance = covariance_of(precision, self._belief.spread)
        else:
            # A whole answer from one judge is blurred by taste more than a fraction from each.
            lumpiness, blur = (1 - counts * self._chance / judges).clip(0), np.zeros(len(counts))
            for _ in range(2):
                each = self._chance * information / (1 + information * lumpiness * blur)
                added = laplacian(*self._pairs, counts * each * variance / judges, size)
                shrinkage = np.linalg.inv(self._inverse_shrinkage + added)
                blur = variance * of_pairs(shrinkage, *self._pairs)
            precision = self._fixed + judges * (np.eye(size) - shrinkage) / variance
            covariance = covariance_of(precision, self._belief.spread)
            shared = covariance @ shrinkage
        wanted = np.sqrt(self._weight)[:, None] * (shared - self._weight @ shared)
        return covariance, each * of_pairs(wanted.T @ wanted, *self._pairs)
