"""Exact refits over a grid of priors or of fixed slopes."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.errors import ConvergenceWarning, SpecError
from bayes_bt.model.distributions import Prior
from bayes_bt.model.missing import MCAR, MNAR
from bayes_bt.model.specification import Specification
from bayes_bt.results.quantities import At, covariate_values
from bayes_bt.workflow.convergence import Convergence
from bayes_bt.workflow.jobs import run_jobs
from bayes_bt.workflow.sampling import choose_seed, sample

_SLOPES = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0)


def sweep(
    model: Specification,
    *,
    priors: Mapping[str, Sequence[Prior]] | None = None,
    slopes: Sequence[Mapping[Any, float]] | None = None,
    at: At = None,
    seed: int | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Refit the model at every combination of these priors and fixed MNAR slopes.

    Returns one row for each `setting` and object, with the columns of `fit.worth(at)` and
    `converged`. A refit that fails has its message in `error`, and the others are kept. Every
    refit uses the same seed. Other keywords go to `model.fit`.
    """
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
    settings = {"progress": False} | settings | {"seed": choose_seed(seed)}
    jobs = [partial(_refit, _variant(model, setting), at, settings) for setting in grid]
    outcomes = run_jobs(jobs, executor)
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
    table = pd.concat(tables, ignore_index=True)
    if doubtful := table.loc[~table["converged"], "setting"].nunique():
        message = f"{doubtful} of {len(grid)} refits failed or did not converge; see `converged`."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return table


def slope_sensitivity(
    model: Specification,
    objects: Iterable[object] | None = None,
    slopes: Sequence[float] = _SLOPES,
    **settings: Any,
) -> pd.DataFrame:
    """The worths when one object at a time has a fixed MNAR slope, and the others have none.

    A slope of 1 multiplies the odds of a skip by e for an answer wholly for the `varied` object,
    and divides them by e for one wholly against. By default every object is varied in turn.
    Keywords go to `sweep`.
    """
    data = model.data
    named = [objects] if isinstance(objects, str) else objects
    varied = data.objects if named is None else data.objects[data.locate(list(named), "objects")]
    cases = [(name, float(slope)) for name in varied for slope in slopes]
    fixed = [{name: slope} if slope else {} for name, slope in cases]
    distinct = [each for at, each in enumerate(fixed) if each not in fixed[:at]]
    table = sweep(model, slopes=distinct, **settings).drop(columns="slopes")
    labels = pd.DataFrame(cases, columns=["varied", "slope"])
    return labels.assign(setting=[*map(distinct.index, fixed)]).merge(table).drop(columns="setting")


def tipping_points(table: pd.DataFrame) -> pd.DataFrame:
    """Where a `slope_sensitivity` table's ranking first changes, on each side of a zero slope.

    The `slope` is interpolated between the grid's points; there `rises` overtakes `falls`. An
    empty result means that the ranking holds over the whole grid.
    """
    found = []
    for varied, rows in table.dropna(subset="log_worth").groupby("varied", sort=False):
        curves = rows.pivot(index="slope", columns="object", values="log_worth")
        if 0 not in curves.index:
            raise SpecError("tipping_points needs a slope of 0 in the grid; add it to slopes.")
        ranking = curves.loc[0].sort_values(ascending=False).index
        for side in (curves.loc[0::-1], curves.loc[0:]):
            crossings = []
            for falls, rises in combinations(ranking, 2):
                lead = (side[falls] - side[rises]).to_numpy()
                if end := int(np.argmax(lead < 0)):
                    slope = np.interp(0, lead[[end, end - 1]], side.index[[end, end - 1]])
                    crossings.append((varied, slope, rises, falls))
            found += sorted(crossings, key=lambda crossing: abs(crossing[1]))[:1]
    tips = pd.DataFrame(found, columns=["varied", "slope", "rises", "falls"])
    return tips.sort_values("slope", key=abs, ignore_index=True)


def _variant(model: Specification, setting: Mapping[str, Any]) -> Specification:
    priors = {name.removesuffix("_prior"): v for name, v in setting.items() if name != "slopes"}
    priors, missing = model.options["priors"] | priors, model.options["missing"]
    if "slopes" in setting:
        if not isinstance(missing, MNAR):
            by_object = MCAR() if not isinstance(missing, MCAR) else missing
            missing = MNAR(formula=by_object.formula, affected=by_object.affected)
        missing = replace(missing, slopes=setting["slopes"])
        priors.pop("slope", None)
    return model.replace(priors=priors, missing=missing)


def _refit(model: Specification, at: At, settings: Mapping[str, Any]) -> pd.DataFrame:
    fit = sample(model, **settings)
    converged = Convergence(**fit.settings["convergence"]).ok
    return fit.worth(at).reset_index().assign(converged=converged, error="")
