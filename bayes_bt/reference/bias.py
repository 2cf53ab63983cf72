"""Removing the first-order bias of the estimate (Kosmidis and Firth, 2009).

The score of each channel t is adjusted by sum_ab C_ab E[(u_a u_b + h_ab) u_t] / 2, where u and h
are the first and second derivatives of one answer's log-density and C is the covariance of the
channels at that row.
"""

from dataclasses import replace

import numpy as np

from bayes_bt.optimum import Optimum, split_curvature
from bayes_bt.reference.densities.base import ReferenceDensity, Values
from bayes_bt.reference.objective import Independent
from bayes_bt.reference.rows import curvature

_ROWS_AT_ONCE = 1000


def adjusted(
    objective: Independent,
    density: ReferenceDensity,
    start: Optimum,
    free: np.ndarray,
    *,
    iterate: bool,
) -> Optimum:
    """One step from the ML estimate (correction), or the root of the adjusted score (reduction)."""
    point, settled = start.point.copy(), not iterate
    for _ in range(200 if iterate else 1):
        information, adjustment = _adjustment(objective, density, point, free)
        step = np.linalg.solve(information, (objective(point)[1] * iterate + adjustment)[free])
        point[free] += step / max(1, abs(step).max() * iterate)
        if abs(step).max() < 1e-8:
            settled = True
            break
    spread, flat = split_curvature(_adjustment(objective, density, point, free)[0])
    found = replace(start, value=objective(point)[0], spread=spread, flat=flat, converged=settled)
    return found.within(point, free)


def _adjustment(
    objective: Independent, density: ReferenceDensity, theta: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rows, values = objective.rows, objective.rows.values(theta)
    names = list(values)
    distinct, index = np.unique(np.column_stack(list(values.values())), axis=0, return_inverse=True)
    chunks = np.array_split(distinct, 1 + len(distinct) // _ROWS_AT_ONCE)
    moments = [_moments(density, dict(zip(names, chunk.T, strict=True))) for chunk in chunks]
    second, third = (
        np.concatenate(part, axis=-1)[..., index] for part in zip(*moments, strict=True)
    )
    bends = {(a, b): second[i, j] for i, a in enumerate(names) for j, b in enumerate(names)}
    information = rows.information(bends, objective.count)[np.ix_(free, free)]
    inverse, matrices = np.linalg.inv(information), [rows.matrices[name][:, free] for name in names]
    covariance = np.array([[b.multiply(a @ inverse).sum(1) for b in matrices] for a in matrices])
    shifts = np.einsum("abr,abtr->tr", covariance, third) * objective.count / 2
    return information, rows.pull(dict(zip(names, shifts, strict=True)))


def _moments(density: ReferenceDensity, values: Values) -> tuple[np.ndarray, np.ndarray]:
    """E[u_a u_b] and E[(u_a u_b + h_ab) u_t], with the rows last."""
    answers, log_weight = density.nodes(values)
    value, slopes = density.evaluate(answers, values)
    bends = curvature(lambda at: density.evaluate(answers, at)[1], values, list(values))
    u = np.array([slopes[name] for name in values])
    h = -np.array([[bends[a, b] for b in values] for a in values])
    weighted = u * np.exp(value + log_weight)
    return np.einsum("anr,bnr->abr", u, weighted), np.einsum(
        "abnr,tnr->abtr", u * u[:, None] + h, weighted
    )
