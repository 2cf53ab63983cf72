"""Exact sums over a judge's patterns of answers.

With log-probabilities w_c of the single comparisons, a pattern s has weight

    exp(sum_c w_c(s_c) + s'Ts / 2)

A judge contributes the sum over the patterns that agree with what was answered, divided by the sum
over all. The w of the answered comparisons factor out, and are left to the ordinary parts.

A long sum splits the pairs into two halves. It is then a'Eb, where E holds the interaction for
each two half patterns and is shared by all judges. A short sum lists its few patterns.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_bt.algebra import (
    Array,
    concatenate,
    exp,
    given,
    join_last,
    log,
    product,
    softplus,
    split_last,
    take,
)
from bayes_bt.components.skips import Skipping
from bayes_bt.data.records import standard_pairs
from bayes_bt.design.effects import one_hot
from bayes_bt.design.grid import Grid, every_pattern, interaction_matrix
from bayes_bt.design.layout import Design
from bayes_bt.design.terms import combine
from bayes_bt.families.discrete import DiscreteDensity
from bayes_bt.posterior.parts import Channels


class Units(NamedTuple):
    """Distinct sums, as arrays (units, pairs).

    `cell` indexes the weights. `seen` is the category in standard orientation, or -1 if latent.
    """

    cell: np.ndarray
    flipped: np.ndarray
    seen: np.ndarray
    skipped: np.ndarray

    def distinct(self) -> tuple[Units, np.ndarray]:
        """The distinct units, and which of them each of these is."""
        latent = self.seen < 0
        keys = np.where(latent, 4 * self.cell + 2 * self.flipped + self.skipped, -1 - self.seen)
        index, examples = combine(keys.T, len(keys))
        return self.take(examples), index

    def take(self, chosen: np.ndarray) -> Units:
        return Units(*(array[chosen] for array in self))


class Patterns:
    """What whole patterns add to the log-likelihood of each class and judge."""

    def __init__(self, design: Design, density: DiscreteDensity, skipping: Skipping | None) -> None:
        self.grid, self.density, self.skipping = Grid(design), density, skipping
        full, n_pairs = self.grid.design, self.grid.source.shape[1]
        self.n_categories = len(density.scores)
        self.joint = skipping is not None and skipping.joint
        names = [*density.channels, *(skipping.channels if skipping else [])]
        self.channels = Channels(full, names, full.in_every_class(np.arange(len(full.data))))
        self._interaction = interaction_matrix(design)

        # prefmod's normaliser reads the first comparisons together, so they share a half.
        self.cut = max(n_pairs // 2, len(design.data.objects) if self.joint else 0)
        self.halves = [every_pattern(self.n_categories, n) for n in (self.cut, n_pairs - self.cut)]
        self.n_patterns = self.n_categories**n_pairs

        def tiled(array: np.ndarray) -> np.ndarray:
            return np.tile(array.reshape(-1, n_pairs), (design.n_classes, 1))

        cell, flipped = self.channels.cell.reshape(-1, n_pairs), tiled(self.grid.flipped)
        shown = tiled(density.scale.positions(full.data.share))
        seen = np.where(flipped & (shown >= 0), self.n_categories - 1 - shown, shown)
        skipped = (seen < 0) & tiled(self.grid.source >= 0) & (skipping is not None)
        self.observed = Units(cell, flipped, seen, skipped)
        # The sum over all patterns is shared by judges who differ only in what they skipped.
        free_names = density.channels + (["skip"] if self.joint else [])
        alike, examples = full.cells(free_names, self.channels.examples)
        plain = self.channels.cell[examples][alike][cell]
        self.free = Units(plain, flipped, np.full_like(seen, -1), np.zeros_like(skipped))

    def __call__(self, vector: Array) -> Array:
        """(..., classes * judges)."""
        values = self.channels(vector)
        weights, table = self.weights(values), self.table(vector)
        sums = [route(weights, table) for route in self._routes[0]]
        everything = self._routes[1](weights, table, self.skip_totals(vector, values))
        return product(self._routes[2], log(concatenate([*sums, everything])))

    @property
    def width(self) -> int:
        """Roughly how many numbers one evaluation holds."""
        return 3 * self.n_patterns + sum(
            route.width for route in (*self._routes[0], self._routes[1])
        )

    def weights(self, values: dict[str, Array]) -> Array:
        """Log-probabilities of each category by cell, followed by the terms for skipping it."""
        terms = list(self.density.natural_parameters(values))
        if self.skipping is not None:
            terms += [self.skipping.log_skipped(values, float(s)) for s in self.density.scores]
        zeros = 0 * values["eta"]
        return concatenate([term + zeros for term in terms])

    def table(self, vector: Array) -> Array:
        """E, shaped (..., patterns of the first half, patterns of the second)."""
        n_pairs = self.grid.source.shape[1]
        matrix = split_last(product(self._interaction, vector), n_pairs, n_pairs)
        left, right = (given(scores, vector) for scores in self._half_scores)
        from_left, from_right = left @ matrix, right @ matrix
        within = (from_left * left).sum(-1)[..., None] + (from_right * right).sum(-1)[..., None, :]
        return exp(within / 2 + from_left @ right.T)

    def joint_odds(self, vector: Array, values: dict[str, Array], units: Units) -> Array:
        """prefmod's log-odds of skipping, (..., units, patterns of the first half, pairs)."""
        assert self.skipping is not None
        design, (n_units, n_pairs) = self.grid.design, units.cell.shape
        first, second = standard_pairs(len(design.data.objects))
        objects = self.skipping.affected
        holds = (first[:, None] == objects) | (second[:, None] == objects)
        loadings = (self._half_scores[0][:, None, objects] * holds).reshape(-1, len(objects))
        to_slopes = sparse.csr_array(loadings) @ one_hot(
            design.positions("slope").ravel(), design.size
        )
        slopes = split_last(product(to_slopes, vector), len(self.halves[0]), n_pairs)
        alphas = take(values["skip"] + 0 * values["eta"], units.cell.ravel())
        impossible = given(np.where(holds.any(1), 0.0, -700.0), vector)
        return (
            split_last(alphas, n_units, n_pairs)[..., None, :]
            + slopes[..., None, :, :]
            + impossible
        )

    def skip_totals(
        self, vector: Array, values: dict[str, Array], units: Units | None = None
    ) -> Array:
        """The log of prefmod's sum over the patterns of skips, for each unit and first half."""
        if not self.joint:
            return None
        units = self._routes[1].units if units is None else units
        return softplus(self.joint_odds(vector, values, units)).sum(-1)

    def picking(
        self, units: Units, unit: np.ndarray, pair: np.ndarray, category: np.ndarray
    ) -> sparse.csr_array:
        """Takes the weights to the log-weight of each given category, or to zero if it was seen."""
        size, n_cells = self.n_categories, len(self.channels.examples)
        shown = np.where(units.flipped[unit, pair], size - 1 - category, category)
        at, columns = shown * n_cells + units.cell[unit, pair], size * n_cells
        if self.skipping is None:
            return one_hot(at, columns, units.seen[unit, pair] < 0)
        own = one_hot(at, 2 * columns, units.seen[unit, pair] < 0)
        return own + one_hot(at + columns, 2 * columns, units.skipped[unit, pair])

    @cached_property
    def _half_scores(self) -> list[np.ndarray]:
        """Each half's scores, padded with zeros to all the pairs."""
        left, right = (self.density.scores[half] for half in self.halves)
        return [np.pad(left, ((0, 0), (0, right.shape[1]))), np.pad(right, ((0, 0), (self.cut, 0)))]

    @cached_property
    def _routes(self) -> tuple[list[Halved | Listed], Halved, sparse.csr_array]:
        """The observed sums, the free sum, and the matrix that takes their logs to the judges."""
        units, index = self.observed.distinct()
        free, free_index = self.free.distinct()
        lengths = float(self.n_categories) ** (units.seen < 0).sum(1)
        # BLAS does a few hundred terms of a'Eb in the time of one listed pattern.
        short = lengths <= max(self.n_patterns / 500, 8)
        routes: list[Halved | Listed] = [
            kind(self, units.take(chosen))
            for kind, chosen in ((Listed, short), (Halved, ~short))
            if chosen.any()
        ]
        place = np.argsort(np.argsort(~short, kind="stable"))
        size, present = len(short) + len(free.cell), np.resize(self.grid.present, len(index))
        matrix = one_hot(place[index], size, present) - one_hot(
            len(short) + free_index, size, present
        )
        return routes, Halved(self, free), matrix


