"""Finishing a maximisation, and recording how well the maximum is determined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import Bounds, minimize

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

# Covariates are whitened, so this curvature is a standard error of 100 on the log-odds scale.
_FLAT = 1e-4


@dataclass(frozen=True)
class Optimum:
    """A maximum and the shape around it.

    Attributes
    ----------
    spread
        Rows whose outer products sum to the covariance of the determined directions.
    flat
        Unit rows along which the objective does not curve: a ridge, or a climb without end.
    """

    point: np.ndarray
    value: float
    spread: np.ndarray
    flat: np.ndarray
    converged: bool

    def read_at(self, at: np.ndarray) -> Self:
        """The same optimum with its positions in another order."""
        return replace(self, point=self.point[at], spread=self.spread[:, at], flat=self.flat[:, at])

    def within(self, point: np.ndarray, positions: np.ndarray) -> Self:
        """The same optimum inside a longer vector, of which it moved only these positions."""

        def padded(rows: np.ndarray) -> np.ndarray:
            wide = np.zeros((len(rows), len(point)))
            wide[:, positions] = rows
            return wide

        return replace(self, point=point, spread=padded(self.spread), flat=padded(self.flat))


def differenced(objective: Objective, point: np.ndarray, step: float = 1e-5) -> np.ndarray:
    """Minus the Hessian, by central differences of the gradient."""
    shifts = step * np.eye(len(point))
    rows = np.array([objective(point - shift)[1] - objective(point + shift)[1] for shift in shifts])
    return (rows + rows.T) / (4 * step)


def split_curvature(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Optimum.spread` and `Optimum.flat` for an information matrix."""
    strengths, axes = np.linalg.eigh(information)
    firm = strengths > max(_FLAT, 1e-10 * strengths[-1])
    return (axes[:, firm] / np.sqrt(strengths[firm])).T, axes[:, ~firm].T


def restricted(
    objective: Objective, point: np.ndarray, moved: np.ndarray
) -> tuple[Objective, Callable[[np.ndarray], np.ndarray]]:
    """The objective in some positions only, and the function that puts them back in the point."""

    def place(values: np.ndarray) -> np.ndarray:
        whole = point.copy()
        whole[moved] = values
        return whole

    def narrowed(values: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(place(values))
        return value, gradient[moved]

    return narrowed, place


def ascend(
    objective: Objective, start: np.ndarray, tolerance: float, reach: np.ndarray | None = None
) -> np.ndarray:
    """A local maximum within reach by L-BFGS, stopping when no derivative exceeds the tolerance."""
    floor = objective(start)[0]

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(point)
        # The line search backs away from a bad finite value, but gives up on an infinite one.
        return floor - np.fmax(value, floor - 1e3 - abs(floor)), -np.nan_to_num(gradient)

    options = {"gtol": tolerance, "ftol": 0, "maxiter": 300, "maxcor": 20}
    bounds = None if reach is None else Bounds(start - reach, start + reach)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(found.x)


def newton(
    objective: Objective,
    start: np.ndarray,
    information: Callable[[np.ndarray], np.ndarray] | None = None,
    noise: float = 0.0,
) -> Optimum:
    """Newton's method, until a further step would gain nothing.

    SciPy's methods stop on the size of the gradient, which cannot tell a maximum from a slow climb
    toward infinity. Stopping on the expected gain leaves such a climb with no curvature, so that it
    is reported as flat. `noise` is how far the value may fall on a good step. With noise, the
    information is not quite the gradient's derivative, so it is corrected along the last step.
    """
    point, (value, gradient), gain = start, objective(start), np.inf
    step, change = np.zeros((2, len(start)))
    for _ in range(100):
        curvature = differenced(objective, point) if information is None else information(point)
        if not np.isfinite(curvature).all():
            return Optimum(point, value, np.empty((0, len(point))), np.eye(len(point)), False)
        if noise and min(step @ change, step @ (bent := curvature @ step)) > 0:
            curvature += np.outer(change, change) / (step @ change)
            curvature -= np.outer(bent, bent) / (step @ bent)
        strengths, axes = np.linalg.eigh(curvature)
        step = axes @ (axes.T @ gradient / np.maximum(abs(strengths), 1e-9 * max(strengths[-1], 1)))
        earlier, gain = gain, step @ gradient
        # A ridge looks slightly curved until the last of the gradient is gone.
        if max(gain, earlier if strengths[0] < 0.1 else 0) < 1e-10 + noise / 100:
            break
        step /= max(1, abs(step).max() / 3)
        for _ in range(30):
            trial = objective(point + step)
            if trial[0] >= value - 1e-13 * abs(value) - noise:
                break
            step /= 2
        else:
            break
        point, change, (value, gradient) = point + step, gradient - trial[1], trial
    peak = strengths[0] > -max(100 * _FLAT, 1e-8 * strengths[-1])
    return Optimum(
        point, value, *split_curvature(curvature), bool(gain < 1e-4 + noise / 10 and peak)
    )


def highest(optima: Sequence[Optimum], ties_are_flat: bool) -> Optimum:
    """The best of several climbs. Equal heights at different points can mark the way as flat."""
    best = max(
        optima, key=lambda found: np.nan_to_num(found.value, nan=-np.inf) + 1e-6 * found.converged
    )
    gaps = [found.point - best.point for found in optima if abs(found.value - best.value) < 1e-7]
    ways = [gap / np.linalg.norm(gap) for gap in gaps if ties_are_flat and abs(gap).max() > 0.1]
    return replace(best, flat=np.vstack([best.flat, *ways]))
