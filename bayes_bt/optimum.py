"""Finishing a maximisation, and recording how well the maximum is determined."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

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


def newton(
    objective: Objective,
    start: np.ndarray,
    information: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Optimum:
    """Newton's method, until a further step would gain nothing.

    SciPy's methods stop on the size of the gradient, which cannot tell a maximum from a slow climb
    toward infinity. Stopping on the expected gain leaves such a climb with no curvature, so that it
    is reported as flat.
    """
    point, (value, gradient) = start, objective(start)
    for _ in range(100):
        curvature = differenced(objective, point) if information is None else information(point)
        strengths, axes = np.linalg.eigh(curvature)
        step = axes @ (axes.T @ gradient / np.maximum(abs(strengths), 1e-9 * max(strengths[-1], 1)))
        gain = step @ gradient
        if gain < 1e-10:
            break
        step /= max(1, abs(step).max() / 3)
        for _ in range(30):
            trial = objective(point + step)
            if trial[0] >= value - 1e-13 * abs(value):
                break
            step /= 2
        else:
            break
        point, (value, gradient) = point + step, trial
    peak = strengths[0] > -max(100 * _FLAT, 1e-8 * strengths[-1])
    return Optimum(point, value, *split_curvature(curvature), bool(gain < 1e-4 and peak))
