"""Cross-validation: PSIS-LOO, refits where it fails, K-fold, and the comparison of fits."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDData, ELPDDataLOO, ELPDDataLOOKFold, ELPDDataLOOSubsample
from scipy.optimize import brentq
from scipy.special import log_expit

from bayes_bt.comparison.comparable import scoring
from bayes_bt.comparison.jobs import run_jobs, seeds
from bayes_bt.data.records import plural
from bayes_bt.errors import ConvergenceWarning, require_whole
from bayes_bt.results.judge_draws import can_integrate_tastes
from bayes_bt.results.pointwise import Observations, default_unit, named_unit, observations

if TYPE_CHECKING:
    from bayes_bt.checks.convergence import Convergence
    from bayes_bt.fit import Fit

# A column's levels are large, and are scored best when each has a refit to itself.
MAX_REFITS, _MAX_LEVEL_REFITS = 10, 20
# Past this many distinct comparisons, PSIS runs on a sample, and corrects a cheap approximation.
_MAX_EXACT = 5000
_SUBSAMPLE = 1000
_APPROXIMATION_DRAWS = 400
# With the tastes integrated out, a comparison's density varies far less from draw to draw.
_INTEGRATED_DRAWS, _HELD_OUT_DRAWS = 50, 1000


def loo(
    fit: Fit, unit: str | None, refit: bool, executor: Executor | None, progress: bool = True
) -> ELPDData:
    """PSIS-LOO. `Fit.loo` documents it."""
    unit = named_unit(fit.model, unit or default_unit(fit.model))
    scored = observations(fit, unit)
    points = scored.affordable(fit)
    n_kinds, good_k = scored.kind.max() + 1, min(1 - 1 / np.log10(len(points)), 0.7)
    subsampled = unit == "comparison" and n_kinds > _MAX_EXACT
    chosen = np.arange(len(scored.kind))
    if subsampled:
        # A fixed seed, so that fits of the same data are scored on the same sample.
        chosen = np.sort(np.random.default_rng(0).choice(chosen, _SUBSAMPLE, replace=False))
    kinds, at = np.unique(scored.kind[chosen], return_inverse=True)
    elpd, pareto_k, lpd = np.hstack(
        [_psis(block) for block in scored.log_likelihoods(points, kinds)]
    )
    integrable = unit == "comparison" and can_integrate_tastes(fit.model) and not fit.is_approximate
    if refit and integrable and not (pareto_k <= good_k).all():
        # Most answers that defeat importance sampling sway only their own judge's tastes.
        blocks = scored.log_likelihoods(fit.model.design.less_judge_effects(points), kinds)
        elpd, pareto_k, _ = np.hstack([_psis(block) for block in blocks])
    if refit and len(bad := np.flatnonzero(~(pareto_k <= good_k))):
        examples = np.unique(scored.kind, return_index=True)[1][kinds[bad]]
        purpose = f"since importance sampling cannot score {plural(len(bad), _noun(unit))}"
        most = _MAX_LEVEL_REFITS if _is_column(unit) else MAX_REFITS
        exact, converged = _refitted(fit, unit, examples, most, executor, purpose, progress)
        elpd[bad[converged]], pareto_k[bad[converged]] = exact[converged], 0

    def spread_out(values: np.ndarray) -> xr.DataArray:
        every = np.full(len(scored.kind), np.nan)
        every[chosen] = values[at]
        return _labelled(every, scored)

    shared = {
        "warning": not (pareto_k <= good_k).all(),
        "good_k": good_k,
        "n_samples": len(points),
        "pareto_k": spread_out(pareto_k),
    }
    if not subsampled:
        return _result(ELPDDataLOO, fit, spread_out(elpd), (lpd - elpd)[at].sum(), **shared)
    rough, rough_p = _approximate(fit, scored)
    errors = elpd[at] - rough[chosen]
    pointwise = rough + errors.mean()
    pointwise[chosen] = elpd[at]
    return _result(
        ELPDDataLOOSubsample,
        fit,
        _labelled(pointwise, scored),
        rough_p.sum() + len(rough) * ((lpd - elpd)[at] - rough_p[chosen]).mean(),
        subsample_size=_SUBSAMPLE,
        subsampling_se=errors.std() * np.sqrt(len(rough) * (len(rough) / _SUBSAMPLE - 1)),
        loo_subsample_observations=chosen,
        elpd_loo_approx=_labelled(rough, scored),
        **shared,
    )


def kfold(
    fit: Fit, folds: int, unit: str | None, executor: Executor | None, progress: bool = True
) -> ELPDData:
    """K-fold cross-validation. `Fit.kfold` documents it."""
    require_whole("folds", folds, 2)
    unit = named_unit(fit.model, unit or default_unit(fit.model))
    scored = observations(fit, unit)
    every, kinds = np.arange(len(scored.kind)), np.arange(scored.kind.max() + 1)
    purpose = f"each without one fold of the {_noun(unit)}s"
    elpd, converged = _refitted(fit, unit, every, folds, executor, purpose, progress)
    blocks = scored.log_likelihoods(
        fit.thinned(_INTEGRATED_DRAWS) if fit.is_approximate else scored.affordable(fit), kinds
    )
    lpd = np.hstack([_log_mean(block) for block in blocks])[scored.kind]
    options = {
        "n_folds": min(folds, len(every)),
        "warning": not converged.all(),
        "good_k": None,
        "n_samples": len(fit.points),
    }
    return _result(ELPDDataLOOKFold, fit, _labelled(elpd, scored), (lpd - elpd).sum(), **options)


def _is_column(unit: str) -> bool:
    return unit not in ("comparison", "judge")


def _noun(unit: str) -> str:
    return f"{unit!r} level" if _is_column(unit) else unit


def _psis(block: np.ndarray) -> np.ndarray:
    """(3, observations): the leave-out density, Pareto k, and the density within the sample."""
    values = np.ascontiguousarray(block.T)
    lpd = _log_mean(block)
    elpd, pareto_k = lpd.copy(), np.zeros(len(lpd))
    # A value that hardly varies needs no weights, and has no tail for ArviZ to fit.
    varies = np.ptp(values, axis=1) > 1e-8
    if varies.any():
        weights, pareto_k[varies] = array_stats.psislw(values[varies])
        elpd[varies] = _log_mean((weights + values[varies]).T) + np.log(len(block))
    return np.array([elpd, pareto_k, lpd])


def _log_mean(block: np.ndarray) -> np.ndarray:
    top = block.max(0)
    return top + np.log(np.exp(block - top).mean(0))


def _approximate(fit: Fit, scored: Observations) -> tuple[np.ndarray, np.ndarray]:
    """Each observation's WAIC and its penalty, from a few draws."""
    blocks = scored.log_likelihoods(
        fit.thinned(_INTEGRATED_DRAWS if fit.is_approximate else _APPROXIMATION_DRAWS),
        np.arange(scored.kind.max() + 1),
    )
    lpd, penalty = np.hstack([[_log_mean(block), block.var(0, ddof=1)] for block in blocks])
    return (lpd - penalty)[scored.kind], penalty[scored.kind]


