"""Predictions for any comparisons, and draws of replicated and latent answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_bt.components.groups import levels_of
from bayes_bt.data import columns
from bayes_bt.data.assembly import pick
from bayes_bt.data.covariates import covariate_table
from bayes_bt.data.files import Source, read_table
from bayes_bt.data.labels import as_names
from bayes_bt.data.records import Records
from bayes_bt.data.scales import Metric, Scale
from bayes_bt.design.effects import Effect
from bayes_bt.design.layout import Design
from bayes_bt.design.terms import combine
from bayes_bt.errors import DataError, require_choice
from bayes_bt.posterior.answers import Answers
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.results.base import WHOSE
from bayes_bt.results.draws import summarise_draws
from bayes_bt.results.judge_draws import for_judges, with_judge_effects
from bayes_bt.results.quantities import Of, chunked, outcomes

if TYPE_CHECKING:
    from bayes_bt.fit import Fit
    from bayes_bt.model import Model

_DRAWS = 1000


def predict(fit: Fit, new: Source | Records | None, of: Of, seed: int | None) -> pd.DataFrame:
    """The chances of first, tie and second, and the expected answer, for each comparison."""
    require_choice("of", of, WHOSE)
    if new is not None:
        remedy = "Call predict() for the fitted rows, or include the new ones as skipped answers."
        fit.model.user_terms.refuse("A prediction for new rows", remedy)
    model, points, rng = fit.model, fit.thinned(_DRAWS), fit.generator(seed, "predict")
    rows, known = _rows(model.data, model.data if new is None else new)
    # As in a formula, a column's name may differ in case.
    spelt = {
        name.casefold(): name for name in model.design.covariates if name not in rows.covariates
    }
    covariates = rows.covariates.rename(columns=lambda name: spelt.get(str(name).casefold(), name))
    rows = replace(rows, covariates=covariates)
    weights = None
    if model.design.n_classes > 1:
        weights = chunked(
            lambda p: model.likelihood.membership(p[:, : model.design.size], given_answers=True),
            model.likelihood.width,
        )(points)
    is_known, groups = known[rows.judge] >= 0, model.design.group_effects
    in_known_group = [_in_known_group(rows, effect) for effect in groups]
    kind, examples = combine([is_known, *in_known_group], len(rows))
    tables = []
    for at, example in enumerate(examples):
        own = [e for e, seen in zip(groups, in_known_group, strict=True) if seen[example]]
        # A judge's rows stay together, since they share the judge's effects and pattern.
        chosen = np.flatnonzero(kind == at)
        order = chosen[np.argsort(rows.judge[chosen], kind="stable")]
        batch = np.searchsorted(rows.judge[order], rows.judge[order]) // 2000
        for part in np.split(order, np.flatnonzero(np.diff(batch)) + 1):
            found = _outcomes(model, points, rows.take(part), known, own, weights, of, rng)
            tables.append(_table(found, rows.scale).set_axis(part))
    labels = rows.labels()
    if not rows.roles:
        labels = labels.drop(columns="judge")
    elif len(model.data.judges):
        labels["known_judge"] = is_known
    for effect, seen in zip(groups, in_known_group, strict=True):
        labels[f"known_{effect.name}"] = seen
    table = labels.join(pd.concat(tables)).set_axis(rows.covariates.index)
    typical = of == "typical" and (
        (model.judges and not is_known.all()) or not np.all(in_known_group)
    )
    return table.rename_axis(columns="typical judge" if typical else None)


def replicate(model: Model, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(points, comparisons): new shares from the same judges, NaN where skipped."""
    return _drawn(model, points, rng, lambda answers, vector: answers.replicate(vector, rng))


