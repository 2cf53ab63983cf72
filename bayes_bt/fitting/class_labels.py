"""Giving latent classes the same labels in every draw, with the largest class first."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import linear_sum_assignment

if TYPE_CHECKING:
    from bayes_bt.model import Model


def by_size(model: Model, points: np.ndarray) -> np.ndarray:
    """Where to read a parameter vector so that the classes run from the largest to the smallest."""
    design = model.design
    shares = model.likelihood.membership(points[:, : design.size], given_answers=False).mean((0, 2))
    return design.relabelling(np.argsort(-shares, kind="stable"), points.shape[1])


def nearest(model: Model, point: np.ndarray, standard: np.ndarray) -> np.ndarray:
    """Where to read a parameter vector so that its classes match the standard's."""
    ours, theirs = _worths(model, np.stack([point, standard]))
    order = linear_sum_assignment(theirs @ ours.T, maximize=True)[1]
    return model.design.relabelling(order, len(point))


def align(model: Model, parameters: np.ndarray) -> None:
    """Relabel each draw, in place, so that its classes' worths lie nearest to the mean draw's."""
    design, points = model.design, parameters.reshape(-1, parameters.shape[-1])
    unchanged = np.arange(design.n_classes)
    for attempt in range(20):
        worth = _worths(model, points)
        centres = worth[: parameters.shape[1] if attempt == 0 else None].mean(0)
        orders = np.array(
            [linear_sum_assignment(m, maximize=True)[1] for m in centres @ worth.swapaxes(1, 2)]
        )
        if attempt and (orders == unchanged).all():
            break
        for order in np.unique(orders, axis=0):
            chosen = (orders == order).all(1)
            points[chosen] = points[chosen][:, design.relabelling(order, points.shape[1])]
    points[:] = points[:, by_size(model, points[:: max(len(points) // 200, 1)])]


def _worths(model: Model, points: np.ndarray) -> np.ndarray:
    design = model.design
    worth = design.effects["worth"].centre(design.values(points, "worth"))
    return worth.reshape(len(points), design.n_classes, -1)
