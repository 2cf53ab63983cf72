"""The pairs that most lower the variance of what is wanted, one after another.

Let C be the covariance of the log-worths that the judge answers by, G the covariance of the wanted
quantities with them, and Q = G'G. An answer to the pair x with information w lowers the wanted
variance by w x'Qx / (1 + w x'Cx), and changes C and Q by rank one and two.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dger

from bayes_bt.data.records import standard_pairs
from bayes_bt.planning.adaptive.belief import Belief, blocks_of
from bayes_bt.planning.adaptive.ledger import UNNAMED, Rows
from bayes_bt.planning.adaptive.normal import Elimination, covariance_of, laplacian, of_pairs
from bayes_bt.planning.adaptive.response import Response

_SHORTLIST, _PICKS_A_SHORTLIST = 20_000, 50
_DRAWS = 1000
# A link that is nearly always skipped would otherwise be asked for ever.
_HOPELESS = 0.2


def rankings(belief: Belief, rng: np.random.Generator) -> np.ndarray:
    """(draws, objects): plausible orders of the objects, the best first."""
    noise = rng.standard_normal((_DRAWS, len(belief.mean)))
    return np.argsort(-belief.mean - noise @ np.linalg.cholesky(belief.covariance).T)


def importance(belief: Belief, top: int | None, rng: np.random.Generator) -> np.ndarray:
    """Each object's weight in the goal: equal, or its chance of being last in or first out."""
    size = len(belief.mean)
    if top is None:
        return np.full(size, 1 / size)
    weight = np.bincount(rankings(belief, rng)[:, top - 1 : top + 1].ravel(), minlength=size) + 0.01
    return weight / weight.sum()


