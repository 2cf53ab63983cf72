"""Integrating the judges' effects out of the likelihood.

Each unit's integral is taken by importance sampling at fixed quasi-random nodes, so it is a smooth
function of the parameters that all judges share. The proposal is the sites' normal approximation,
which follows those parameters, so the sites are fitted only once.

Where judges have a single effect, the sites also give the integral's derivatives, draws of the
effects, and the density of each answer given its judge's others.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from bayes_bt.algebra import log_sum_exp
from bayes_bt.design.effects import one_hot
from bayes_bt.engine.sites import Approximation, Channels, Tilted, hermite_rule, without_sites
from bayes_bt.engine.units import Units, batches
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.posterior.parts import Cells
from bayes_bt.posterior.priors import Priors
from bayes_bt.quadrature import spherical_rule
from bayes_bt.threads import in_threads

_AT_ONCE = 60_000  # cells times points times nodes, so that the arrays stay in the cache
_STEP = 1e-6
# Sites are undefined at a scale of zero, and hardly change below this one.
_LEAST_SCALE = 0.02
# With fewer batches, threads cost more than they gain.
_MANY_BATCHES = 20


class JudgeIntegral:
    """Each judge's likelihood as a function of the shared parameters alone.

    Its `points` are parameter vectors (points, size), with or without the judges' effects.

    Parameters
    ----------
    centre
        The point at which the sites are fitted. With none, `gradients` fits them as it goes.
    by_row
        Whether every row of the data is a cell of its own, as `left_out` needs.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        priors: Priors,
        centre: np.ndarray | None,
        *,
        by_row: bool = False,
        threads: int = 1,
    ) -> None:
        self._design, self._priors = likelihood.design, priors
        found = batches(self._design, likelihood.cells(by_row=by_row))
        self._batches = [_Batch(units, priors, centre, seed) for seed, units in enumerate(found)]
        self._threads = threads if len(self._batches) > _MANY_BATCHES else 1
        if centre is not None:
            for batch in self._batches:
                batch.fit_sites(centre)

    def by_judge(self, points: np.ndarray, nodes: int) -> np.ndarray:
        """(points, judges): the log-likelihoods, from this many nodes for each unit."""
        total = np.zeros((len(self._design.data.judges), len(points)))
        found = self._each(lambda batch: batch.log_integrals(points, nodes))
        for batch, values in zip(self._batches, found, strict=True):
            np.add.at(total, batch.units.judges, values)
        return total.T

    def gradients(self, points: np.ndarray, rate: float = 1) -> np.ndarray:
        """(points, shared parameters + 1): the total's gradient, last of all in the log scale.

        Every point starts from the present sites, so that differences between points are exact
        even before the sites have settled. The sites then stay as the first point left them.
        """
        # A precision scales every site. With two updates they lag, and its SD is 4% too wide.
        has_precision = any(effect.hints.measured_by for effect in self._design.shared_effects)
        updates = 3 if has_precision else 2
        return np.sum([*self._each(lambda batch: batch.gradients(points, rate, updates))], axis=0)

    def site_information(self, point: np.ndarray) -> np.ndarray:
        """The total's curvature in the shared parameters, through the shifted channel alone."""
        size = len(self._design.shared_positions)
        total = np.zeros((size, size))
        for own in self._each(lambda batch: batch.site_information(point)):
            total += own
        return total

    def error_variance(self) -> float:
        """The variance with which an effect is measured, weighted by what it says of the scale."""
        first, second = np.sum([*self._each(_Batch.information_traces)], axis=0)
        return float(first / second) if second else 1.0

    def with_effects(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Whole parameter vectors, each with one draw of the judges' effects."""
        design, n_shared = self._design, len(self._design.shared_positions)
        (effect,) = design.judge_effects
        whole = np.empty((len(points), self._priors.size), points.dtype)
        whole[:, :n_shared], whole[:, design.size :] = points[:, :n_shared], points[:, n_shared:]
        # From the prior first, which stands wherever the answers say nothing.
        scale = points[:, self._priors.scales[f"{effect.name}_scale"].positions]
        for own, spread in zip(whole, scale, strict=True):
            own[design.slices[effect.name]] = spread * rng.standard_normal(effect.size)
        for batch in self._batches:
            batch.condition(whole)
        return whole

    def left_out(self, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(points, rows): the log-density of one answer in each row, given its judge's others."""
        weight = self._design.data.weight
        wanted, place = np.unique(rows, return_inverse=True)
        total: np.ndarray = np.zeros((len(wanted), len(points)))
        for batch in self._batches:
            for at, part in enumerate(batch.units.parts):
                cells = np.flatnonzero(np.isin(part.row, wanted))
                own, step = part.row[cells], max(4 * _AT_ONCE // (7 * len(cells) + len(part)), 1)
                for start in range(0, len(points) if len(cells) else 0, step):
                    chunk = slice(start, start + step)
                    found = batch.left_out(at, cells, points[chunk], weight[own, None])
                    total[np.searchsorted(wanted, own), chunk] += found
        return total[place].T

    def _each[T](self, function: Callable[[_Batch], T]) -> Iterator[T]:
        return in_threads(function, self._batches, self._threads)


class _Batch:
    """Units of one shape, with an approximation for each of their effects."""

    def __init__(self, units: Units, priors: Priors, centre: np.ndarray | None, seed: int) -> None:
        self.units, self._parts, self._seed = units, units.parts, seed
        self._approximations = [*_by_channel(units, priors, centre)]

    def fit_sites(self, point: np.ndarray) -> None:
        """Update all the sites together, until they match each cell's tilted moments."""
        values = self._values(point[None])
        scales = [max(abs(float(point[own.scale])), _LEAST_SCALE) for own in self._approximations]
        for _ in range(50):
            # Sites that move together could overshoot, so each goes only part of the way.
            gaps = [self._update(at, values, scales, 0.7)[1] for at in range(len(scales))]
            if max(gaps, default=0) < 0.01:
                break

    def log_integrals(self, points: np.ndarray, nodes: int) -> np.ndarray:
        """(units, points)."""
        standard, log_weight = self._nodes(nodes)
        summing = [one_hot(owner, len(self.units.judges)).T.tocsr() for owner in self.units.owners]
        step = max(_AT_ONCE // (len(log_weight) * sum(map(len, self._parts))), 1)
        chunks = [points[start : start + step] for start in range(0, len(points), step)]
        ratios = (self._log_ratios(chunk, standard, summing) for chunk in chunks)
        return np.hstack([log_sum_exp(ratio + log_weight, -1) for ratio in ratios])

    def gradients(self, points: np.ndarray, rate: float, updates: int) -> np.ndarray:
        """See `JudgeIntegral.gradients`."""
        start, found = self._approximations, []
        for point in points[::-1]:
            self._approximations = list(start)
            found.append(self._gradient(point, rate, updates))
        return np.array(found[::-1])

    def site_information(self, point: np.ndarray) -> np.ndarray | float:
        """X'WX - X'WZ C Z'WX, for shared loadings X, own ones Z and the effects' covariance C."""
        if not self._approximations:
            return 0.0
        (own,) = self._approximations
        (channel,) = own.effect.shifts
        direct, cross = 0, 0
        for sites in own.sites:
            shared = self._parts[sites.part].shared[channel]
            weighted = sparse.diags_array(sites.precision) @ shared
            direct, cross = direct + shared.T @ weighted, cross + sites.loadings.T @ weighted
        direct, cross = sparse.csr_array(direct), sparse.csr_array(cross)
        absorbed = own.covariance(point[own.scale]) @ cross.toarray().reshape(
            *own.positions.shape, -1
        )
        return np.asarray(direct - cross.T @ absorbed.reshape(own.positions.size, -1))

    def information_traces(self) -> np.ndarray:
        """The sum of the information's eigenvalues, and of their squares."""
        if not self._approximations:
            return np.zeros(2)
        information = self._approximations[0].information()
        return np.array([np.einsum("uii->", information), (information**2).sum()])

    def condition(self, whole: np.ndarray) -> None:
        """Turn draws of the effects from their prior into draws from their posterior, in place."""
        step = max(10 * _AT_ONCE // sum(map(len, self._parts)), 1)
        for own in self._approximations:
            for start in range(0, len(whole), step):
                points = whole[start : start + step]
                scale, drawn = points[:, own.scale].astype(float), points.T[own.positions]
                mean, variance = own.moments(self._values(points), scale)
                along_axes = own.axes[1].swapaxes(1, 2) @ drawn
                change = scale * mean + (np.sqrt(variance) - 1) * along_axes
                points.T[own.positions] = drawn + own.from_axes(change)

    def left_out(
        self, at: int, cells: np.ndarray, points: np.ndarray, count: np.ndarray
    ) -> np.ndarray:
        """(cells, points): one answer's likelihood, averaged over the effects without its site."""
        part = self._parts[at].take(cells)
        values = part.values(points)
        if not self._approximations:
            return part.log_likelihood(values) / count
        (own,) = self._approximations
        (sites,) = (sites for sites in own.sites if sites.part == at)
        scale = points[:, own.scale].astype(float)
        mean, variance = (
            m[self.units.owners[at][cells]] for m in own.moments(self._values(points), scale)
        )
        loadings = sites.loadings[cells] @ own.axes[1].reshape(own.positions.size, -1)
        values = own.shifted(values, scale * np.einsum("ca,cap->cp", loadings, mean))
        variance = scale**2 * np.einsum("ca,cap->cp", loadings**2, variance)
        # The mean of likelihood / site, over the mean of 1 / site, which has a closed form.
        precision = sites.precision[cells, None] / count
        gradient = sites.pull[cells, None] / count - precision * own.offset(values)
        nodes, log_weights = hermite_rule(variance.max())
        shift = np.sqrt(variance)[:, None] * nodes[:, None]
        at_nodes = own.shifted({name: value[:, None] for name, value in values.items()}, shift)
        site = shift * (gradient[:, None] - precision[:, None] / 2 * shift)
        ratio = part.log_likelihood(at_nodes) / count[:, None] - site + log_weights[:, None]
        kept = np.maximum(1 - precision * variance, 1e-12)
        return np.asarray(
            log_sum_exp(ratio, 1) + (np.log(kept) - gradient**2 * variance / kept) / 2
        )

    def _values(self, points: np.ndarray) -> list[Channels]:
        return [part.values(points) for part in self._parts]

    def _update(
        self, at: int, values: list[Channels], scales: list[float], rate: float
    ) -> tuple[list[Tilted], float]:
        """Update one effect's sites, with the others at their means. Gives the largest gap too."""
        at_means, covariances = list(values), []
        for each, scale in zip(self._approximations, scales, strict=True):
            covariances.append(each.covariance(scale))
            each.add_shifts(at_means, covariances[-1] @ each.pull(values))
        own, covariance = self._approximations[at], covariances[at].ravel()
        tilted = [
            Tilted(own, s, self._parts[s.part], at_means[s.part], s.products @ covariance)
            for s in own.sites
        ]
        sites, gaps = zip(*(each.matched(rate) for each in tilted), strict=True)
        self._approximations[at] = own.with_sites([*sites])
        return tilted, max(gaps)

    def _gradient(self, point: np.ndarray, rate: float, updates: int) -> np.ndarray:
        """The mean of the log-likelihood's gradient under each cell's tilted distribution."""
        values = self._values(point[None])
        gradient = np.zeros(len(self._parts[0].shared_positions) + 1)
        if not self._approximations:
            for part, own in zip(self._parts, values, strict=True):
                own = {name: value.T for name, value in own.items()}
                exact = part.log_likelihood(own, cells_last=True)
                gradient[:-1] += _differenced(part, own, exact, 1.0, [*part.shared])
            return gradient
        (effect,) = self._approximations
        (channel,), scales = effect.effect.shifts, [float(point[effect.scale])]
        for _ in range(updates - 1):
            self._update(0, values, scales, rate)
        for tilted in self._update(0, values, scales, rate)[0]:
            part, own = self._parts[tilted.sites.part], values[tilted.sites.part]
            by_channel, by_log_scale = tilted.gradients(own[channel][:, 0])
            others = [name for name in part.shared if name != channel]
            gradient[:-1] += by_channel @ part.shared[channel]
            gradient[:-1] += _differenced(part, tilted.values, tilted.exact, tilted.weights, others)
            gradient[-1] += by_log_scale.sum()
        return gradient

    def _nodes(self, count: int) -> tuple[list[np.ndarray], np.ndarray]:
        """Each effect's nodes (units, axes, 1, nodes), and their log-weights."""
        if not self._approximations:
            return [], np.zeros(1)
        ends = np.cumsum([each.dimension for each in self._approximations])
        nodes, log_weight = spherical_rule(int(ends[-1]), count)
        # Each unit turns the nodes differently, so that the units' errors average out.
        shape = (len(self.units.judges), ends[-1], ends[-1])
        turned = np.linalg.qr(np.random.default_rng(self._seed).normal(size=shape))[0] @ nodes
        return np.split(turned[:, :, None], ends[:-1], axis=1), log_weight + (nodes**2).sum(0) / 2

    def _log_ratios(
        self, points: np.ndarray, standard: list[np.ndarray], summing: list[sparse.csr_array]
    ) -> np.ndarray:
        """(units, points, nodes): the log of the integrand times the proposal's volume."""
        values = self._values(points)
        at_nodes = [{name: value[..., None] for name, value in own.items()} for own in values]
        total = np.zeros((len(self.units.judges), len(points), 1))
        for each, nodes in zip(self._approximations, standard, strict=True):
            scales = (points[:, each.scales] / each.ratios).T
            mean, variance = each.moments(values, np.sqrt((scales**2).mean(0)))
            z = mean[..., None] + np.sqrt(variance)[..., None] * nodes
            total = total + (np.log(variance).sum(1)[..., None] - (z * z).sum(1)) / 2
            each.add_shifts(at_nodes, each.from_axes(z) * abs(scales[..., None]))
        for part, by_unit, own in zip(self._parts, summing, at_nodes, strict=True):
            terms = np.broadcast_to(part.log_likelihood(own), (len(part), *total.shape[1:]))
            total += (by_unit @ terms.reshape(len(part), -1)).reshape(total.shape)
        return total


def _by_channel(units: Units, priors: Priors, centre: np.ndarray | None) -> Iterator[Approximation]:
    """An approximation, with no sites yet, for the effects that shift each channel."""
    for shifts in dict.fromkeys(tuple(effect.shifts.items()) for effect, _ in units.positions):
        alike = [(e, at) for e, at in units.positions if tuple(e.shifts.items()) == shifts]
        scales = np.concatenate(
            [priors.scales[f"{e.name}_scale"].positions.repeat(at.shape[1]) for e, at in alike]
        )
        sizes = np.ones(len(scales)) if centre is None else abs(centre[scales]).clip(_LEAST_SCALE)
        positions = np.hstack([at for _, at in alike])
        yield without_sites(alike[0][0], scales, sizes / sizes[0], positions, units.parts)


def _differenced(
    part: Cells, values: Channels, exact: np.ndarray, weights: np.ndarray | float, names: list[str]
) -> np.ndarray | float:
    """The weighted gradient through these channels, each (nodes, cells), by forward differences."""
    gradient: np.ndarray | float = 0.0
    for name in names:
        moved = part.log_likelihood(values | {name: values[name] + _STEP}, cells_last=True)
        by_cell, matrix = (weights * (moved - exact)).sum(0) / _STEP, part.shared[name]
        gradient = (
            gradient + (by_cell if matrix.shape[0] > 1 else by_cell.sum(keepdims=True)) @ matrix
        )
    return gradient
