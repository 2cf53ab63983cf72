"""Integrating the judges' effects out of the likelihood.

A *unit* is a set of effects that answers tie together: a judge's, or those of one connected part
of a judge's comparisons. Each unit's integral is taken by importance sampling at fixed
quasi-random nodes, so it is a smooth function of the parameters that all judges share.

The proposal is normal. Expectation propagation (Minka, 2001) replaces each cell's likelihood by a
*site*, exp(pull x - precision x^2 / 2), in the channel x that an effect shifts. Under the sites the
effects' posterior has a closed form for any shared parameters, so the proposal follows those
parameters and the sites are fitted only once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import helmert
from scipy.special import softmax

from bayes_bt.algebra import log_sum_exp
from bayes_bt.data.records import components
from bayes_bt.design.effects import Effect, one_hot
from bayes_bt.design.terms import combine
from bayes_bt.errors import SpecError
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.posterior.parts import Cells
from bayes_bt.posterior.priors import Priors
from bayes_bt.quadrature import spherical_rule

MAX_EFFECTS = 250
_BATCH_CELLS = 1000
_AT_ONCE = 60_000  # cells times points times nodes, so that the arrays stay in the cache
_SITE_NODES, _SITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(11)


class JudgeIntegral:
    """Each judge's likelihood as a function of the shared parameters alone.

    Its `points` are parameter vectors (points, size), of which the judges' effects are ignored.
    """

    def __init__(self, likelihood: Likelihood, priors: Priors, centre: np.ndarray) -> None:
        self._n_judges = len(likelihood.design.data.judges)
        self._batches = list(_batches(likelihood, priors))
        for batch in self._batches:
            batch.fit_sites(centre)

    def by_judge(self, points: np.ndarray, nodes: int) -> np.ndarray:
        """(points, judges): the log-likelihoods, from this many nodes for each unit."""
        total = np.zeros((self._n_judges, len(points)))
        for batch in self._batches:
            np.add.at(total, batch.judges, batch.log_integrals(points, nodes))
        return total.T


@dataclass
class _Sites:
    """One effect's sites at the cells of one part of the likelihood.

    Attributes
    ----------
    loadings
        Takes the batch's effects (units * levels) to each cell's shift.
    products
        Takes their covariances (units * levels * levels) to the variance of each cell's shift.
    """

    part: int
    loadings: sparse.csr_array
    products: sparse.csr_array
    precision: np.ndarray
    pull: np.ndarray


class _Proposal:
    """The normal approximation to one effect's posterior in each unit of a batch.

    It is diagonal along `axes`, the eigenvectors of the sites' precision, whatever the scale.
    """

    def __init__(
        self, effect: Effect, scale: int, positions: np.ndarray, parts: list[Cells]
    ) -> None:
        self.effect, self.scale, self.positions = effect, scale, positions
        levels = positions.shape[1]
        # The answers cannot see the mean of a judge's tastes, so it integrates to one.
        self._basis = np.eye(levels) if effect.groups is None else helmert(levels).T
        self.dimension = self._basis.shape[1]
        self.sites = []
        for at, part in enumerate(parts):
            if (loadings := _loadings(effect, part)) is not None:
                own = loadings[:, positions.ravel()]
                self.sites.append(
                    _Sites(at, own, _products(own, levels), *np.zeros((2, len(part))))
                )
        self.diagonalise()

    def diagonalise(self) -> None:
        """Find the axes, after the sites have changed."""
        units, levels = self.positions.shape
        precision = np.zeros(units * levels**2)
        for sites in self.sites:
            precision += sites.products.T @ sites.precision
        seen = self._basis.T @ precision.reshape(units, levels, levels) @ self._basis
        strengths, axes = np.linalg.eigh(seen)
        self._strengths, self.axes = strengths.clip(0)[..., None], self._basis @ axes

    def offset(self, values: dict[str, np.ndarray]) -> np.ndarray:
        """The shared parameters' part of the channel that the effect shifts."""
        shifts = self.effect.shifts
        total = sum(loading * values[channel] for channel, loading in shifts.items())
        return np.asarray(total) / sum(loading**2 for loading in shifts.values())

    def moments(
        self, values: list[dict[str, np.ndarray]], scale: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance along the axes, in scales: each (units, axes, points)."""
        pull = np.zeros((self.positions.size, len(scale)))
        for sites in self.sites:
            offset = self.offset(values[sites.part])
            pull += sites.loadings.T @ (sites.pull[:, None] - sites.precision[:, None] * offset)
        variance = 1 / (1 + scale**2 * self._strengths)
        along_axes = self.axes.swapaxes(1, 2) @ pull.reshape(*self.positions.shape, -1)
        return scale * variance * along_axes, variance

    def add_shifts(self, values: list[dict[str, np.ndarray]], along_axes: np.ndarray) -> None:
        """Add effects (units, axes, ...) to the channels (cells, ...) of each part."""
        effects = self.axes @ along_axes.reshape(*along_axes.shape[:2], -1)
        for sites in self.sites:
            shift = sites.loadings @ effects.reshape(self.positions.size, -1)
            values[sites.part] = self.shifted(
                values[sites.part], shift.reshape(-1, *along_axes.shape[2:])
            )

    def shifted(self, values: dict[str, np.ndarray], shift: np.ndarray) -> dict[str, np.ndarray]:
        """One part's channels, moved by this shift at each cell."""
        shifts = self.effect.shifts.items()
        return values | {channel: values[channel] + loading * shift for channel, loading in shifts}


class _Batch:
    """Units with the same number of levels of each effect, and their cells in each part."""

    def __init__(
        self,
        judges: np.ndarray,
        parts: list[Cells],
        owners: list[np.ndarray],
        proposals: list[_Proposal],
        seed: int,
    ) -> None:
        self.judges, self._parts, self._proposals, self._seed = judges, parts, proposals, seed
        self._summing = [one_hot(owner, len(judges)).T.tocsr() for owner in owners]

    def fit_sites(self, point: np.ndarray) -> None:
        """Update all the sites together, until the proposal matches each cell's tilted moments."""
        values = [part.values(point[None]) for part in self._parts]
        # Sites are undefined at a scale of zero, and hardly change below this one.
        scales = [np.maximum(abs(point[[each.scale]]), 0.02) for each in self._proposals]
        for _ in range(50):
            gaps = [self._match_moments(at, values, scales) for at in range(len(scales))]
            if max(gaps, default=0) < 0.01:
                break

    def log_integrals(self, points: np.ndarray, nodes: int) -> np.ndarray:
        """(units, points)."""
        standard, log_weight = self._nodes(nodes)
        step = max(_AT_ONCE // (len(log_weight) * sum(map(len, self._parts))), 1)
        chunks = [points[start : start + step] for start in range(0, len(points), step)]
        return np.hstack(
            [log_sum_exp(self._log_ratios(chunk, standard) + log_weight, -1) for chunk in chunks]
        )

    def _nodes(self, count: int) -> tuple[list[np.ndarray], np.ndarray]:
        """Each effect's nodes (units, axes, 1, nodes), and their log-weights."""
        if not self._proposals:
            return [], np.zeros(1)
        ends = np.cumsum([proposal.dimension for proposal in self._proposals])
        nodes, log_weight = spherical_rule(int(ends[-1]), count)
        # Each unit turns the nodes differently, so that the units' errors average out.
        scatter = np.random.default_rng(self._seed).normal(size=(len(self.judges), *[ends[-1]] * 2))
        turned = np.linalg.qr(scatter)[0] @ nodes
        return np.split(turned[:, :, None], ends[:-1], axis=1), log_weight + (nodes**2).sum(0) / 2

    def _log_ratios(self, points: np.ndarray, standard: list[np.ndarray]) -> np.ndarray:
        """(units, points, nodes): the log of the integrand times the proposal's volume."""
        values = [part.values(points) for part in self._parts]
        at_nodes = [{name: value[..., None] for name, value in own.items()} for own in values]
        total = np.zeros((len(self.judges), len(points), 1))
        for proposal, nodes in zip(self._proposals, standard, strict=True):
            scale = points[:, proposal.scale].astype(float)
            mean, variance = proposal.moments(values, scale)
            z = mean[..., None] + np.sqrt(variance)[..., None] * nodes
            total = total + (np.log(variance).sum(1)[..., None] - (z * z).sum(1)) / 2
            proposal.add_shifts(at_nodes, z * scale[:, None])
        for part, summing, own in zip(self._parts, self._summing, at_nodes, strict=True):
            terms = np.broadcast_to(part.log_likelihood(own), (len(part), *total.shape[1:]))
            total += (summing @ terms.reshape(len(part), -1)).reshape(total.shape)
        return total

    def _match_moments(
        self, at: int, values: list[dict[str, np.ndarray]], scales: list[np.ndarray]
    ) -> float:
        """Update one effect's sites, with the others at their means. Returns the largest gap."""
        at_means, moments = list(values), []
        for proposal, scale in zip(self._proposals, scales, strict=True):
            moments.append(proposal.moments(values, scale))
            proposal.add_shifts(at_means, scale * moments[-1][0])
        proposal, gap = self._proposals[at], 0.0
        factor = proposal.axes * scales[at] * np.sqrt(moments[at][1]).swapaxes(1, 2)
        covariance = (factor @ factor.swapaxes(1, 2)).ravel()
        for sites in proposal.sites:
            own, variance = at_means[sites.part], np.maximum(sites.products @ covariance, 1e-12)
            mean, shift = proposal.offset(own)[:, 0], np.sqrt(variance)[:, None] * _SITE_NODES
            exact = self._parts[sites.part].log_likelihood(proposal.shifted(own, shift))
            gradient = (sites.pull - sites.precision * mean)[:, None]
            site = shift * (gradient - sites.precision[:, None] * shift / 2)
            tilted = softmax(exact - site + np.log(_SITE_WEIGHTS), axis=1)
            move = tilted @ _SITE_NODES
            # A likelihood much narrower than the nodes' spacing is approached in steps.
            narrowing = np.maximum(tilted @ _SITE_NODES**2 - move**2, 0.2)
            added = np.maximum((1 / narrowing - 1) / variance, -sites.precision)
            pulled = added * mean + move * np.sqrt(variance) * (1 / variance + added)
            # Sites that move together would overshoot, so each goes only part of the way.
            sites.precision += 0.7 * added
            sites.pull += 0.7 * pulled
            gap = max(gap, abs(move).max(initial=0), abs(added * variance).max(initial=0))
        proposal.diagonalise()
        return gap


def _loadings(effect: Effect, part: Cells) -> sparse.csr_array | None:
    """Takes a parameter vector to the effect's shift at each cell, if the part has one."""
    channel, loading = next(iter(effect.shifts.items()))
    return part.own[channel] / loading if channel in part.own else None


def _products(loadings: sparse.csr_array, levels: int) -> sparse.csr_array:
    """Each row's products of two loadings, at their place in its unit's (levels, levels) array."""
    entries = loadings.tocoo()
    row = one_hot(entries.row, loadings.shape[0])
    a, b = (row @ row.T).nonzero()
    places = (entries.row[a], entries.col[a] * levels + entries.col[b] % levels)
    shape = (loadings.shape[0], loadings.shape[1] * levels)
    return sparse.csr_array((entries.data[a] * entries.data[b], places), shape)


def _batches(likelihood: Likelihood, priors: Priors) -> Iterator[_Batch]:
    design, effects = likelihood.design, likelihood.design.judge_effects
    parts = [cells for cells in likelihood.cells() if len(cells)]
    # A graph whose nodes are the parameters and then the cells; an edge is a loading.
    links = sparse.vstack([part.links() for part in parts]).tocoo()
    unit = components(links.col, design.size + links.row, design.size + links.shape[0])
    of_cell, used = unit[design.size :], np.unique(unit[design.size :])
    owners = np.split(of_cell, np.cumsum([len(part) for part in parts])[:-1])
    judge = np.zeros(unit.max() + 1, dtype=int)
    judge[of_cell] = np.concatenate([part.judge for part in parts])
    slots = [design.positions(effect.name).ravel() for effect in effects]
    levels = np.array([np.bincount(unit[own], minlength=len(judge)) for own in slots])
    if (most := levels.sum(0).max()) > MAX_EFFECTS:
        raise SpecError(
            f"A judge has {most:,} effects, and at most {MAX_EFFECTS} can be integrated out. "
            "Leave out single comparisons, with unit='comparison'."
        )
    shape = combine(levels[:, used], len(used))[0]
    order = used[np.argsort(shape, kind="stable")]
    block = np.bincount(of_cell)[order].cumsum() // _BATCH_CELLS
    starts = np.flatnonzero(np.diff(np.sort(shape)) | np.diff(block)) + 1
    rank = np.full(len(judge), -1)
    rank[order] = np.arange(len(order))
    cell_ranks, slot_ranks = (
        [_Ranked(rank[o]) for o in owners],
        [_Ranked(rank[unit[s]]) for s in slots],
    )
    for start, stop in zip([0, *starts], [*starts, len(order)], strict=True):
        chosen = [
            (part.take(cells), rank[owner[cells]] - start)
            for part, owner, ranked in zip(parts, owners, cell_ranks, strict=True)
            if len(cells := ranked.between(start, stop))
        ]
        own_parts, own_owners = map(list, zip(*chosen, strict=True))
        proposals = [
            _Proposal(
                effect,
                priors.scales[f"{effect.name}_scale"].positions[0],
                own[found].reshape(stop - start, -1),
                own_parts,
            )
            for effect, own, ranked in zip(effects, slots, slot_ranks, strict=True)
            if len(found := ranked.between(start, stop))
        ]
        yield _Batch(judge[order[start:stop]], own_parts, own_owners, proposals, start)


class _Ranked:
    """Finds the items whose ranks lie in a range, in order of rank."""

    def __init__(self, ranks: np.ndarray) -> None:
        self._order = np.argsort(ranks, kind="stable")
        self._ranks = ranks[self._order]

    def between(self, start: int, stop: int) -> np.ndarray:
        return self._order[slice(*np.searchsorted(self._ranks, [start, stop]))]
