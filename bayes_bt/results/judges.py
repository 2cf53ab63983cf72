"""Each judge's own worths."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayes_bt.data import columns
from bayes_bt.design.effects import one_hot
from bayes_bt.design.layout import Design
from bayes_bt.errors import DataError, SpecError, listing
from bayes_bt.posterior.worths import object_values
from bayes_bt.results.draws import summarise_draws
from bayes_bt.results.judge_draws import MAX_DRAWN, for_judges
from bayes_bt.results.quantities import chunks

if TYPE_CHECKING:
    from bayes_bt.fit import Fit


def mean_terms(design: Design, holder: np.ndarray) -> np.ndarray:
    """(holders, terms): the worth formula's mean columns over each judge's or group's rows."""
    terms, count = design.effects["worth"].terms, design.data.count
    assert terms is not None
    means = one_hot(holder, holder.max() + 1, count / np.bincount(holder, count)[holder]).T
    return np.asarray((means @ one_hot(terms.index, len(terms.matrix))) @ terms.matrix)


def judge_worths(fit: Fit, judges: list[object] | None) -> pd.DataFrame:
    """Worths by judge and object, for the objects that each judge saw."""
    design, data, points = fit.model.design, fit.model.data, fit.points
    tastes = next((effect for effect in design.judge_effects if effect.of_worth), None)
    if tastes is None:
        raise SpecError("The judges have no worths of their own; fit with judges=JudgeEffects().")
    chosen = np.arange(len(data.judges))
    if judges is not None:
        chosen = data.judges.get_indexer(pd.unique(pd.Series(map(columns.text, judges))))
        if (chosen < 0).any():
            raise DataError(f"judges={judges!r} names no judge; use {listing(data.judges)}.")
    if (size := len(points) * np.isin(np.asarray(tastes.owners), chosen).sum()) > 4 * MAX_DRAWN:
        raise SpecError(
            f"These judges' worths would take {size:,} draws, and the limit is {4 * MAX_DRAWN:,}. "
            "Name some of them, as in fit.judge_worths([...])."
        )
    rows, rng = mean_terms(design, data.judge), fit.generator(None, "judge_worths")
    coefficients = design.values(points, "worth")[:, 0]

    tables = []
    for group in chunks(chosen, len(points) * len(data.objects)):
        model, whole = for_judges(fit.model, points, group, rng)
        slots, taste = (
            model.design.effects[tastes.name].levels,
            whole[:, model.design.slices[tastes.name]],
        )
        assert isinstance(slots, pd.MultiIndex)
        place = pd.Index(group).get_indexer(slots.codes[0])
        own = np.flatnonzero(place >= 0)
        own = own[np.lexsort([slots.codes[1][own], place[own]])]
        seen = (slice(None), place[own], slots.codes[1][own])
        by_level = rows[group].astype(points.dtype) @ coefficients
        log_worth = object_values(design, by_level, design.by_effect(points[:, None]))
        log_worth[seen] += taste[:, own]
        log_worth -= log_worth.mean(-1, keepdims=True)
        worth = summarise_draws(softmax(log_worth, -1)[seen], slots[own]).drop(columns="sd")
        tables.append(worth.assign(log_worth=log_worth[seen].mean(0)))
    return pd.concat(tables).rename(columns={"estimate": "worth"})
