"""Ranking fits by how well they predict what was left out."""

from collections.abc import Mapping
from concurrent.futures import Executor

import pandas as pd
from arviz_stats import compare as arviz_compare
from arviz_stats.utils import ELPDData, ELPDDataLOOSubsample

from bayes_bt.comparison.comparable import refuse_incomparable, scoring
from bayes_bt.comparison.cross_validation import loo
from bayes_bt.errors import SpecError
from bayes_bt.fit import Fit
from bayes_bt.results.pointwise import default_unit, named_unit


def compare(
    fits: Mapping[str, Fit | ELPDData],
    *,
    unit: str | None = None,
    refit: bool = True,
    executor: Executor | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Rank fits by how well they predict what was left out. Returns ArviZ's table, best first.

    Parameters
    ----------
    fits
        By name: fits, or results of `fit.loo` or `fit.kfold`.
    unit, refit, executor, progress
        As in `Fit.loo`.

    Examples
    --------
    >>> equal = skipped.replace(priors={"worth": bt.Prior("Normal", sigma=0.01)})
    >>> models = {"worths differ": skipped, "nearly equal": equal}
    >>> fits = {name: each.fit(seed=1, progress=False) for name, each in models.items()}
    >>> bt.compare(fits).index.tolist()
    ['worths differ', 'nearly equal']
    """
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise SpecError("compare needs two or more fits by name, as in {'null': a, 'full': b}.")
    models = [fit.model for fit in fits.values() if isinstance(fit, Fit)]
    given = [fit.scoring["unit"] for fit in fits.values() if hasattr(fit, "scoring")]
    if len(models) + len(given) < len(fits):
        raise SpecError("compare takes results of model.fit(), fit.loo() or fit.kfold().")
    if unit is None:  # as the results were scored, or by judge if any fit can be scored only so
        wanted = [*given[:1], *map(default_unit, models)]
        unit = next((each for each in wanted if each != "comparison"), "comparison")
    refuse_incomparable(
        {
            name: scoring(fit.model) | {"unit": named_unit(fit.model, unit)}
            if isinstance(fit, Fit)
            else vars(fit)["scoring"]
            for name, fit in fits.items()
        }
    )
    results = {
        name: loo(fit, unit, refit, executor, progress) if isinstance(fit, Fit) else fit
        for name, fit in fits.items()
    }
    # ArviZ has no stacking weights for a score from a sample of the comparisons.
    sampled = any(isinstance(result, ELPDDataLOOSubsample) for result in results.values())
    return arviz_compare(results, method="pseudo-BMA" if sampled else "stacking", round_to="none")
