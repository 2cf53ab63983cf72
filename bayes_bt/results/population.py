"""The factor that takes a typical judge's log-worths to the population's.

The population's log-worths are those that a model of identical judges would estimate from endless
answers to the same design. They are taken to be the typical judge's times one factor. The factor
and the family's other parameters bring the plain family closest, in Kullback-Leibler divergence,
to the answers pooled over the judges and any groups. A log-density is linear in the statistics of
an answer, so only the mean statistics of those answers are needed.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from bayes_bt.design.effects import Effect
from bayes_bt.design.layout import Design
from bayes_bt.families.base import Density, Values
from bayes_bt.posterior.new_judge import NewJudge, on_answers
from bayes_bt.posterior.parts import Channels
from bayes_bt.results.quantities import chunked

if TYPE_CHECKING:
    from bayes_bt.model import Model

# The factor changes slowly with the size of eta, so a few cells can stand for a large design.
_MOST_CELLS = 400
_SIZES_OF_ETA = 8
_STEP = 1e-4


def pools_judges(model: Model) -> bool:
    """Whether the population's worths differ from the model's own."""
    has_classes = model.design.n_classes > 1 and model.options["dependence"] is None
    return has_classes or bool(on_answers(model.design, model.density))


def population_factor(model: Model, points: np.ndarray, within: Effect | None = None) -> np.ndarray:
    """The factor at each of the points, or that for the judges `within` an effect's groups."""
    fitted, density = model.design, model.density
    new = [effect for effect in on_answers(fitted, density) if effect is not within]
    if not pools_judges(model) or (within and not new):
        return np.ones(len(points))
    effects = fitted.typical_effects + ([within] if within else [])
    design = Design(effects, fitted.data, fitted.omitted)
    kept = np.concatenate([fitted.positions(effect.name).ravel() for effect in effects])
    rows, weight = _representative_rows(design, density)
    names = density.channels + (["membership"] if design.n_classes > 1 else [])
    channels = Channels(design, names, design.in_every_class(rows))

    def factor(points: np.ndarray) -> np.ndarray:
        points, shape = points.astype(float), (len(points), design.n_classes, len(rows))
        values = {
            name: value[:, channels.cell % value.shape[1]].reshape(shape)
            for name, value in channels(points[:, kept]).items()
        }
        if design.n_classes > 1:
            return _closest_factor(model, *_pool_classes(model, values, weight))
        return _closest_factor(model, *_pool_judges(model, new, values, weight, points))

    return chunked(factor, 10 * design.n_classes * len(rows) + 1000)(points)


def _representative_rows(design: Design, density: Density) -> tuple[np.ndarray, np.ndarray]:
    """A row of each cell of the design, or of a sample of them, with weights that sum to one."""
    data = design.data
    unlinked = density.unlinked(data.share)
    rows = np.arange(len(data)) if unlinked is None else np.flatnonzero(~unlinked)
    cell, examples = design.cells({*density.channels, "membership"}, rows)
    weight = np.bincount(cell, data.weight[rows])
    weight /= weight.sum()
    if len(examples) <= _MOST_CELLS:
        return examples, weight
    chosen = np.random.default_rng(0).choice(examples, _MOST_CELLS, p=weight)
    return chosen, np.full(_MOST_CELLS, 1 / _MOST_CELLS)


def _pool_judges(
    model: Model, new: list[Effect], values: Values, weight: np.ndarray, points: np.ndarray
) -> tuple[Values, list[np.ndarray]]:
    """A typical judge's channels at a few sizes of eta, and the mean statistics there."""
    typical = {name: (value[:, 0] @ weight)[:, None] for name, value in values.items()}
    typical["eta"] = _sizes(values["eta"][:, 0], weight)
    new_judge = NewJudge(model.design, model.priors, new)
    return typical, new_judge.average(model.density.mean_statistics, typical, points)


def _pool_classes(
    model: Model, values: Values, weight: np.ndarray
) -> tuple[Values, list[np.ndarray]]:
    """The channels averaged over the classes, and the weighted mean statistics of each cell."""
    chance = softmax(values["membership"], axis=1)
    typical = {name: (values[name] * chance).sum(1) for name in model.density.channels}
    statistics = model.density.mean_statistics(values)
    return typical, [(statistic * chance).sum(1) * weight for statistic in statistics]


def _sizes(eta: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The root mean square of eta in each of a few equally heavy groups of cells, by its size."""
    order = np.argsort(abs(eta))
    square, weight = np.take_along_axis(eta, order, 1) ** 2, weight[order]
    before = weight.cumsum(1) - weight
    edges = np.linspace(0, 1, _SIZES_OF_ETA + 1)
    totals = [(square * np.clip(edge - before, 0, weight)).sum(1) for edge in edges]
    return np.sqrt(_SIZES_OF_ETA * np.diff(totals, axis=0).clip(0)).T


def _closest_factor(model: Model, typical: Values, statistics: list[np.ndarray]) -> np.ndarray:
    """Maximise the plain family's mean log-density over the factor and the other channels."""
    others = [name for name in model.density.channels if name != "eta"]
    # The search is in units of eta's own size, so that one step length suits every point.
    size = np.maximum(np.sqrt((typical["eta"] ** 2).mean(1)), 1e-12)
    direction = typical["eta"] / size[:, None]

    def mean_log_density(unknowns: np.ndarray, at: np.ndarray) -> np.ndarray:
        values = {name: typical[name][at] + unknowns[:, [k]] for k, name in enumerate(others, 1)}
        coefficients = model.density.natural_parameters(
            values | {"eta": direction[at] * unknowns[:, :1]}
        )
        terms = [s[at] * c for s, c in zip(statistics, coefficients, strict=True)]
        return np.sum(terms, axis=(0, 2))

    start = np.zeros((len(size), 1 + len(others)))
    start[:, 0] = np.minimum(size / 2, 1)
    with np.errstate(all="ignore"):
        return _maximise_each(mean_log_density, start)[:, 0] / size


type _Objectives = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _maximise_each(objectives: _Objectives, start: np.ndarray) -> np.ndarray:
    """Newton's method on thousands of small problems at once; `objectives(x, at)` values some."""
    found, at = start.copy(), np.arange(len(start))
    for _ in range(60):
        value, gradient, hessian = _derivatives(objectives, found[at], at)
        strengths, axes = np.linalg.eigh(np.nan_to_num(hessian))
        along_axes = np.einsum("pij,pi->pj", axes, gradient) / np.maximum(abs(strengths), 1e-7)
        step = np.nan_to_num(np.einsum("pij,pj->pi", axes, along_axes))
        step /= np.maximum(abs(step).max(1, keepdims=True) / 2, 1)
        for _ in range(10):
            worse = ~(objectives(found[at] + step, at) >= value - 1e-12 * (1 + abs(value)))
            if not worse.any():
                break
            step[worse] /= 2
        found[at] += step
        if not len(at := at[abs(step).max(1) > 1e-5]):
            break
    return found


def _derivatives(objectives: _Objectives, x: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, ...]:
    """The values, gradients and Hessians, by finite differences."""
    steps, value = _STEP * np.eye(x.shape[1]), objectives(x, at)
    up, down = (np.array([objectives(x + sign * step, at) for step in steps]) for sign in (1, -1))
    hessian = (up + down - 2 * value).T[:, None] * np.eye(len(steps))
    for a, b in combinations(range(len(steps)), 2):
        both = objectives(x + steps[a] + steps[b], at)
        hessian[:, a, b] = hessian[:, b, a] = both - up[a] - up[b] + value
    return value, (up - down).T / (2 * _STEP), hessian / _STEP**2
