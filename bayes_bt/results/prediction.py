"""Predictions for any comparisons, and draws of replicated and latent answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.assembly import pick
from bayes_bt.data.covariates import covariate_table
from bayes_bt.data.files import Source, read_table
from bayes_bt.data.labels import as_names
from bayes_bt.data.records import Records
from bayes_bt.data.scales import Metric
from bayes_bt.design.layout import Design
from bayes_bt.errors import DataError, require_choice
from bayes_bt.posterior.answers import Answers
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.results.base import WHOSE
from bayes_bt.results.draws import summarise_draws
from bayes_bt.results.judge_draws import for_judges, with_judge_effects
from bayes_bt.results.quantities import Of, chunked, chunks, outcomes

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
    weights = None
    if model.design.n_classes > 1:
        weights = chunked(
            lambda p: model.likelihood.membership(p[:, : model.design.size], given_answers=True),
            model.likelihood.width,
        )(points)
    # A judge's rows stay together, since they share the judge's effects and pattern.
    tables, is_known = [], known[rows.judge] >= 0
    for chosen in filter(len, (np.flatnonzero(is_known), np.flatnonzero(~is_known))):
        order = chosen[np.argsort(rows.judge[chosen], kind="stable")]
        batch = np.searchsorted(rows.judge[order], rows.judge[order]) // 2000
        tables += [
            _predict_batch(model, points, rows.take(part), known, weights, of, rng).set_axis(part)
            for part in np.split(order, np.flatnonzero(np.diff(batch)) + 1)
        ]
    labels = rows.labels()
    if not rows.roles:
        labels = labels.drop(columns="judge")
    elif len(model.data.judges):
        labels["known_judge"] = is_known
    table = labels.join(pd.concat(tables)).set_axis(rows.covariates.index)
    typical = of == "typical" and model.judges and not is_known.all()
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


def _predict_batch(
    model: Model,
    points: np.ndarray,
    rows: Records,
    known: np.ndarray,
    weights: np.ndarray | None,
    of: Of,
    rng: np.random.Generator,
) -> pd.DataFrame:
    present, judge = np.unique(rows.judge, return_inverse=True)
    rows, known = replace(rows, judge=judge, judges=rows.judges[present]), known[present]
    if (known < 0).all():
        design = Design(model.design.shared_effects, rows)
        found = outcomes(model, design, points, pooled=of == "population")
    else:
        found = _known_outcomes(model, points, rows, known, weights, rng)
    first, tie, share = (found[name] for name in ("first", "tie", "share"))
    table = summarise_draws(first, pd.RangeIndex(len(rows))).drop(columns="sd")
    table = table.rename(columns={"estimate": "p_first"}).assign(p_tie=tie.mean(0))
    table["p_second"] = (1 - table["p_first"] - table["p_tie"]).clip(lower=0)
    if isinstance(rows.scale, Metric):
        table["expected"] = rows.scale.answers(share.mean(0))
    return table


def _known_outcomes(
    model: Model,
    points: np.ndarray,
    rows: Records,
    known: np.ndarray,
    weights: np.ndarray | None,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    design, vector = _with_judges(*for_judges(model, points, known, rng), rows, rng)
    answers = Answers(Likelihood(design, model.density, model.skipping))
    membership = np.ones((len(points), 1, len(known))) if weights is None else weights[..., known]
    parts = [
        answers.outcomes(vector[at], membership[at])
        for at in chunks(np.arange(len(vector)), answers.width)
    ]
    return {name: np.vstack([part[name] for part in parts]) for name in parts[0]}


def _with_judges(
    model: Model,
    points: np.ndarray,
    rows: Records,
    rng: np.random.Generator,
) -> tuple[Design, np.ndarray]:
    """The design for these rows and its vector. Tastes for unseen objects are drawn afresh."""
    fitted = model.design
    own = [effect.rebuild(rows) for effect in fitted.judge_effects if effect.rebuild]
    vector = [points[:, fitted.shared_positions]]
    for effect in own:
        old = fitted.effects[effect.name]
        assert effect.levels is not None and old.levels is not None
        source = old.levels.get_indexer(effect.levels)
        scale = points[:, model.priors.scales[f"{effect.name}_scale"].positions]
        values = scale * rng.standard_normal((len(points), effect.size))
        draws = fitted.values(points, effect.name)
        values[:, source >= 0] = old.centre(draws)[:, 0, 0, source[source >= 0]]
        vector.append(values)
    return Design(fitted.shared_effects + own, rows), np.hstack(vector)
