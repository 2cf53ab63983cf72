"""Integrating one group's shifts out of the likelihood, around its judges' own integrals.

The shifts are importance-sampled at fixed nodes. The proposal is a Laplace approximation with the
tastes eliminated. It is fitted once: its mean then follows each point's eta, and its precision
each point's scales.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from bayes_bt.algebra import log_sum_exp
from bayes_bt.design.effects import one_hot
from bayes_bt.engine.judge_integral import JudgeIntegral
from bayes_bt.engine.node_error import node_error
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.posterior.parts import Cells
from bayes_bt.posterior.priors import Priors
from bayes_bt.quadrature import spherical_rule

# For the shifts alone; and for the shifts and each judge, where the two counts multiply.
_NODES, _OUTER_NODES, _INNER_NODES, _FINE_DRAWS = 32, 16, 8, 8
_AT_ONCE = 1_000_000
_STEP, _SMALLEST_SCALE = 1e-3, 0.02


class GroupIntegral:
    """The likelihood of some rows, with some shifts of groups integrated out.

    Parameters
    ----------
    given
        The cells whose judges' effects are read from the points.
    strangers
        The likelihood of the other rows, if any, whose judges' effects are integrated out.
    positions, scales
        Where each shift is in a parameter vector, and where its scale is.
    centre
        The point at which the proposal is fitted.
    """

    def __init__(
        self,
        given: list[Cells],
        strangers: Likelihood | None,
        priors: Priors,
        positions: np.ndarray,
        scales: np.ndarray,
        centre: np.ndarray,
    ) -> None:
        self._given, self._positions, self._scales = given, positions, scales
        self._n_scales = len(priors.scales)
        parts = given + (strangers.cells() if strangers else [])
        self._shifted = [part for part in parts if len(part) and "eta" in part.shared]
        self._loadings = {id(part): _on(part, positions) for part in self._shifted}
        self._centre = centre = self._without_shifts(centre[None])
        shifts = self._fit_proposal(priors)
        self._judges: JudgeIntegral | None = None
        if strangers:
            self._n_shared = len(strangers.design.shared_positions)
            at_mode = self._with_shifts(centre, shifts[None, None])[0]
            self._judges = JudgeIntegral(strangers, priors, at_mode)
            self._recentre()

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The log-likelihood at each point."""
        nodes = _OUTER_NODES if self._judges else _NODES
        error = node_error(self._log_integrals, points, nodes, _FINE_DRAWS)
        if self._judges:
            error = error + node_error(self._at_proposal_mean, points, _INNER_NODES, _FINE_DRAWS)
        return np.asarray(self._log_integrals(points, nodes) - error)

    def _log_integrals(self, points: np.ndarray, nodes: int) -> np.ndarray:
        size = len(self._positions)
        standard, log_weight = spherical_rule(size, nodes)
        log_weight = log_weight + (standard**2).sum(0) / 2
        width = sum(map(len, self._shifted)) + (self._n_shared if self._judges else 0)
        step, found = max(_AT_ONCE // (nodes * width + size**2), 1), []
        for start in range(0, len(points), step):
            chunk = self._without_shifts(points[start : start + step])
            mean, root = self._proposal(chunk)
            z = mean[:, None] + (root @ standard).swapaxes(1, 2)
            ratio = self._log_likelihoods(chunk, z * chunk[:, None, self._scales], _INNER_NODES)
            log_volume = np.log(np.einsum("pii->pi", root)).sum(1)
            found.append(log_sum_exp(ratio - (z * z).sum(2) / 2 + log_weight, -1) + log_volume)
        return np.concatenate(found)

    def _proposal(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and a triangular root of the covariance, in units of each point's scales."""
        scale = points[:, self._scales]
        precision = scale[:, :, None] * self._information * scale[:, None] + np.eye(scale.shape[1])
        root = np.linalg.inv(np.linalg.cholesky(precision)).swapaxes(1, 2)
        pull = scale * (self._pull - (self._response @ self._eta(points)).T)
        return (root @ (root.swapaxes(1, 2) @ pull[..., None]))[..., 0], root

    def _at_proposal_mean(self, points: np.ndarray, nodes: int) -> np.ndarray:
        points = self._without_shifts(points)
        shifts = self._proposal(points)[0] * points[:, self._scales]
        return self._log_likelihoods(points, shifts[:, None], nodes)[:, 0]

    def _log_likelihoods(self, points: np.ndarray, shifts: np.ndarray, nodes: int) -> np.ndarray:
        """(points, sets), for shifts (points, sets, shifts) and this many nodes for each judge."""
        total = np.zeros(shifts.shape[:2])
        for part in self._given:
            values = {name: value[..., None] for name, value in part.values(points).items()}
            if "eta" in values:
                moved = self._loadings[id(part)] @ shifts.reshape(total.size, -1).T
                values["eta"] = values["eta"] + moved.reshape(-1, *total.shape)
            total += part.log_likelihood(values).sum(0)
        if self._judges:
            by_judge = self._judges.by_judge(self._with_shifts(points, shifts), nodes)
            total += by_judge.sum(1).reshape(total.shape)
        return total

    def _fit_proposal(self, priors: Priors) -> np.ndarray:
        """Climb to the joint mode of the shifts and the tastes, and give the shifts there."""
        parts, centre, size = self._shifted, self._centre, len(self._positions)
        of_shifts = sparse.vstack([self._loadings[id(part)] for part in parts], format="csr")
        of_tastes = sparse.vstack(
            [part.own.get("eta", sparse.csr_array((len(part), part.size))) for part in parts], "csr"
        )
        of_tastes = of_tastes[:, np.unique(of_tastes.nonzero()[1])]
        loadings, n_tastes = sparse.hstack([of_shifts, of_tastes], "csr"), of_tastes.shape[1]
        scales = self._scales
        if n_tastes:
            scales = np.append(scales, priors.scales["taste_scale"].positions.repeat(n_tastes))
        prior = np.maximum(abs(centre[0, scales]), _SMALLEST_SCALE) ** -2
        values, ends = [part.values(centre) for part in parts], np.cumsum([*map(len, parts)])

        def around(effects: np.ndarray) -> np.ndarray:
            """(cells, 3): the log-likelihoods a step below eta, at it, and a step above."""
            moved = np.split((loadings @ effects)[:, None] + [-_STEP, 0, _STEP], ends[:-1])
            each = zip(parts, values, moved, strict=True)
            return np.vstack([p.log_likelihood(v | {"eta": v["eta"] + m}) for p, v, m in each])

        def height(effects: np.ndarray) -> float:
            return float(around(effects)[:, 1].sum() - prior @ effects**2 / 2)

        effects = np.zeros(len(prior))
        for _ in range(50):
            below, at, above = around(effects).T
            weights = sparse.diags_array(((2 * at - below - above) / _STEP**2).clip(0))
            curvature = (loadings.T @ weights @ loadings + sparse.diags_array(prior)).tocsc()
            gradient = loadings.T @ (above - below) / (2 * _STEP) - prior * effects
            step, start = splu(curvature).solve(gradient), height(effects)
            while gradient @ step > 1e-4 and not height(effects + step) > start:
                step /= 2
            effects += step
            if gradient @ step <= 1e-4:
                break

        # How the gradient in the shifts falls as eta rises, once the tastes have taken their share.
        self._response = (weights @ of_shifts).T.tocsr()
        if n_tastes:
            absorbed = splu(curvature[size:, size:]).solve(curvature[size:, :size].toarray())
            self._response = self._response - (weights @ (of_tastes @ absorbed)).T
        self._information = sparse.csr_array(self._response @ of_shifts).toarray()
        self._set_gradient(effects[:size], prior[:size] * effects[:size])
        return effects[:size]

    def _recentre(self) -> None:
        """Move to the integrand's own mode. The joint one falls short, as tastes blur answers."""
        centre = self._centre
        steps = _STEP * np.eye(len(self._positions))
        for _ in range(3):
            shifts = self._proposal(centre)[0][0] * centre[0, self._scales]
            probes = shifts + np.vstack([steps, -steps])
            above, below = self._log_likelihoods(centre, probes[None], _NODES).reshape(2, -1)
            self._set_gradient(shifts, (above - below) / (2 * _STEP))

    def _set_gradient(self, shifts: np.ndarray, gradient: np.ndarray) -> None:
        """Have the normal approximation take this gradient at these shifts of the centre."""
        at_centre = self._response @ self._eta(self._centre)[:, 0]
        self._pull = gradient + self._information @ shifts + at_centre

    def _eta(self, points: np.ndarray) -> np.ndarray:
        """(cells, points), less all that is integrated out."""
        return np.vstack([p.shared["eta"] @ points[:, p.shared_positions].T for p in self._shifted])

    def _without_shifts(self, points: np.ndarray) -> np.ndarray:
        points = points.astype(float)
        points[:, self._positions] = 0
        return points

    def _with_shifts(self, points: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """(points * sets, size): what the judges share, with each set of shifts in place."""
        shared = np.hstack([points[:, : self._n_shared], points[:, -self._n_scales :]])
        shared = shared.repeat(shifts.shape[1], axis=0)
        shared[:, self._positions] = shifts.reshape(len(shared), -1)
        return shared


def _on(part: Cells, positions: np.ndarray) -> sparse.csr_array:
    """(cells, positions): how eta loads on these parameters."""
    read = one_hot(part.shared_positions, part.size)
    return part.shared["eta"] @ read[:, positions]
