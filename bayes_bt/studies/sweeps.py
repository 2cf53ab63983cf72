"""Exact refits over a grid of priors or of fixed slopes."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.checks.mixing import mixing
from bayes_bt.comparison.jobs import run_jobs
from bayes_bt.components.skips import MCAR, MNAR, CompleteCases
from bayes_bt.design.effects import holds_any
from bayes_bt.distributions import Prior
from bayes_bt.errors import ConvergenceWarning, SpecError, listing, require_choice
from bayes_bt.fit import Fit
from bayes_bt.fitting.sampling import choose_seed
from bayes_bt.model import Model
from bayes_bt.results.base import WHOSE
from bayes_bt.results.quantities import At, Of, covariate_values
from bayes_bt.studies.orderings import RECORDED, Leads, first_loss, record

_SLOPES = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0)
# Giving `tune` rules out retries. An ESS of 100 knows a mean to a tenth of its posterior SD.
_ROUGH = {"chains": 2, "draws": 400, "tune": 200}
_ROUGH_RHAT, _ROUGH_ESS = 1.05, 100


def sweep(
    model: Model,
    *,
    priors: Mapping[str, Sequence[Prior]] | None = None,
    slopes: Sequence[Mapping[Any, float]] | None = None,
    at: At = None,
    of: Of = "population",
    seed: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    rough: bool = False,
    contrasts: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Refit the model at every combination of these priors and fixed MNAR slopes.

    Returns one row for each `setting` and object, with the columns of `fit.worth(at, of=of)`
    and `converged`. A refit that fails has its message in `error`, and the others are kept. Every
    refit uses the same seed. Other keywords go to `model.fit`.

    With `rough`, each refit is first tried with two short chains. They are kept if they give every
    log-worth to a tenth of its posterior SD, however slowly the other parameters mix. With
    `contrasts`, the columns `ess` and `correlations` record what `tipping_points` needs.

    The slopes are added to the model's own skip rates, or to `MCAR()` if it has none. Where the
    rates are by pair, an object's slope goes to each of its pairs.

    Examples
    --------
    >>> table = bt.sweep(skipped, slopes=[{"VA": 1}], seed=1, progress=False, rough=True)
    >>> list(table.columns[:4])
    ['setting', 'slopes', 'object', 'worth']
    """
    require_choice("of", of, WHOSE)
    axes: dict[str, Sequence[Any]] = {
        f"{name}_prior": grid for name, grid in (priors or {}).items()
    }
    axes |= {} if slopes is None else {"slopes": slopes}
    if not axes or not all(isinstance(grid, Sequence) and grid for grid in axes.values()):
        raise SpecError(
            "sweep needs lists to run over, as in "
            "priors={'worth': [Prior('Normal', sigma=1), ...]} or slopes=[{'A': 0.5}, ...]."
        )
    covariate_values(model, at)
    grid = [dict(zip(axes, chosen, strict=True)) for chosen in product(*axes.values())]
    settings |= {"progress": False, "seed": choose_seed(seed)}
    jobs = [
        partial(_refit, variant(model, setting), at, of, rough, contrasts, settings)
        for setting in grid
    ]
    outcomes = run_jobs(jobs, executor, "once for each setting", progress)
    failures = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
    if len(failures) == len(grid):
        raise failures[0]
    tables = []
    for number, (setting, outcome) in enumerate(zip(grid, outcomes, strict=True)):
        if isinstance(outcome, Exception):
            failed = {"converged": False, "error": str(outcome)}
            outcome = pd.DataFrame({"object": model.data.objects} | failed)
        labels = {"setting": number} | {name: str(value) for name, value in setting.items()}
        tables.append(pd.DataFrame(labels, outcome.index).join(outcome))
    caveat = next(o.columns.name for o in outcomes if not isinstance(o, Exception))
    table = pd.concat(tables, ignore_index=True).rename_axis(columns=caveat)
    if doubtful := table.loc[~table["converged"], "setting"].nunique():
        message = f"{doubtful} of {len(grid)} refits failed or did not converge; see `converged`."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return table


def slope_sensitivity(
    model: Model,
    objects: Iterable[object] | None = None,
    slopes: Sequence[float] = _SLOPES,
    *,
    of: Of = "population",
    **settings: Any,
) -> pd.DataFrame:
    """The worths when one object at a time has a fixed MNAR slope, and the others have none.

    A slope of 1 multiplies the odds of a skip by e for an answer wholly for the `varied` object,
    and divides them by e for one wholly against. By default every object is varied in turn,
    or every `affected` one if the mechanism names them. Keywords go to `sweep`.

    Examples
    --------
    >>> table = bt.slope_sensitivity(skipped, ["VA"], [0, 2], seed=1, progress=False, rough=True)
    >>> table["slope"].unique().tolist()
    [0.0, 2.0]
    """
    data = model.data
    named = [objects] if isinstance(objects, str) else objects
    varied = data.objects[_affected(model) if named is None else data.locate([*named], "objects")]
    cases = [(name, float(slope)) for name in varied for slope in slopes]
    fixed = [{name: slope} if slope else {} for name, slope in cases]
    distinct = [each for at, each in enumerate(fixed) if each not in fixed[:at]]
    table = sweep(model, slopes=distinct, of=of, contrasts=True, **settings).drop(columns="slopes")
    labels = pd.DataFrame(cases, columns=["varied", "slope"])
    merged = labels.assign(setting=[*map(distinct.index, fixed)]).merge(table)
    return merged.drop(columns="setting").rename_axis(columns=table.columns.name)