def _refitted(
    fit: Fit,
    unit: str,
    left_out: np.ndarray,
    most: int,
    executor: Executor | None,
    purpose: str,
    progress: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each observation's density under a refit without its fold, and whether that converged."""
    fit.model.user_terms.require_functions()
    order = np.random.default_rng(0).permutation(len(left_out))
    folds = [np.sort(fold) for fold in np.array_split(order, min(most, len(left_out)))]
    jobs = [
        partial(_fold, fit, unit, left_out[fold], seed)
        for fold, seed in zip(folds, seeds(fit.settings["seed"], len(folds)), strict=True)
    ]
    elpd, converged = np.full(len(left_out), np.nan), np.zeros(len(left_out), dtype=bool)
    problems = []
    for fold, outcome in zip(folds, run_jobs(jobs, executor, purpose, progress), strict=True):
        if isinstance(outcome, Exception):
            problems.append(str(outcome))
            continue
        elpd[fold], found = outcome
        converged[fold] = found.ok
        problems += found.problems[:1]
    if problems:
        warnings.warn(
            f"{len(problems)} of {len(folds)} refits failed or did not converge, so the scores of "
            f"{plural((~converged).sum(), _noun(unit))} are unreliable. {problems[0]}",
            ConvergenceWarning,
            stacklevel=4,
        )
    return elpd, converged


def _fold(fit: Fit, unit: str, left_out: np.ndarray, seed: int) -> tuple[np.ndarray, Convergence]:
    scored = observations(fit, unit)
    count = scored.count_without(left_out)
    refit = fit.model.counting(count).refit(**fit.refit_settings, seed=seed, progress=False)
    kinds, at = np.unique(scored.kind[left_out], return_inverse=True)

    def blocks(source: Fit) -> Iterator[np.ndarray]:
        points = source.thinned(_HELD_OUT_DRAWS) if source.is_approximate else source.points
        return scored.held_out(points, kinds, count, np.random.default_rng(seed))

    if _is_column(unit) and len(left_out) == 1:
        return np.array([_bridged(*blocks(refit), *blocks(fit))]), refit.convergence
    elpd = np.hstack([_log_mean(block) for block in blocks(refit)])
    return elpd[at], refit.convergence


def _bridged(without: np.ndarray, within: np.ndarray) -> float:
    """A leave-out log-density, from the log-likelihoods at draws without and with the observation.

    One that moves the posterior far has too low a mean likelihood under the first draws, and too
    high a harmonic mean under the second. Bridge sampling (Meng and Wong 1996) uses both.
    """

    def gap(value: float) -> float:
        return (_log_mean(log_expit(without - value)) - _log_mean(log_expit(value - within))).item()

    both = np.vstack([without, within])
    return float(brentq(gap, both.min() - 1, both.max() + 1))


def _labelled(values: np.ndarray, scored: Observations) -> xr.DataArray:
    return xr.DataArray(values, {str(scored.index.name): scored.index.to_numpy()})


def _result(kind: type, fit: Fit, elpd: xr.DataArray, p: float, **fields: Any) -> ELPDData:
    result = kind(
        elpd=float(elpd.values.sum()),
        se=float(np.sqrt(elpd.size * elpd.values.var())),
        p=float(p),
        n_data_points=elpd.size,
        scale="log",
        elpd_i=elpd,
        **fields,
    )
    result.scoring = scoring(fit.model) | {"unit": str(elpd.dims[0])}
    return result
