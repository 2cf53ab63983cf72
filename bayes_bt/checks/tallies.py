"""Statistics of the answers by judge or by object, and which are beyond their replications."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from bayes_bt.data.records import Records
from bayes_bt.data.scales import Categories
from bayes_bt.design.effects import one_hot

# With very many answers any departure is significant, so it must also be this large.
_MATERIAL = 0.1


class Meetings:
    """Each judge's meetings with each object. `judge` and `object` say whose they are."""

    def __init__(self, data: Records) -> None:
        size = len(data.objects)
        keys = data.judge.astype(np.int64) * size + np.stack([data.first, data.second])
        seen, sides, counts = np.unique(keys, return_inverse=True, return_counts=True)
        # A single meeting has nothing to be consistent with.
        again = (counts > 1) & (len(data.judges) > 0)
        self.judge, self.object = np.divmod(seen[again], size)
        signed = one_hot(sides[0], len(seen)) - one_hot(sides[1], len(seen))
        self._for = sparse.csr_array(signed.T)[np.flatnonzero(again)]
        self._with = abs(self._for)
        self.comparable = len(np.unique(self.judge)) > 1

    def products(self, score: np.ndarray) -> np.ndarray:
        """The sum of the products of every two scores, each turned toward the object."""
        return ((self._for @ score) ** 2 - self._with @ score**2) / 2

    def unsigned_products(self, size: np.ndarray) -> np.ndarray:
        """The same for values that have no direction."""
        return ((self._with @ size) ** 2 - self._with @ size**2) / 2


class Ratio(NamedTuple):
    """A statistic as two sums, and how many terms they have. Each is (units, data sets)."""

    part: np.ndarray
    whole: np.ndarray
    evidence: np.ndarray

    @property
    def value(self) -> np.ndarray:
        """NaN where no answer bears on it."""
        return self.part / np.where(self.whole > 1e-9, self.whole, np.nan)


class Departure(NamedTuple):
    """One statistic of each unit against its replications.

    `surprise` is about minus the log of the gap's tail chance, with the gap's sign. `replicated`
    (units, replications) is the same for each replication.
    """

    observed: np.ndarray
    expected: np.ndarray
    sd: np.ndarray
    surprise: np.ndarray
    replicated: np.ndarray

    def beyond(self, sign: int, level: float) -> np.ndarray:
        """The units past a limit that any unit passes in only `level` of the replications.

        The limit is set by each replication's most extreme unit, which allows for their number.
        Such maxima are close to Gumbel's distribution, which extends them into the tail.
        """
        maxima = (sign * self.replicated).max(0)
        standard = (stats.gumbel_r.isf(level) - stats.gumbel_r.mean()) / stats.gumbel_r.std()
        limit = max(maxima.mean() + standard * maxima.std(), 1)
        return (sign * self.surprise > limit) & (abs(self.observed - self.expected) > _MATERIAL)


