"""The posterior mode where judges have tendencies to skip, which only the reference integrates."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import block_diag

from bayes_bt.engine.expansion import SharedPriors
from bayes_bt.errors import SpecError
from bayes_bt.optimum import Optimum, highest
from bayes_bt.reference.maximum import Reference

if TYPE_CHECKING:
    from bayes_bt.model import Model

_STEP, _MOST_ROUNDS, _SETTLED = 1e-4, 30, 0.01


def penalised_mode(model: Model, reference: Reference) -> Optimum:
    """The mode with the judges' effects integrated out. Its value is the log-likelihood there."""
    priors = model.priors
    chosen = [*(block.prior for block in priors.shared_blocks), *priors.named.values()]
    if any(prior.distribution != "Normal" for prior in chosen):
        raise SpecError(
            "The mode needs the judges' effects integrated out, and a coefficient's prior is not "
            "Normal. Use fit_ml(model) or model.fit()."
        )
    with np.errstate(all="ignore"):
        first = _climb(model, reference, model.starts[0])
        # Climbs are costly, so the others leave from that mode, with only the slopes set anew.
        scattered = np.ptp(model.starts, axis=0) > 0
        others = [np.where(scattered, start, first.point) for start in model.starts[1:]]
        return highest([first, *(_climb(model, reference, start) for start in others)], False)


def _climb(model: Model, reference: Reference, start: np.ndarray) -> Optimum:
    """Climbs alternate with EM steps for any learned spread of the shared coefficients."""
    shared, point = SharedPriors(model.design, model.priors, flat=False), start.copy()
    scales = [model.priors.scales[f"{effect.name}_scale"] for effect in reference.random]
    positions = np.concatenate([model.design.not_random, *(block.positions for block in scales)])
    moved = np.append(shared.moved, np.arange(len(positions))[-len(scales) :])
    scale_priors = [block.prior.frozen() for block in scales]

    def log_prior(point: np.ndarray, own: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        whole = point.copy()
        whole[positions] = own
        precision, gradient = shared.natural(whole)
        below, here, above = np.transpose(
            [
                prior.logpdf(abs(scale + _STEP * np.array([-1, 0, 1])))
                for prior, scale in zip(scale_priors, own[-len(scales) :], strict=True)
            ]
        )
        return (
            here.sum() - gradient @ np.linalg.solve(precision, gradient) / 2,
            np.append(gradient, (above - below) / (2 * _STEP)),
            block_diag(precision, np.diag((2 * here - above - below) / _STEP**2)),
        )

    for _ in range(_MOST_ROUNDS):
        found = reference.climb_marginal(point[positions], moved, partial(log_prior, point))
        value = found.value - log_prior(point, found.point)[0]
        point[positions] = found.point
        found = replace(found, value=value).within(point, positions)
        point = _with_spreads(shared, found)
        if np.allclose(point, found.point, rtol=_SETTLED, atol=0):
            return found
    return replace(found, converged=False)


def _with_spreads(shared: SharedPriors, found: Optimum) -> np.ndarray:
    point = found.point.copy()
    centred = np.vstack([found.point, found.spread])[:, shared.moved] @ shared.centring()
    for block in shared.learned:
        squares = (centred[:, np.searchsorted(shared.moved, block.positions)] ** 2).sum()
        grid, weights = shared.spread_weights(block, np.array([squares]))
        point[shared.spread_of(block)] = (weights[0] @ grid**-2.0) ** -0.5
    return point