class Halved:
    """Sums by a'Eb."""

    def __init__(self, patterns: Patterns, units: Units) -> None:
        self.units, self._sides = units, []
        size = patterns.n_categories
        for half, start in zip(patterns.halves, (0, patterns.cut), strict=True):
            unit, pair, category = np.indices((len(units.cell), half.shape[1], size)).reshape(3, -1)
            indicators = np.eye(size)[half].reshape(len(half), -1).T
            seen = units.seen[:, start : start + half.shape[1], None]
            excluded = ((seen >= 0) & (seen != np.arange(size))).reshape(len(seen), -1)
            allowed = (excluded @ indicators == 0).astype(float)
            self._sides.append(
                (patterns.picking(units, unit, start + pair, category), indicators, allowed)
            )
        self.width = 3 * len(units.cell) * sum(map(len, patterns.halves))

    def __call__(self, weights: Array, table: Array, extra: Array = None) -> Array:
        left, right = self.sides(weights, extra)
        return ((left @ table) * right).sum(-1)

    def sides(self, weights: Array, extra: Array = None) -> Iterator[Array]:
        """a and b, each (..., units, half patterns). `extra` is added to log a."""
        for (picking, indicators, allowed), added in zip(self._sides, (extra, None), strict=True):
            picked = split_last(product(picking, weights), len(allowed), len(indicators))
            logs = picked @ given(indicators, weights)
            yield exp(logs if added is None else logs + added) * given(allowed, weights)


class Listed:
    """Sums by listing each pattern that agrees with the answers."""

    def __init__(self, patterns: Patterns, units: Units) -> None:
        size, latent = patterns.n_categories, units.seen < 0
        lengths = size ** latent.sum(1)
        owner = np.repeat(np.arange(len(lengths)), lengths)
        number = np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]
        digits = number[:, None] // size ** (np.cumsum(latent, axis=1) - latent)[owner] % size
        filled = np.where(latent[owner], digits, units.seen[owner])
        self._pattern = filled @ size ** np.arange(latent.shape[1])[::-1]
        entry, pair = np.nonzero(latent[owner])
        picking = patterns.picking(units, owner[entry], pair, filled[entry, pair])
        self._picking = (one_hot(entry, len(owner)).T @ picking).tocsr()
        self._summing = one_hot(owner, len(lengths)).T.tocsr()
        self.width = 3 * len(owner)

    def __call__(self, weights: Array, table: Array) -> Array:
        terms = exp(product(self._picking, weights)) * take(join_last(table), self._pattern)
        return product(self._summing, terms)