def tipping_points(table: pd.DataFrame) -> pd.DataFrame:
    """Where a `slope_sensitivity` table first unsettles an ordering, on each side of a zero slope.

    At a slope of 0, `falls` is ahead of `rises` with a probability of at least 0.975, by a normal
    approximation. At `slope`, which is interpolated between the grid's points, that ends. Objects
    that were never clearly apart have no tipping point, and nor has a change within Monte Carlo
    error. An empty result means that every settled ordering holds over the whole grid.

    Examples
    --------
    >>> table = bt.slope_sensitivity(skipped, ["VA"], [0, 2], seed=1, progress=False, rough=True)
    >>> list(bt.tipping_points(table).columns)
    ['varied', 'slope', 'rises', 'falls']
    """
    if absent := [c for c in ("varied", "slope", "log_sd", *RECORDED) if c not in table]:
        raise SpecError(
            f"tipping_points needs the columns {listing(absent)}. Run slope_sensitivity again, "
            "and keep all its columns."
        )
    found = []
    for varied, rows in table.dropna(subset="log_worth").groupby("varied", sort=False):
        refits: dict[Any, pd.DataFrame] = {
            slope: refit.drop_duplicates("object").set_index("object")
            for slope, refit in rows.groupby("slope")
        }
        if 0 not in refits:
            raise SpecError("tipping_points needs a slope of 0 in the grid; add it to slopes.")
        names = reduce(pd.Index.intersection, (refit.index for refit in refits.values()))
        if len(names) < 2:
            continue
        for sign in (-1, 1):
            grid = sorted((slope for slope in refits if sign * slope >= 0), key=abs)
            if tip := first_loss(grid, [Leads.from_rows(refits[at].loc[names]) for at in grid]):
                slope, falls, rises = tip
                found.append((varied, slope, names[rises], names[falls]))
    tips = pd.DataFrame(found, columns=["varied", "slope", "rises", "falls"])
    return tips.sort_values("slope", key=abs, ignore_index=True)


def _affected(model: Model) -> np.ndarray:
    return model.skipping.affected if model.skipping else np.arange(len(model.data.objects))


def _mechanism(model: Model) -> MNAR:
    """The MNAR model with this model's data and skip rates."""
    missing = model.options["missing"] or MCAR()
    if isinstance(missing, CompleteCases):
        raise SpecError(
            "Slopes describe skips, and missing=CompleteCases() leaves out every judge who "
            "skipped. To vary them on all the judges, use missing=MCAR()."
        )
    if isinstance(missing, MNAR):
        return missing
    if missing.by == "common":
        raise SpecError(
            "Slopes need a skip rate for each object or pair, and missing=MCAR(by='common') has "
            "one in all. To vary them, use missing=MCAR()."
        )
    return MNAR(missing.by, formula=missing.formula, affected=missing.affected)


def _by_pair(model: Model, slopes: Mapping[Any, float]) -> dict[Any, float]:
    """The same slopes, with those of objects written as beta_jk = beta_j - beta_k."""
    data = model.data
    by_pair = {key: slope for key, slope in slopes.items() if isinstance(key, tuple)}
    if len(by_pair) == len(slopes):
        return by_pair
    if by_pair:
        raise SpecError(f"slopes={slopes!r} mixes objects and pairs; name only one kind.")
    betas = np.zeros(len(data.objects))
    betas[data.locate(list(slopes), "slopes")] = list(slopes.values())
    sides = np.sort([data.first, data.second], axis=0)[:, holds_any(data, _affected(model))]
    return {
        (data.objects[j], data.objects[k]): float(betas[j] - betas[k])
        for j, k in np.unique(sides, axis=1).T
        if betas[j] != betas[k]
    }


def variant(model: Model, setting: Mapping[str, Any]) -> Model:
    """The model with one setting's priors and fixed slopes."""
    swept = {name.removesuffix("_prior"): v for name, v in setting.items() if name != "slopes"}
    priors, missing = model.options["priors"], model.options["missing"]
    if "slopes" in setting:
        missing = replace(_mechanism(model), slopes=setting["slopes"])
        if missing.by == "pair":
            missing = replace(missing, slopes=_by_pair(model, setting["slopes"]))
        priors = {name: v for name, v in priors.items() if name not in ("slope", "slope_scale")}
    return model.replace(priors=priors | swept, missing=missing)


def checked_refit(
    model: Model, at: At, of: Of, rough: bool, settings: dict[str, Any]
) -> tuple[Fit, bool]:
    """A refit, short if `rough` and that will do, and whether its worths can be trusted."""
    if rough and _knows_worths(fit := model.refit(**settings | _ROUGH), at, of):
        return fit, True
    fit = model.refit(**settings)
    return fit, fit.convergence.ok or (rough and _knows_worths(fit, at, of))


def _refit(
    model: Model, at: At, of: Of, rough: bool, contrasts: bool, settings: dict[str, Any]
) -> pd.DataFrame:
    fit, converged = checked_refit(model, at, of, rough, settings)
    table = fit.worth(at, of=of).reset_index().assign(converged=converged, error="")
    if not contrasts:
        return table
    return table.assign(**record(fit.log_worth_values(at, of=of), len(fit.parameters), fit.objects))


def _knows_worths(fit: Fit, at: At, of: Of) -> bool:
    series = fit.log_worth_values(at, of=of).T.reshape(-1, *fit.parameters.shape[:2])
    rhat, bulk, _ = mixing(series)
    mixed = rhat.max() < _ROUGH_RHAT and bulk.min() >= _ROUGH_ESS
    return bool(mixed) and not fit.convergence.divergences
