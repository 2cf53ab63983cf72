"""A quadratic log-likelihood joined with the exact priors: its mode, its spread and its draws.

A *step* is a departure from the point of expansion, in the coefficients that move and, last, in
t = log(scale^2 + error_variance). The *ridge* is the coefficients' mean as a function of t.
"""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import Polynomial
from scipy.linalg import block_diag
from scipy.special import softmax

from bayes_bt.design.layout import Design
from bayes_bt.posterior.priors import Block, Priors

_GRID = 2001
_SMALLEST_SCALE = 1e-3


class SharedPriors:
    """The normal priors of the coefficients that judges share, and the scale of the tastes.

    Attributes
    ----------
    moved, scale
        The positions of the coefficients that are estimated, and of that scale.
    learned
        The blocks whose spread is learned too.
    """

    def __init__(self, design: Design, priors: Priors, *, flat: bool) -> None:
        self._priors, self._flat, self._size = priors, flat, len(design.shared_positions)
        blocks = priors.shared_blocks
        self.moved = design.free if flat else np.sort(np.hstack([b.positions for b in blocks]))
        self.learned = [block for block in blocks if block.prior.scale and not flat]
        own = priors.scales[f"{design.judge_effects[0].name}_scale"]
        self.scale, self._scale_prior = own.positions[0], own.prior.frozen()
        self._centre = priors.default_centre()[: self._size].copy()

    def natural(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The precision and the log-density's gradient, in the moved coefficients."""
        diagonal, named = np.zeros(self._size), self._priors.named
        for block in () if self._flat else self._priors.shared_blocks:
            spread = point[self.spread_of(block)] if block.prior.scale else block.prior.spread
            diagonal[block.positions] = spread**-2.0
        precision, values = np.diag(diagonal), point[: self._size]
        if not named or self._flat:
            gradient = diagonal * (self._centre - values)
        else:
            kept = np.eye(self._size) - named.directions.T @ named.directions
            precision = kept @ precision @ kept
            means, spreads = np.transpose([(p.location, p.spread) for p in named.values()])
            weighted = named.rows.T / spreads**2
            gradient = precision @ (self._centre - values) + weighted @ (
                means - named.rows @ values
            )
            precision += weighted @ named.rows
        return precision[np.ix_(self.moved, self.moved)], gradient[self.moved]

    def scale_log_density(self, scales: np.ndarray) -> np.ndarray:
        """The log prior of the tastes' scale."""
        return np.zeros_like(scales) if self._flat else self._scale_prior.logpdf(scales)

    def spread_of(self, block: Block) -> int:
        """The position of a block's learned spread."""
        return int(self._priors.scales[str(block.prior.scale)].positions[0])

    def centring(self) -> np.ndarray:
        """Takes the moved coefficients to themselves less the means that the data cannot see."""
        matrix = np.eye(self._size)
        for block in () if self._flat else self._priors.shared_blocks:
            if block.runs is not None:
                for run in block.positions.reshape(len(block.runs), -1):
                    matrix[np.ix_(run, run)] -= 1 / len(run)
        return matrix[np.ix_(self.moved, self.moved)]

    def spread_weights(self, block: Block, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A grid of a block's spread, and its posterior weights given each sum of squares."""
        freedom = len(block.positions) - (0 if block.runs is None else len(block.runs))
        reach = np.linspace(-7, 9, 400) / np.sqrt(2 * freedom)
        grid = np.sqrt(squares.mean() / freedom) * np.exp(reach)
        prior = self._priors[str(block.prior.scale)].frozen().logpdf(grid)
        logs = prior + (1 - freedom) * np.log(grid) - squares[:, None] / (2 * grid**2)
        return grid, softmax(logs, axis=1)

    def with_spreads(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The points, each with the learned spreads drawn given its coefficients."""
        for block in self.learned:
            at = np.searchsorted(self.moved, block.positions)
            centred = points[:, block.positions] @ self.centring()[np.ix_(at, at)]
            grid, weights = self.spread_weights(block, (centred**2).sum(1))
            below = (weights.cumsum(1)[:, :-1] < rng.random((len(points), 1))).sum(1)
            within = (grid[1] / grid[0]) ** rng.uniform(-0.5, 0.5, len(points))
            points[:, self.spread_of(block)] = grid[below] * within
        return points


class Expansion:
    """Coordinates about a point and, once it is settled, the posterior that they approximate."""

    def __init__(self, priors: SharedPriors, point: np.ndarray, error_variance: float) -> None:
        self._priors, self._point, self.error_variance = priors, point.copy(), error_variance
        self._total = point[priors.scale] ** 2 + error_variance

    def point_at(self, steps: np.ndarray) -> np.ndarray:
        """Parameter vectors, without the judges' effects."""
        points = np.tile(self._point, (*steps.shape[:-1], 1))
        points[..., self._priors.moved] += steps[..., :-1]
        points[..., self._priors.scale] = self._scale_at(steps[..., -1])
        return points

    def settle(self, gradient: np.ndarray, information: np.ndarray) -> None:
        """Take the log-likelihood's derivatives, and fit any learned spreads to them by EM."""
        self._centring = self._priors.centring()
        # Exactly nothing along the means that the data cannot see, where the priors are wide.
        seen = block_diag(self._centring, 1)
        self._gradient, self._information = seen @ gradient, seen @ information @ seen
        self._residual = np.zeros((3, len(gradient)))
        for _ in range(50):
            self._solve()
            if self._fit_spreads() < 0.002:
                break

    def correct(self, at: np.ndarray, residuals: np.ndarray) -> None:
        """Add to the gradient a quadratic in t, through these residuals at three values of it."""
        self._residual = np.linalg.solve(np.vander(at, increasing=True), residuals)
        self._solve()

    def tilt(self, gradient: np.ndarray) -> None:
        """Add a constant to the gradient."""
        self._residual[0] += gradient
        self._solve()

    def gradients(self, steps: np.ndarray) -> np.ndarray:
        """The quadratic's gradients, without any correction."""
        return np.asarray(self._gradient - steps @ self._information)

    def log_likelihood(self, steps: np.ndarray) -> np.ndarray:
        """The quadratic, up to a constant."""
        return np.asarray(((self._gradient - steps @ self._information / 2) * steps).sum(-1))

    def on_ridge(self, t: np.ndarray | float) -> np.ndarray:
        """The steps to the coefficients' mean at these values of t."""
        t = np.asarray(t)[..., None]
        return np.concatenate([t ** np.arange(3) @ self._ridge, t], axis=-1)

    def mode(self) -> np.ndarray:
        """The step to the highest density."""
        return self.on_ridge(self._grid[self._weights.argmax()])

    def mean(self) -> np.ndarray:
        """The step to the posterior mean of t."""
        return self.on_ridge(self._weights @ self._grid)

    def ridge(self, quantiles: Sequence[float] | np.ndarray) -> np.ndarray:
        """Steps along the ridge, to these quantiles of the scale."""
        below = self._weights.cumsum() - self._weights / 2
        return self.on_ridge(np.interp(quantiles, below, self._grid))

    def across(self, standard: np.ndarray) -> np.ndarray:
        """Steps at one scale, from standard normal values."""
        return np.column_stack([standard @ self._factor, np.zeros(len(standard))])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Independent steps from the posterior."""
        standard = rng.standard_normal((count, len(self._factor)))
        return self.ridge(rng.random(count)) + self.across(standard)

    def length(self, step: np.ndarray) -> float:
        """A step's largest part, in posterior standard deviations."""
        return float(abs(self._standardised(step)).max())

    def shifts(self, gradients: np.ndarray) -> np.ndarray:
        """How far adding each gradient would move each parameter, in standard deviations."""
        along = np.append(self._ridge[1], 1)
        given_scale = self.across(gradients[:, :-1] @ self._factor.T)
        return self._standardised(given_scale + np.outer(gradients @ along, along) * self._variance)

    def pooling_error(self) -> float:
        """The largest share of a block's variance that is error, which ties it to its spread."""
        variances = ((self._factor @ self._centring) ** 2).sum(0)
        return max(
            (
                variances[np.searchsorted(self._priors.moved, block.positions)].mean()
                / self._point[self._priors.spread_of(block)] ** 2
                for block in self._priors.learned
            ),
            default=0.0,
        )

    def posterior_information(self) -> np.ndarray:
        """The curvature at the mode, with the scale itself in the place of t."""
        information = self._information.copy()
        information[:-1, :-1] += self._priors.natural(self._point)[0]
        # At a scale of zero its error is not defined, so t's own stands in.
        scale = max(
            self._point[self._priors.scale], np.sqrt(self._total * np.sqrt(self._variance)) / 2
        )
        units = np.append(np.ones(len(information) - 1), 2 * scale / self._total)
        return np.asarray(information * np.outer(units, units))

    def _solve(self) -> None:
        """Integrate the coefficients out, which leaves a polynomial in t."""
        precision, prior_gradient = self._priors.natural(self._point)
        information = self._information
        strengths, axes = np.linalg.eigh(information[:-1, :-1] + precision)
        # Far from the mode a curvature may have the wrong sign, and its size still sets the step.
        self._factor = (axes / np.sqrt(np.maximum(abs(strengths), 1e-9))).T
        # The gradient at no step in the coefficients, as a polynomial in t.
        powers = self._residual.copy()
        powers[:2] += np.stack([self._gradient, -information[-1]])
        powers[0, :-1] += prior_gradient
        self._ridge = powers[:, :-1] @ self._factor.T @ self._factor
        derivative = powers[:, -1] - self._ridge @ information[:-1, -1]
        self.is_peak = bool(strengths[0] > 0 > derivative[1])
        derivative[1] = -max(abs(derivative[1]), 1e-9)
        peak, reach = -derivative[0] / derivative[1], 6 / np.sqrt(-derivative[1])
        ends = np.clip([min(peak, 0) - reach, max(peak, 0) + reach], -2, 2)
        lowest, highest = self._scale_at(ends)
        scales = np.linspace(lowest, highest, _GRID)
        self._grid = np.log((scales**2 + self.error_variance) / self._total)
        logs = Polynomial(derivative).integ()(self._grid) + self._priors.scale_log_density(scales)
        self._weights = softmax(logs)
        self._variance = self._weights @ (self._grid - self._weights @ self._grid) ** 2

    def _fit_spreads(self) -> float:
        """One EM step for each learned spread. Gives the largest relative change."""
        priors, change = self._priors, 0.0
        for block in priors.learned:
            centring = self._centring[:, np.searchsorted(priors.moved, block.positions)]
            mean = self.point_at(self.mode())[priors.moved] @ centring
            squares = mean @ mean + ((self._factor @ centring) ** 2).sum()
            grid, weights = priors.spread_weights(block, np.array([squares]))
            at, spread = priors.spread_of(block), float(weights[0] @ grid**-2) ** -0.5
            change, self._point[at] = max(change, abs(np.log(spread / self._point[at]))), spread
        return change

    def _scale_at(self, t: np.ndarray) -> np.ndarray:
        square = self._total * np.exp(t) - self.error_variance
        return np.sqrt(np.maximum(square, _SMALLEST_SCALE**2))

    def _standardised(self, steps: np.ndarray) -> np.ndarray:
        """Each reported coefficient's part of the steps, and t's, in its standard deviations."""
        loadings = np.vstack([self._factor, np.sqrt(self._variance) * self._ridge[1]])
        spreads = np.linalg.norm(loadings @ self._centring, axis=0)
        parts = steps[..., :-1] @ self._centring / np.maximum(spreads, 1e-12)
        return np.concatenate([parts, steps[..., -1:] / np.sqrt(self._variance + 1e-30)], axis=-1)
