"""Removing the first-order bias of the estimate (Kosmidis and Firth, 2009).

The score of each channel t is adjusted by sum_ab C_ab E[(u_a u_b + h_ab) u_t] / 2, where u and h
are the first and second derivatives of one answer's log-density and C is the covariance of the
channels at that row.
"""

from dataclasses import replace

import numpy as np

from bayes_bt.optimum import Optimum
from bayes_bt.reference.densities.base import ReferenceDensity, Values
from bayes_bt.reference.objective import Independent
from bayes_bt.reference.rows import curvature

_ROWS_AT_ONCE = 1000
_MOST_STEPS = 500


def adjusted(
    objective: Independent,
    density: ReferenceDensity,
    start: Optimum,
    free: np.ndarray,
    *,
    iterate: bool,
) -> Optimum:
    """One step from the ML estimate (correction), or the root of the adjusted score (reduction)."""
    point, settled, length = start.point.copy(), not iterate, 1.0
    moved, earlier = np.zeros((2, len(free)))
    for _ in range(_MOST_STEPS if iterate else 1):
        spread, _, adjustment = _adjustment(objective, density, point, free)
        score = (objective(point)[1] * iterate + adjustment)[free]
        step = np.zeros(len(point))
        step[free] = spread.T @ (spread @ score)
        if abs(step).max() < 1e-8:
            settled = True
            break
        if iterate:
            # The adjustment curvatures too: where each answer decides a parameter, as much as the
            # likelihood does, and whole steps swing for ever. The last step shows by how much.
            if (bend := moved @ (earlier - score)) > 0:
                length = float(np.clip(length * (moved @ earlier) / bend, 0.05, 2))
            reach = float(np.abs([*objective.rows.values(step).values()]).max())
            length = min(length, 1 / max(reach, 0.5))
        point += length * step
        moved, earlier = length * step[free], score
    spread, flat, _ = _adjustment(objective, density, point, free)
    found = replace(start, value=objective(point)[0], spread=spread, flat=flat, converged=settled)
    return found.within(point, free)


def _adjustment(
    objective: Independent, density: ReferenceDensity, vector: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Optimum.spread` and `Optimum.flat` in the free positions, and what the score gains."""
    rows, values = objective.rows, objective.rows.values(vector)
    names = list(values)
    distinct, index = np.unique(np.column_stack(list(values.values())), axis=0, return_inverse=True)
    chunks = np.array_split(distinct, 1 + len(distinct) // _ROWS_AT_ONCE)
    moments = [_moments(density, dict(zip(names, chunk.T, strict=True))) for chunk in chunks]
    second, third = (
        np.concatenate(part, axis=-1)[..., index] for part in zip(*moments, strict=True)
    )
    curvatures = {(a, b): second[i, j] for i, a in enumerate(names) for j, b in enumerate(names)}
    information = rows.information(curvatures, objective.count)[np.ix_(free, free)]
    # The adjusted estimate is finite, so a slight curve, as along a chain, is no sign of a ridge.
    strengths, axes = np.linalg.eigh(information)
    firm = strengths > 1e-11 * max(strengths[-1], 1)
    spread = (axes[:, firm] / np.sqrt(strengths[firm])).T
    inverse, matrices = spread.T @ spread, [rows.matrices[name][:, free] for name in names]
    covariance = np.array([[b.multiply(a @ inverse).sum(1) for b in matrices] for a in matrices])
    shifts = np.einsum("abr,abtr->tr", covariance, third) * objective.count / 2
    return spread, axes[:, ~firm].T, rows.pull(dict(zip(names, shifts, strict=True)))


def _moments(density: ReferenceDensity, values: Values) -> tuple[np.ndarray, np.ndarray]:
    """E[u_a u_b] and E[(u_a u_b + h_ab) u_t], with the rows last."""
    answers, log_weight = density.nodes(values)
    value, derivatives = density.evaluate(answers, values)
    curvatures = curvature(lambda at: density.evaluate(answers, at)[1], values, list(values))
    u = np.array([derivatives[name] for name in values])
    h = -np.array([[curvatures[a, b] for b in values] for a in values])
    weighted = u * np.exp(value + log_weight)
    return np.einsum("anr,bnr->abr", u, weighted), np.einsum(
        "abnr,tnr->abtr", u * u[:, None] + h, weighted
    )