class Tallies:
    """The statistics that the scale and the data allow, for judges or for objects.

    Scores and leads are (comparisons, data sets). `moments` are the scores' means and variances.
    """

    def __init__(
        self, data: Records, meetings: Meetings, moments: tuple[np.ndarray, np.ndarray], by: str
    ) -> None:
        self._data, self._meetings, (self._mean, self._variance) = data, meetings, moments
        self.names = (data.judges if by == "judge" else data.objects).rename(by)
        size = len(self.names)
        if by == "judge":
            rows, met = one_hot(data.judge, size), meetings.judge
        else:
            rows, met = one_hot(data.first, size) + one_hot(data.second, size), meetings.object
        self._over_rows, self._over_meetings = sparse.csr_array(rows.T), one_hot(met, size).T
        levels = len(data.scale.levels) if isinstance(data.scale, Categories) else None
        self.middle = "centre" if levels is None else "ties" if levels % 2 else None
        self._has_ends = levels is None or levels > 3

    def ratios(self, score: np.ndarray, lead: np.ndarray) -> dict[str, Ratio]:
        """Agreement, consistency and side bias weigh answers by size, and so pass over ties."""
        total, given = self._over_rows.dot, ~np.isnan(score)
        score = np.where(given, score, 0)
        size, following = abs(score), score * lead
        takes_a_side = (size > 1e-9).astype(float)
        answers, decisive = total(given.astype(float)), total(takes_a_side)
        found = {"agreement": Ratio(total(following), total(abs(following)), decisive)}
        if len(self._data.judges):
            unsigned = map(self._meetings.unsigned_products, (size, takes_a_side))
            products = [self._meetings.products(score), *unsigned]
            found["consistency"] = Ratio(*(self._over_meetings @ own for own in products))
        squares = total((score - self._mean) ** 2 * given)
        found["infit"] = Ratio(squares, total(self._variance * given), answers)
        if self._data.ordered:
            found["side_bias"] = Ratio(total(score), total(size), decisive)
        if self.middle:
            found[self.middle] = Ratio(answers - decisive, answers, answers)
        if self._has_ends:
            found["ends"] = Ratio(total((size == 1).astype(float)), answers, answers)
        return found

    def departures(
        self, score: np.ndarray, replications: Iterable[tuple[np.ndarray, np.ndarray]]
    ) -> dict[str, Departure]:
        """Each statistic of the observed scores, against those of the replications."""
        drawn, given = [], np.nan_to_num(score)
        following, size = np.zeros((2, len(self.names), 1))
        for replicated, lead in replications:
            drawn.append(self.ratios(replicated, lead))
            # The data helped to make the consensus. To be fair to the replications, they are held
            # against the same draws of it, and not against its mean.
            following += self._over_rows @ (given * lead.sum(1, keepdims=True))
            size += self._over_rows @ (abs(given) * abs(lead).sum(1, keepdims=True))
        observed = self.ratios(score, np.ones(1))
        observed["agreement"] = Ratio(following, size, observed["agreement"].evidence)
        return {name: _departure(own, [d[name] for d in drawn]) for name, own in observed.items()}

    def against_chance(self, score: np.ndarray, lead: np.ndarray) -> dict[str, np.ndarray]:
        """Each signed statistic's standard deviation if a coin chose the side of each answer."""
        squares = np.nan_to_num(score) ** 2
        variances = {
            "agreement": self._over_rows @ (squares * lead**2),
            "consistency": self._over_meetings @ self._meetings.unsigned_products(squares),
            "side_bias": self._over_rows @ squares,
        }
        return {
            name: ratio._replace(part=np.sqrt(abs(variances[name]))).value[:, 0]
            for name, ratio in self.ratios(score, lead).items()
            if name in variances
        }

    def table(self, score: np.ndarray, lead: np.ndarray) -> pd.DataFrame:
        """The observed statistics, by name."""
        ratios = self.ratios(score, lead)
        table = pd.DataFrame({name: r.value[:, 0] for name, r in ratios.items()}, self.names)
        answers = ratios["infit"].evidence
        squares = self._over_rows @ np.nan_to_num((score - self._mean) ** 2 / self._variance)
        table.insert([*table].index("infit") + 1, "outfit", Ratio(squares, answers, answers).value)
        table.insert(0, "answers", answers[:, 0].astype(int))
        return table


def _departure(observed: Ratio, batches: list[Ratio]) -> Departure:
    replicated = Ratio(*map(np.hstack, zip(*batches, strict=True)))
    pooled = Ratio(*(values.sum(1, keepdims=True) for values in replicated))
    expected = pooled.value
    own, others = (
        np.nan_to_num(r.value - expected) * r.evidence**0.5 for r in (observed, replicated)
    )
    number, squares = others.shape[1], (others**2).sum(1, keepdims=True)
    variance = squares / max(number - 1, 1)
    # The data have no part in the variance, so neither has a replication in its own.
    without = np.maximum(squares - others**2, 0) / max(number - 2, 1)
    return Departure(
        observed.value[:, 0],
        expected[:, 0],
        np.sqrt(variance / np.maximum(observed.evidence, 1))[:, 0],
        _surprise(own, variance, observed.evidence)[:, 0],
        _surprise(others, without, replicated.evidence),
    )


def _surprise(gap: np.ndarray, variance: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The exponent of Bernstein's bound. Unlike a z-score, it stays small for one rare answer."""
    one_answer = 1 / np.sqrt(np.maximum(count, 1))
    return gap * abs(gap) / (2 * (variance + one_answer * abs(gap) / 3) + 1e-12)
