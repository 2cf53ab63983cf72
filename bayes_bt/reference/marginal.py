"""The log-likelihood with normal effects on eta and on skipping integrated out.

Each unit (a judge, a group, or all the data for an effect of the objects) has effects sigma z. The
integral over z is taken by quasi-random nodes, centred and scaled by the Laplace approximation, so
it is exact for a normal integrand and corrects Laplace for the rest. The gradient is the posterior
mean of the complete-data gradient (Fisher), and the information follows Louis (1982).

The parameters are the rest of vector followed by each effect's sigma, whose sign does not matter.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_bt.design.effects import Effect, one_hot
from bayes_bt.design.layout import Design
from bayes_bt.errors import SpecError
from bayes_bt.quadrature import spherical_rule
from bayes_bt.reference.densities.base import Values
from bayes_bt.reference.rows import Problem, Rows, curvature, normalised
from bayes_bt.threads import in_threads

MAX_DIMENSION = 250
_WORK = 100_000  # rows times nodes in one batch


class Marginal:
    """The integrated log-likelihood of all the data."""

    def __init__(self, problem: Problem, effects: list[Effect]) -> None:
        design, data, effect = problem.design, problem.design.data, effects[0]
        owners, unit = np.zeros(effect.size, dtype=int), np.zeros(len(data), dtype=int)
        if effect.owners is not None:
            owners, unit = np.concatenate([np.asarray(e.owners) for e in effects]), data.judge
        elif isinstance(effect.levels, pd.MultiIndex):
            owners = np.asarray(effect.levels.codes[0], dtype=int)
            matrix, choice = effect.feeds["eta"](data)
            unit = owners[matrix.indices[matrix.indptr[:-1]]][choice]
        dimension = np.bincount(owners)
        length = np.bincount(unit, minlength=len(dimension))
        if dimension.max() > MAX_DIMENSION:
            fewer = "judges=JudgeEffects(skipping=False), or " if len(effects) > 1 else ""
            raise SpecError(
                f"fit_ml integrates over at most {MAX_DIMENSION} random effects at a time, and "
                f"this model has {dimension.max():,}. Use {fewer}judges=None, residual=False and "
                "no groups."
            )
        slots = np.concatenate([design.positions(e.name).ravel() for e in effects])
        channels = [channel for e in effects for channel in e.feeds]
        self._batches = []
        for size in np.unique(dimension):
            affordable = np.clip(
                problem.density.effort // len(data), 32, problem.density.most_nodes
            )
            wanted = max(affordable, 12 * size)
            n_nodes = 2 ** int(np.log2(wanted))
            alike = np.flatnonzero((dimension == size) & (length > 0))
            batch = np.cumsum(length[alike]) * n_nodes // _WORK
            for units in np.split(alike, np.flatnonzero(np.diff(batch)) + 1):
                rows = Rows(problem, np.flatnonzero(np.isin(unit, units)), design.not_random)
                own = np.flatnonzero(np.isin(owners, units))
                own = slots[own[np.argsort(owners[own], kind="stable")]]
                owner = np.searchsorted(units, unit[rows.rows])
                loadings = [
                    (name, design.matrix(name, rows.rows)[:, own] @ _only(own, design, e))
                    for name, e in zip(channels, effects, strict=True)
                ]
                self._batches.append(_Batch(rows, data.weight[rows.rows], owner, loadings, n_nodes))

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradients = self.gradients(point)
        return float(value.sum()), gradients.sum(0)

    def gradients(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's log-likelihood and its gradient, in no particular order."""
        found = in_threads(lambda batch: batch.integrate(point), self._batches)
        values, gradients = zip(*found, strict=True)
        return np.concatenate(values), np.vstack(gradients)

    def information(self, point: np.ndarray) -> np.ndarray:
        """Minus the Hessian."""
        found = in_threads(lambda batch: batch.integrate(point, information=True)[2], self._batches)
        return np.sum([*found], axis=0)


def _only(positions: np.ndarray, design: Design, effect: Effect) -> sparse.dia_array:
    """The matrix that keeps the columns of one effect, among those at these positions."""
    return sparse.diags_array(np.isin(positions, design.positions(effect.name)).astype(float))


