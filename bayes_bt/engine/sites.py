"""A normal approximation to the posterior of the judges' effects, by expectation propagation.

Minka (2001) replaces each cell's likelihood by a *site*, exp(pull x - precision x^2 / 2), in the
channel x that an effect shifts. Under the sites the effects' posterior has a closed form for any
shared parameters. A cell's *tilted* distribution has its own likelihood back in place of its site,
and the sites are right when that changes neither the mean nor the variance of x.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import helmert

from bayes_bt.design.effects import Effect, one_hot
from bayes_bt.posterior.parts import Cells

type Channels = dict[str, np.ndarray]


@dataclass(frozen=True)
class Sites:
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


class Approximation:
    """One effect's approximate posterior in each unit of a batch. New sites make a new one.

    Effects that shift the same channel count as one, since the answers see only their sum.

    Attributes
    ----------
    effect, scale
        The first such effect, and the position of its scale.
    scales, ratios
        The position of each level's scale, and its ratio to the first where the sites are fitted.
        The levels are divided by these ratios, so that one scale serves for all.
    """

    def __init__(
        self,
        effect: Effect,
        scales: np.ndarray,
        ratios: np.ndarray,
        positions: np.ndarray,
        sites: list[Sites],
    ) -> None:
        self.effect, self.positions, self.sites = effect, positions, sites
        self.scale, self.scales, self.ratios = int(scales[0]), scales, ratios
        # The answers cannot see the mean of a judge's tastes, so it integrates to one.
        self.dimension = positions.shape[1] - (effect.runs is not None)

    def with_sites(self, sites: list[Sites]) -> Approximation:
        return Approximation(self.effect, self.scales, self.ratios, self.positions, sites)

    def information(self) -> np.ndarray:
        """(units, levels, levels): the sites' precision on the effects."""
        total = np.sum([sites.precision @ sites.products for sites in self.sites], axis=0)
        return np.reshape(total, (*self.positions.shape, -1))

    def covariance(self, scale: float) -> np.ndarray:
        """(units, levels, levels), at one scale."""
        return np.linalg.inv(self.information() + np.eye(self.positions.shape[1]) / scale**2)

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The information's eigenvalues and eigenvectors, which serve for every scale."""
        levels = self.positions.shape[1]
        basis = np.eye(levels) if self.dimension == levels else helmert(levels).T
        strengths, axes = np.linalg.eigh(basis.T @ self.information() @ basis)
        return strengths.clip(0)[..., None], basis @ axes

    def offset(self, values: Channels) -> np.ndarray:
        """The value of the channel that the effect shifts."""
        shifts = self.effect.shifts
        total = sum(loading * values[channel] for channel, loading in shifts.items())
        return np.asarray(total) / sum(loading**2 for loading in shifts.values())

    def pull(self, values: list[Channels]) -> np.ndarray:
        """(units, levels, points): the precision times the mean, for channels (cells, points)."""
        pulls = [
            s.loadings.T @ (s.pull[:, None] - s.precision[:, None] * self.offset(values[s.part]))
            for s in self.sites
        ]
        return np.reshape(sum(pulls[1:], pulls[0]), (*self.positions.shape, -1))

    def moments(self, values: list[Channels], scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance along the axes, in scales: each (units, axes, points)."""
        strengths, axes = self.axes
        variance = 1 / (1 + scale**2 * strengths)
        return scale * variance * (axes.swapaxes(1, 2) @ self.pull(values)), variance

    def from_axes(self, along_axes: np.ndarray) -> np.ndarray:
        """Effects (units, levels, ...) from their values (units, axes, ...) along the axes."""
        effects = self.axes[1] @ along_axes.reshape(*along_axes.shape[:2], -1)
        return np.reshape(effects, (*self.positions.shape, *along_axes.shape[2:]))

    def add_shifts(self, values: list[Channels], effects: np.ndarray) -> None:
        """Add effects (units, levels, ...) to the channels (cells, ...) of each part."""
        for sites in self.sites:
            shift = sites.loadings @ effects.reshape(self.positions.size, -1)
            shift = shift.reshape(-1, *effects.shape[2:])
            values[sites.part] = self.shifted(values[sites.part], shift)

    def shifted(self, values: Channels, shift: np.ndarray) -> Channels:
        """One part's channels, moved by this shift at each cell."""
        shifts = self.effect.shifts.items()
        return values | {channel: values[channel] + loading * shift for channel, loading in shifts}


def without_sites(
    effect: Effect,
    scales: np.ndarray,
    ratios: np.ndarray,
    positions: np.ndarray,
    parts: list[Cells],
) -> Approximation:
    """The prior, from which the sites are fitted."""
    channel, loading = next(iter(effect.shifts.items()))
    slots, sites = pd.Index(positions.ravel()), []
    for at, part in enumerate(parts):
        if channel in part.own:
            # Not own[:, positions], whose time grows with all the other judges' effects.
            own = part.own[channel].tocoo()
            kept = (column := slots.get_indexer(own.col)) >= 0
            values = own.data[kept] / loading * ratios[column[kept] % len(ratios)]
            entries = (values, (own.row[kept], column[kept]))
            loadings = sparse.csr_array(entries, (len(part), len(slots)))
            products = _products(loadings, positions.shape[1])
            sites.append(Sites(at, loadings, products, *np.zeros((2, len(part)))))
    return Approximation(effect, scales, ratios, positions, sites)


class Tilted:
    """Each cell's tilted distribution, at Gauss-Hermite nodes of the approximate one.

    Attributes
    ----------
    values, exact, weights
        The channels, the log-likelihood and the tilted weights, each (nodes, cells).
    mean, variance
        The approximate moments of x.
    first, second
        The tilted moments of (x - mean) / sqrt(variance) about zero.
    """

    def __init__(
        self,
        owner: Approximation,
        sites: Sites,
        part: Cells,
        values: Channels,
        variance: np.ndarray,
    ) -> None:
        self.sites, self.variance = sites, np.maximum(variance, 1e-14)
        at_mean = {name: value[:, 0] for name, value in values.items()}
        nodes, log_weights = hermite_rule(self.variance.max())
        self.mean, shift = owner.offset(at_mean), np.sqrt(self.variance) * nodes[:, None]
        self.values = owner.shifted(at_mean, shift)
        self.exact = part.log_likelihood(self.values, cells_last=True)
        self._site_gradient = sites.pull - sites.precision * self.mean
        site = shift * (self._site_gradient - sites.precision / 2 * shift)
        logs = self.exact - site + log_weights[:, None]
        self.weights = np.exp(logs - logs.max(0))
        self.weights /= self.weights.sum(0)
        self.first, self.second = nodes @ self.weights, nodes**2 @ self.weights

    def matched(self, rate: float) -> tuple[Sites, float]:
        """Sites that go this part of the way to the tilted moments, and the largest gap."""
        sites, variance = self.sites, self.variance
        # A likelihood much narrower than the nodes' spacing is approached in steps.
        narrowing = np.maximum(self.second - self.first**2, 0.2)
        added = np.maximum((1 / narrowing - 1) / variance, -sites.precision)
        pulled = added * self.mean + self.first * np.sqrt(variance) * (1 / variance + added)
        gap = max(abs(self.first).max(), abs(added * variance).max())
        precision, pull = sites.precision + rate * added, sites.pull + rate * pulled
        return replace(sites, precision=precision, pull=pull), float(gap)

    def gradients(self, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tilted means of the log-likelihood's derivative, and of that times the shift.

        Stein's identity gives them from the moments, with no derivative of the likelihood.
        """
        spread, precision = np.sqrt(self.variance), self.sites.precision
        derivative = self._site_gradient + self.first * (1 / spread - precision * spread)
        about_mean = self._site_gradient * spread * self.first - 1
        about_mean += self.second * (1 - precision * self.variance)
        return derivative, about_mean + derivative * (self.mean - offset)


def hermite_rule(variance: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and log-weights: more for a wider normal, under which a logistic curve is steeper."""
    return _hermite(7 if variance < 0.7 else 11 if variance < 2.5 else 21)


@cache
def _hermite(count: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, np.log(weights / weights.sum())


def _products(loadings: sparse.csr_array, levels: int) -> sparse.csr_array:
    """Each row's products of two loadings, at their place in its unit's (levels, levels) array."""
    entries = loadings.tocoo()
    row = one_hot(entries.row, loadings.shape[0])
    a, b = (row @ row.T).nonzero()
    places = (entries.row[a], entries.col[a] * levels + entries.col[b] % levels)
    shape = (loadings.shape[0], loadings.shape[1] * levels)
    return sparse.csr_array((entries.data[a] * entries.data[b], places), shape)
