"""Integrating a judge's effects out of that judge's likelihood, by importance sampling.

Write z for the judge's effects in units of their scales, and q for a normal approximation to their
posterior given the shared parameters. With

    w = p(answers | z) N(z; 0, 1) / q(z)

the mean of w over z from q is the integrated likelihood. The posterior mean of 1 / w is the
reciprocal of the judge's leave-out predictive density (Gelfand and Dey, 1994), so log w at the
posterior's own draws can stand in for the integrated log-likelihood in PSIS-LOO.
"""

import numpy as np
from scipy.linalg import solve_triangular

from bayes_bt.errors import SpecError
from bayes_bt.results.posterior import Posterior

MAX_EFFECTS = 250
_MAX_REGRESSORS = 40
# Each use wants the proposal's tails on the safe side: lighter for 1 / w, and heavier for w.
_TAIL_MARGIN = 0.25


class JudgeProposal:
    """The densities q. Each half of the draws is weighed by a q fitted to the other half."""

    def __init__(self, fit: Posterior) -> None:
        design, scales, self._points = fit.model.design, fit.model.priors.scales, fit.points
        own = [effect for effect in design.effects.values() if effect.owners is not None]
        self._positions = np.concatenate([design.positions(e.name).ravel() for e in own])
        self._scale = np.concatenate(
            [np.repeat(scales[f"{e.name}_scale"].positions, e.size) for e in own]
        )
        owners = np.concatenate([np.asarray(effect.owners) for effect in own])
        sizes = np.bincount(owners)
        if sizes.max() > min(MAX_EFFECTS, len(self._points) // 8):
            raise SpecError(
                f"A judge has {sizes.max():,} effects. Leaving judges out takes at most "
                f"{MAX_EFFECTS}, and eight draws for each; use unit='comparison', or more draws."
            )
        self._slots = np.split(np.argsort(owners, kind="stable"), np.cumsum(sizes)[:-1])
        shared = np.setdiff1d(np.arange(design.size), self._positions)
        few = len(shared) <= min(_MAX_REGRESSORS, len(self._points) // 50)
        self._shared = shared if few else shared[:0]
        self._halves = np.array_split(np.arange(len(self._points)), 2)
        self._regressors = self._features(self._points)
        self._solvers = [np.linalg.pinv(self._regressors[half], 1e-8) for half in self._halves]

    def log_ratios(self, points: np.ndarray, judges: np.ndarray) -> np.ndarray:
        """(points, judges): log N(z) - log q(z), for the fit's own draws, in their order."""
        ratios, features = np.empty((len(points), len(judges))), self._features(points)
        for at, judge in enumerate(judges):
            z = self._standardised(points, judge)
            for half, rows in enumerate(np.array_split(np.arange(len(points)), 2)):
                slopes, factor = self._fitted(judge, 1 - half, -_TAIL_MARGIN)
                noise = solve_triangular(factor, (z[rows] - features[rows] @ slopes).T, lower=True)
                ratios[rows, at] = _log_ratio(z[rows], noise.T, factor)
        return ratios

    def redraw(
        self, points: np.ndarray, judges: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Other draws with these judges' effects taken from q, and their `log_ratios`."""
        points, features = points.copy(), self._features(points)
        ratios = np.empty((len(points), len(judges)))
        for at, judge in enumerate(judges):
            slots = self._slots[judge]
            slopes, factor = self._fitted(judge, 0, _TAIL_MARGIN)
            noise = rng.standard_normal((len(points), len(slots)))
            z = features @ slopes + noise @ factor.T
            points[:, self._positions[slots]] = z * points[:, self._scale[slots]]
            ratios[:, at] = _log_ratio(z, noise, factor)
        return points, ratios

    def _features(self, points: np.ndarray) -> np.ndarray:
        scales = points[:, np.unique(self._scale)]
        return np.hstack([np.ones((len(points), 1)), scales, points[:, self._shared]], dtype=float)

    def _standardised(self, points: np.ndarray, judge: int) -> np.ndarray:
        slots = self._slots[judge]
        return points[:, self._positions[slots]] / points[:, self._scale[slots]]

    def _fitted(self, judge: int, half: int, margin: float) -> tuple[np.ndarray, np.ndarray]:
        """q's regression on the shared parameters, and the Cholesky factor of its covariance."""
        rows = self._halves[half]
        z = self._standardised(self._points, judge)[rows]
        slopes = self._solvers[half] @ z
        left = z - self._regressors[rows] @ slopes
        widening = 1 + margin / np.sqrt(z.shape[1])
        return slopes, np.linalg.cholesky(widening * left.T @ left / len(rows))


def _log_ratio(z: np.ndarray, noise: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return ((noise**2).sum(1) - (z**2).sum(1)) / 2 + np.log(factor.diagonal()).sum()