@dataclass
class Prospects:
    """C and Q; and for each pair in standard order, its information and chance of an answer."""

    own: np.ndarray
    reach: np.ndarray
    information: np.ndarray
    chance: np.ndarray

    def gains(self, pairs: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The expected fall in the wanted variance, for pairs by number and by their objects."""
        return self._rate(pairs, first, second) * of_pairs(self.reach, first, second)

    def take(self, pair: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
        """Allow for the answer that one pair is expected to bring."""
        rate = self._rate(pair, first, second)
        c, q = self.own[first] - self.own[second], self.reach[first] - self.reach[second]
        q -= rate * (q[first] - q[second]) / 2 * c
        # The matrices are symmetric, and their transposes are what BLAS can change in place.
        self.own = dger(-rate, c, c, a=self.own.T, overwrite_a=True).T
        for left, right in ((c, q), (q, c)):
            self.reach = dger(-rate, left, right, a=self.reach.T, overwrite_a=True).T

    def _rate(self, pairs: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        variance = of_pairs(self.own, first, second)
        return self.chance[pairs] / (1 / self.information[pairs] + variance)


def stranger_information(
    belief: Belief, response: Response, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """The information in these pairs, about their own eta, from a judge of unknown taste."""
    variance = of_pairs(belief.covariance, first, second) + 2 * belief.taste**2
    return response.mean_information(belief.mean[first] - belief.mean[second], variance)


def prospects(
    belief: Belief,
    response: Response,
    answers: Rows,
    pending: Rows,
    *,
    judge: int,
    willing: np.ndarray,
    weight: np.ndarray,
) -> Prospects:
    """What each pair promises from this judge, once the pending ones are answered."""
    size, taste = len(belief.mean), belief.taste
    first, second = standard_pairs(size)
    rows, covariance = answers._replace(weight=belief.information), belief.covariance
    if len(pending.first):
        promised = stranger_information(belief, response, pending.first, pending.second)
        promised *= willing[pending.first] * willing[pending.second]
        rows = rows.joined(pending._replace(weight=promised))
        if taste:
            precision = Elimination(blocks_of(rows, size), rows.weight, taste).precision
        else:
            precision = laplacian(rows.first, rows.second, rows.weight, size)
        covariance = covariance_of(precision, belief.spread)
    if taste and judge != UNNAMED:
        mean = belief.of_judge(judge)
        now = _of_judge(
            belief.covariance, answers._replace(weight=belief.information), judge, taste
        )
        information = response.mean_information(
            mean[first] - mean[second], of_pairs(now[0], first, second)
        )
        own, shared = _of_judge(covariance, rows, judge, taste) if len(pending.first) else now
    else:
        information = stranger_information(belief, response, first, second)
        information /= 1 + 2 * taste**2 * information
        own, shared = covariance.copy(), covariance
    wanted = np.sqrt(weight)[:, None] * (shared - weight @ shared)
    return Prospects(own, wanted.T @ wanted, information, willing[first] * willing[second])


def choose(
    n: int,
    outlook: Prospects,
    allowed: np.ndarray,
    group: np.ndarray,
    *,
    repeats: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """(2, n): pairs from among the `allowed`. Those that join two of the `group`s come first."""
    first, second = standard_pairs(len(group))
    allowed, group, chosen = allowed.copy(), group.copy(), list[int]()
    while len(chosen) < n:
        links = allowed & (group[first] != group[second]) & (outlook.chance > _HOPELESS)
        linking = links.any()
        pairs = np.flatnonzero(links if linking else allowed)
        if len(pairs) > _SHORTLIST:
            # The best pairs share a few objects, so random ones stand by for when those are served.
            gains = outlook.gains(pairs, first[pairs], second[pairs]) * _jitter(len(pairs), rng)
            best = np.argpartition(-gains, _SHORTLIST // 2)[: _SHORTLIST // 2]
            pairs = pairs[np.union1d(best, rng.integers(len(pairs), size=_SHORTLIST // 2))]
        one, other, jitter = first[pairs], second[pairs], _jitter(len(pairs), rng)
        for _ in range(min(n - len(chosen), _PICKS_A_SHORTLIST)):
            free = allowed[pairs] & (group[one] != group[other]) if linking else allowed[pairs]
            if not free.any():
                break
            at = np.where(free, outlook.gains(pairs, one, other) * jitter, -np.inf).argmax()
            outlook.take(pairs[at], one[at], other[at])
            chosen.append(pairs[at])
            allowed[pairs[at]] = repeats
            group[group == group[one[at]]] = group[other[at]]
    return np.array([first[chosen], second[chosen]])


def balanced_sides(pairs: np.ndarray, earlier: Rows, size: int) -> np.ndarray:
    """Turn pairs so that each object has been first about as often as second."""
    sides, count = np.r_[earlier.first, earlier.second], np.r_[earlier.count, -earlier.count]
    lead = np.bincount(sides, count, size) + np.bincount(pairs[0], minlength=size)
    lead = (lead - np.bincount(pairs[1], minlength=size)).tolist()
    turned, touching = pairs.T.tolist(), [list[list[int]]() for _ in range(size)]
    for pair in turned:
        touching[pair[0]].append(pair)
        touching[pair[1]].append(pair)
    # Turning a chain of pairs moves two of the lead from its start to its end, and no other.
    unsettled = set(pairs.ravel().tolist())
    while unsettled:
        start = max(unsettled, key=lead.__getitem__)
        queue, reached_by = [start], {start: list[int]()}
        for end in queue:
            if lead[start] - lead[end] > 2:
                lead[start], lead[end] = lead[start] - 2, lead[end] + 2
                while pair := reached_by[end]:
                    end = pair[0]
                    pair.reverse()
                break
            for pair in touching[end]:
                if pair[1] in unsettled and pair[1] not in reached_by:
                    reached_by[pair[1]] = pair
                    queue.append(pair[1])
        else:
            unsettled -= set(queue)
    return np.transpose(turned)


def _of_judge(
    covariance: np.ndarray, rows: Rows, judge: int, taste: float
) -> tuple[np.ndarray, np.ndarray]:
    """The covariance of a judge's own log-worths, and of the shared ones with those."""
    rows = rows.take(rows.judge == judge)
    seen, sides = np.unique([rows.first, rows.second], return_inverse=True)
    told = laplacian(sides[0], sides[1], rows.weight, len(seen))
    shrinkage = np.linalg.inv(np.eye(len(seen)) + taste**2 * told)
    shared = covariance.copy()
    shared[:, seen] = shared[:, seen] @ shrinkage
    own = shared + taste**2 * np.eye(len(shared))
    own[seen] = shrinkage @ own[seen]
    return own, shared


def _jitter(size: int, rng: np.random.Generator) -> np.ndarray:
    """Factors that break ties at random."""
    return 1 + 1e-6 * rng.random(size)
