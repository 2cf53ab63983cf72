"""The worths within each group."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayes_bt.components.groups import group_columns, group_levels
from bayes_bt.design.effects import Effect
from bayes_bt.errors import SpecError, listing
from bayes_bt.posterior.worths import object_values
from bayes_bt.results.draws import summarise_draws
from bayes_bt.results.judges import mean_terms
from bayes_bt.results.population import population_factor
from bayes_bt.results.quantities import chunks, ranks_of

if TYPE_CHECKING:
    from bayes_bt.fit import Fit
    from bayes_bt.model import Model

MAX_ROWS = 250_000


def group_effect(model: Model, column: str | None) -> Effect:
    """The effect of a column in `groups`, which need not be named if it is the only one."""
    effects = {effect.column: effect for effect in model.design.group_effects}
    if not effects:
        raise SpecError(f"The model has no groups; fit it with groups=[{column or 'scene'!r}].")
    named = [*effects] if column is None else group_columns(model.data, column)
    if len(named) > 1 or named[0] not in effects:
        raise SpecError(f"Name one of the model's groups, which are {listing(effects)}.")
    return effects[named[0]]


def group_worths(fit: Fit, column: str | None) -> pd.DataFrame:
    """`Fit.group_worths` documents it."""
    design, objects, points = fit.model.design, fit.objects, fit.points
    effect, rng = group_effect(fit.model, column), fit.generator(None, "group_worths")
    assert isinstance(effect.levels, pd.MultiIndex)
    level, levels = group_levels(design.data, str(effect.column))
    if (size := len(levels) * len(objects)) > MAX_ROWS:
        raise SpecError(
            f"The table would have {size:,} rows, and the limit is {MAX_ROWS:,}. Use fit.predict() "
            "for the levels that matter to you."
        )
    terms, (held_by, met) = mean_terms(design, level), effect.levels.codes
    shifts, coefficients = points[:, design.slices[effect.name]], design.values(points, "worth")
    scale = points[:, fit.model.priors.scales[f"{effect.name}_scale"].positions, None]
    factor = population_factor(fit.model, points, within=effect)[:, None, None]

    tables = []
    for some in chunks(np.arange(len(levels)), len(points) * len(objects)):
        shift = scale * rng.standard_normal((len(points), len(some), len(objects)))
        own = np.isin(held_by, some)
        shift[:, held_by[own] - some[0], met[own]] = shifts[:, own]
        by_level = terms[some] @ coefficients[:, 0]
        typical = object_values(design, by_level, design.by_effect(points[:, None]))
        log_worth = factor * (typical + shift - shift.mean(-1, keepdims=True))
        tables.append(_table(log_worth, pd.MultiIndex.from_product([levels[some], objects])))
    return pd.concat(tables)


def _table(log_worth: np.ndarray, index: pd.MultiIndex) -> pd.DataFrame:
    """From draws (points, levels, objects)."""
    flat = (len(log_worth), -1)
    worth = summarise_draws(softmax(log_worth, -1).reshape(flat), index).drop(columns="sd")
    table = worth.join(summarise_draws(log_worth.reshape(flat), index).add_prefix("log_"))
    is_best = log_worth == log_worth.max(-1, keepdims=True)
    return table.rename(columns={"estimate": "worth", "log_estimate": "log_worth"}).assign(
        rank=ranks_of(log_worth.mean(0)).ravel(), p_best=is_best.mean(0).ravel()
    )
