"""What one answer is worth when its judge has a taste, and how the population's worths follow.

Tastes and groups blur eta by a normal shift of variance b. If a blurred answer has the Fisher
information I, it acts as a reading of the judge's own eta with the error variance 1 / I - b. That
is exact with no tastes, with one pair for each judge, and for normal errors. Unlike a Laplace
approximation it holds where tastes are so strong that most choices are foregone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from bayes_bt.families.base import Density, Values
from bayes_bt.families.beta import BetaDensity
from bayes_bt.families.discrete import DiscreteDensity
from bayes_bt.planning.information import expected_information
from bayes_bt.quadrature import even_rule

_NODES, _WEIGHTS = even_rule(41)
_SIZES, _MARKS = 12, 80
_LEAST_BLUR, _STEP, _TINY = 1e-4, 1e-4, 1e-12
_LEAST_ETA = 0.05  # equal worths have no factor of their own, and this one is its limit


@dataclass(frozen=True)
class Precision:
    """One over an answer's error variance, for each draw, tabulated from eta = 0 to `reach`."""

    reach: np.ndarray
    logs: np.ndarray

    def __call__(self, eta: np.ndarray) -> np.ndarray:
        """The precisions at eta (draws, answers)."""
        place = np.minimum(np.sqrt(abs(eta) / self.reach[:, None]), 1) * (_SIZES - 1)
        below = np.minimum(place.astype(int), _SIZES - 2)
        low, high = (np.take_along_axis(self.logs, below + step, 1) for step in (0, 1))
        return np.exp(low + (high - low) * (place - below))


def answer_precision(
    density: Density, channels: Values, blur: np.ndarray, reach: np.ndarray
) -> Precision:
    """For each draw of the family's channels (draws, 1) and of the blur's variance (draws,)."""
    blur = np.maximum(blur, _LEAST_BLUR)
    values = _blurred(channels, reach[:, None] * np.linspace(0, 1, _SIZES) ** 2, blur)
    shares, widths = _possible_answers(density)
    factors = np.stack(np.broadcast_arrays(*density.natural_parameters(values)), -1)
    chances = np.exp(factors @ np.array(density.statistics(shares), dtype=float)) * widths
    # Marks too near an end for the grid count as one more answer.
    chances = np.concatenate([chances, (1 - chances.sum(-1, keepdims=True)).clip(0)], -1)
    change, chance = (_WEIGHTS * _NODES) @ chances, _WEIGHTS @ chances
    explained = np.maximum((change**2 / (chance + _TINY**2)).sum(-1), _TINY**2)
    # A very precise slider outruns the nodes, and no answer beats its mean information.
    least = 1 / (expected_information(density, values) @ _WEIGHTS + _TINY)
    return Precision(reach, -np.log(np.maximum(blur[:, None] * (1 / explained - 1), least)))


def pooling(
    density: Density, channels: Values, blur: np.ndarray, eta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The population's factor for a design with these etas (draws, answers), and its looseness.

    The factor is that of `results.population`, found by Fisher scoring. The looseness, over the
    number of answers, is the relative variance that all log-worths share because the family's own
    parameters, such as the tendency to tie, are estimated too.
    """
    ordered = np.sort(eta**2) + _LEAST_ETA**2
    sizes = np.sqrt(np.stack([part.mean(1) for part in np.array_split(ordered, 8, axis=1)], 1))
    size = np.sqrt((sizes**2).mean(1, keepdims=True))
    blurred = density.mean_statistics(_blurred(channels, sizes, blur))
    target = np.array(np.broadcast_arrays(*blurred)) @ _WEIGHTS

    def at(unknowns: np.ndarray) -> np.ndarray:
        values = {name: unknowns[:, [k]] for k, name in enumerate(channels, 1)}
        values["eta"] = unknowns[:, :1] * sizes / size
        both = (density.mean_statistics(values), density.natural_parameters(values))
        return np.array([[np.broadcast_to(each, sizes.shape) for each in own] for own in both])

    unknowns = np.hstack([np.minimum(size / 2, 1), *channels.values()])
    unit = np.eye(unknowns.shape[1])
    for _ in range(50):
        here = at(unknowns)
        slopes = np.array([at(unknowns + _STEP * axis) - here for axis in unit]) / _STEP
        information = np.einsum("asdk,bsdk->dab", slopes[:, 0], slopes[:, 1]) / 8 + 1e-9 * unit
        score = np.einsum("sdk,asdk->da", target - here[0], slopes[:, 1]) / 8
        step = np.linalg.solve(information, score[..., None])[..., 0]
        unknowns += step / np.maximum(abs(step).max(1, keepdims=True), 1)
        if abs(step).max() < 1e-4:
            break
    added = np.linalg.inv(information)[:, 0, 0] - 1 / information[:, 0, 0]
    return unknowns[:, 0] / size[:, 0], added.clip(0) / (unknowns[:, 0] ** 2 + _TINY)


def _blurred(channels: Values, eta: np.ndarray, blur: np.ndarray) -> dict[str, np.ndarray]:
    """The channels (draws, etas, nodes)."""
    shifted = eta[..., None] + np.sqrt(blur)[:, None, None] * _NODES
    return {name: value[..., None] for name, value in channels.items()} | {"eta": shifted}


def _possible_answers(density: Density) -> tuple[np.ndarray, np.ndarray]:
    """Shares, and what their densities are multiplied by to give chances."""
    if isinstance(density, DiscreteDensity):
        return density.scale.shares, np.ones(len(density.scores))
    assert isinstance(density, BetaDensity)
    warped, step = np.linspace(-3.9, 3.9, _MARKS, retstep=True)
    marks = expit(np.sinh(warped))
    masses = ([0.0, 1.0] if density.has_ends else []) + ([0.5] if density.has_centre else [])
    widths = marks * (1 - marks) * np.cosh(warped) * step
    return np.r_[marks, masses], np.r_[widths, np.ones(len(masses))]