def impute(model: Model, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(points, skipped comparisons): the latent shares."""
    return _drawn(model, points, rng, lambda answers, vector: answers.impute(vector, rng))


def _drawn(
    model: Model,
    points: np.ndarray,
    rng: np.random.Generator,
    draw: Callable[[Answers, np.ndarray], np.ndarray],
) -> np.ndarray:
    likelihood, single = model.likelihood, model.data.singly()
    if single is not model.data:
        likelihood = Likelihood(model.design_for(single), model.density, model.skipping)
    answers = Answers(likelihood)
    whole = with_judge_effects(model, points, rng)
    return chunked(lambda p: draw(answers, p[:, : model.design.size]), answers.width)(whole)


def _rows(data: Records, new: Source | Records) -> tuple[Records, np.ndarray]:
    """The comparisons to predict, and the fitted data's number for each of their judges, or -1."""
    if isinstance(new, Records):
        picked, covariates = dict(new.labels().items()), new.covariates
    else:
        frame = read_table(new)
        written = {columns.text(name).casefold() for name in frame.columns}
        names = {
            role: role
            if data.roles.get(role, role).casefold() not in written
            else data.roles.get(role, role)
            for role in ("first", "second", "judge")
        }
        if names["judge"].casefold() not in written:
            del names["judge"]
        picked, others = pick(frame, **names)
        picked["first"], picked["second"] = as_names(picked["first"], picked["second"])
        picked |= {"judge": as_names(picked["judge"])[0]} if "judge" in picked else {}
        covariates = covariate_table(others)
    first, second = (data.locate(picked[side].tolist(), side) for side in ("first", "second"))
    if (same := first == second).any():
        raise DataError(
            f"An object is compared with itself in {columns.places(covariates, same)}; remove it."
        )
    judge, judges, known = np.arange(len(first)), pd.RangeIndex(len(first)), np.full(len(first), -1)
    if "judge" in picked:
        (judge,), judges = columns.names(picked["judge"], case_sensitive=True)
        known = data.judges.get_indexer(judges)
    rows = replace(
        data,
        first=first,
        second=second,
        judge=judge,
        judges=judges,
        share=np.full(len(first), np.nan),
        count=np.ones(len(first)),
        discount=None,
        covariates=covariates,
        roles={"judge": "judge"} if "judge" in picked else {},
    )
    return rows, known


def _in_known_group(rows: Records, effect: Effect) -> np.ndarray:
    """Which rows name a fitted level. A blank, or no such column, stands for a new one."""
    if effect.column not in rows.covariates:
        return np.zeros(len(rows), dtype=bool)
    return levels_of(effect).get_indexer(columns.texts(rows.covariates[effect.column])) >= 0


def _outcomes(
    model: Model,
    points: np.ndarray,
    rows: Records,
    known: np.ndarray,
    groups: list[Effect],
    weights: np.ndarray | None,
    of: Of,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """For rows whose judges are all known or all new, and which are in known levels of `groups`."""
    present, judge = np.unique(rows.judge, return_inverse=True)
    rows, known = replace(rows, judge=judge, judges=rows.judges[present]), known[present]
    fitted, membership = groups, None
    if (known >= 0).all():
        model, points = for_judges(model, points, known, rng)
        fitted = groups + model.design.judge_effects
        membership = None if weights is None else weights[..., known]
    design, vector = _with_effects(model, points, rows, fitted, rng)
    return outcomes(
        model, design, points, pooled=of == "population", vector=vector, membership=membership
    )


def _table(found: dict[str, np.ndarray], scale: Scale) -> pd.DataFrame:
    first, tie, share = (found[name] for name in ("first", "tie", "share"))
    table = summarise_draws(first, pd.RangeIndex(first.shape[1])).drop(columns="sd")
    table = table.rename(columns={"estimate": "p_first"}).assign(p_tie=tie.mean(0))
    table["p_second"] = (1 - table["p_first"] - table["p_tie"]).clip(lower=0)
    if isinstance(scale, Metric):
        table["expected"] = scale.answers(share.mean(0))
    return table


def _with_effects(
    model: Model, points: np.ndarray, rows: Records, effects: list[Effect], rng: np.random.Generator
) -> tuple[Design, np.ndarray]:
    """The design for these rows and its vector. Shifts for unseen objects are drawn afresh."""
    fitted, typical = model.design, model.design.typical_effects
    own = [effect.rebuild(rows) for effect in effects if effect.rebuild]
    vector = [points[:, : sum(effect.size for effect in typical)]]
    for effect in own:
        old = fitted.effects[effect.name]
        assert effect.levels is not None and old.levels is not None
        source = old.levels.get_indexer(effect.levels)
        scale = points[:, model.priors.scales[f"{effect.name}_scale"].positions]
        values = scale * rng.standard_normal((len(points), effect.size))
        draws = fitted.values(points, effect.name)
        values[:, source >= 0] = old.centre(draws)[:, 0, 0, source[source >= 0]]
        vector.append(values)
    return Design(typical + own, rows), np.hstack(vector)