class _Batch:
    """Units with the same number of effects. `loadings` has each effect's channel and matrix."""

    def __init__(
        self,
        rows: Rows,
        count: np.ndarray,
        owner: np.ndarray,
        loadings: list[tuple[str, sparse.csr_array]],
        nodes: int,
    ) -> None:
        self._rows, self._count, self._owner = rows, count, owner
        self._shape = (owner.max() + 1, loadings[0][1].shape[1] // (owner.max() + 1))
        self._loadings = loadings
        self._by_unit = one_hot(owner, self._shape[0])
        self._mode = np.zeros(self._shape)
        # Each unit turns the nodes differently, so that their errors average out.
        scatter = np.random.default_rng(rows.rows[0]).normal(size=(*self._shape, self._shape[1]))
        self._turns = np.linalg.qr(scatter)[0]
        self._nodes, log_weight = spherical_rule(self._shape[1], nodes)
        self._log_weight = log_weight + (self._nodes**2).sum(0) / 2

    def integrate(self, point: np.ndarray, *, information: bool = False) -> tuple[np.ndarray, ...]:
        rows, n_shared = self._rows, len(point) - len(self._loadings)
        values, sigmas = rows.values(point[:n_shared]), point[n_shared:]
        factor = np.linalg.cholesky(np.linalg.inv(self._laplace(values, sigmas)))
        z = self._mode[..., None] + factor @ self._turns @ self._nodes
        shifts = [(name, (m @ z.reshape(self._mode.size, -1)).T) for name, m in self._loadings]
        values["eta"] = np.broadcast_to(values["eta"], shifts[0][1].shape)
        for (name, shift), sigma in zip(shifts, sigmas, strict=True):
            values[name] = values[name] + sigma * shift
        value, derivatives = rows.terms(values)
        log_ratio = (self._log_weight - (z**2).sum(1) / 2).T
        log_ratio += np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(1)
        total, posterior = normalised((value * self._count) @ self._by_unit + log_ratio)
        weight = posterior[:, self._owner] * self._count
        by_scale = np.array(
            [(derivatives[name] * shift * self._count) @ self._by_unit for name, shift in shifts]
        )
        by_vector = sum(
            (self._by_unit.T * (weight * derivatives[name]).sum(0)) @ matrix
            for name, matrix in rows.matrices.items()
        )
        gradients = np.column_stack(
            [sparse.csr_array(by_vector).toarray(), (posterior * by_scale).sum(1).T]
        )
        if not information:
            return total, gradients
        curvatures = curvature(lambda at: rows.terms(at)[1], values, list(values), derivatives)
        complete = np.zeros((len(point), len(point)))
        complete[:n_shared, :n_shared] = rows.information(
            {k: (weight * b).sum(0) for k, b in curvatures.items()}, np.ones(1)
        )
        for at, (own, shift) in enumerate(shifts, n_shared):
            bends = {name: weight * shift * curvatures[own, name] for name in values}
            mixed = rows.pull({name: bend.sum(0) for name, bend in bends.items()})
            among = [(bends[name] * other).sum() for name, other in shifts]
            complete[at] = complete[:, at] = np.append(mixed, among)
        return total, gradients, complete - self._lost(derivatives, by_scale, posterior, gradients)

    def _lost(
        self,
        derivatives: Values,
        by_scale: np.ndarray,
        posterior: np.ndarray,
        gradients: np.ndarray,
    ) -> np.ndarray:
        """The posterior variance of the complete-data gradient."""
        n_units, size = gradients.shape
        each = np.zeros((n_units * size, len(posterior)))
        for name, matrix in self._rows.matrices.items():
            entries = matrix.tocoo()
            places = (self._owner[entries.row] * size + entries.col, entries.row)
            spread = sparse.csr_array((entries.data, places), (len(each), len(self._owner)))
            each += spread @ (derivatives[name] * self._count).T
        each = each.reshape(n_units, size, -1)
        each[:, -len(by_scale) :] = by_scale.transpose(2, 0, 1)
        centred = (each - gradients[..., None]) * np.sqrt(posterior.T)[:, None]
        return np.tensordot(centred, centred, ([0, 2], [0, 2]))

    def _laplace(self, values: Values, sigmas: np.ndarray) -> np.ndarray:
        """Move each unit's z to its mode, and return the curvature there: (units, size, size)."""
        scaled: dict[str, sparse.csr_array] = {}
        for (name, matrix), sigma in zip(self._loadings, sigmas, strict=True):
            scaled[name] = scaled.get(name, 0) + sigma * matrix

        def at(z: np.ndarray) -> Values:
            return values | {name: values[name] + m @ z.ravel() for name, m in scaled.items()}

        def height(z: np.ndarray) -> tuple[np.ndarray, Values]:
            value, derivatives = self._rows.terms(at(z))
            return (value * self._count) @ self._by_unit - (z**2).sum(1) / 2, derivatives

        z, size = self._mode, self._shape[1]
        for _ in range(50):
            value, derivatives = height(z)
            bends = curvature(lambda v: self._rows.terms(v)[1], at(z), [*scaled], derivatives)
            derivative, precision = -z, np.tile(np.eye(size), (len(z), 1, 1))
            # The curvature between channels is left out, which keeps the precision positive.
            for name, matrix in scaled.items():
                derivative += ((derivatives[name] * self._count) @ matrix).reshape(z.shape)
                bend = np.maximum(bends[name, name], 0) * self._count
                blocks = ((matrix.T * bend) @ matrix).tocoo()
                precision[blocks.row // size, blocks.row % size, blocks.col % size] += blocks.data
            step = np.linalg.solve(precision, derivative[..., None])[..., 0]
            if not (step * derivative).sum(1).max() > 1e-5:
                break
            for _ in range(20):
                if not (worse := ~(height(z + step)[0] >= value - 1e-9)).any():
                    break
                step[worse] /= 2
            z = z + step
        self._mode = np.nan_to_num(z)
        return precision
