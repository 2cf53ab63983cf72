"""What users ask about, as functions of parameter vectors shaped (points, size)."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.design.layout import Design
from bayes_bt.errors import ExtrapolationWarning, SpecError, listing, require_choice
from bayes_bt.posterior.answers import Answers
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.posterior.new_judge import NewJudge, on_answers
from bayes_bt.posterior.worths import typical_log_worths

if TYPE_CHECKING:
    from bayes_bt.model import Model

type Quantity = Callable[[np.ndarray], np.ndarray]
type At = Mapping[str, object] | None
type Of = Literal["population", "typical"]

# Numbers in flight at once: small enough to stay near the processor's cache.
_CHUNK = 2_000_000
MAX_PAIRWISE_OBJECTS = 200
# A value is far outside the data once it is past either end by this share of their range.
_FAR = 0.25


def chunks(points: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """The points, a few at a time, where one point needs `width` numbers of working space."""
    step = max(_CHUNK // max(width, 1), 1)
    return (points[start : start + step] for start in range(0, len(points), step))


def chunked(quantity: Quantity, width: int) -> Quantity:
    """The same function, in bounded working memory."""
    return lambda points: np.concatenate([quantity(chunk) for chunk in chunks(points, width)])


class Checked(dict[str, object]):
    """Covariate values that `covariate_values` has passed, so that it warns of them only once."""


def covariate_values(model: Model, at: At) -> Checked:
    """`at` under the data's own column names, with a warning for a value far outside the data."""
    if isinstance(at, Checked):
        return at
    if at is not None and not isinstance(at, Mapping):
        raise SpecError(f"at={at!r} is not valid; give covariate values, as in {{'age': 30}}.")
    values = Checked()
    for name, value in (at or {}).items():
        found = _covariate_named(model, name)
        _check_values(model, found, [value])
        values[found] = value
    return values


def along(
    model: Model, covariate: str, values: Sequence[object] | None, at: At
) -> tuple[str, dict[object, Checked]]:
    """The covariate's own name, and `at` with each value: by default its levels, or its range."""
    name = _covariate_named(model, covariate)
    if values is None:
        column = model.data.covariates[name]
        values = column.drop_duplicates().sort_values().tolist()
        if len(values) > 10 and not _has_levels(model, name):
            values = np.linspace(column.min(), column.max(), 25).tolist()
    values = list(values)
    _check_values(model, name, values)
    others = covariate_values(model, at)
    return name, {value: Checked(others | {name: value}) for value in values}


def _covariate_named(model: Model, name: str) -> str:
    effects = model.design.effects.values()
    used = {str(own) for e in effects if e.terms for own in e.terms.columns.values()}
    known = {own.casefold(): own for own in used} | {own: own for own in used}
    found = known.get(name) or known.get(columns.text(name).casefold())
    if found is None:
        raise SpecError(
            f"{name!r} is not a covariate of the model, which has "
            f"{listing(sorted(used), 12) or 'none'}. Add it to a formula, as in worth='~ age'."
        )
    return found


def _has_levels(model: Model, name: str) -> bool:
    return any(e.terms and e.terms.has_levels(name) for e in model.design.effects.values())


def _check_values(model: Model, name: str, values: Sequence[object]) -> None:
    for value in values:
        if not pd.api.types.is_scalar(value):
            raise SpecError(f"at={{{name!r}: {value!r}}} is not valid; give one value.")
    if _has_levels(model, name):
        return
    low, high = model.data.covariates[name].astype(float).agg(["min", "max"])
    margin = _FAR * (high - low)
    numbers = [float(value) for value in values if isinstance(value, Real)]
    if far := [x for x in numbers if np.isfinite(x) and not low - margin <= x <= high + margin]:
        warnings.warn(
            f"{name!r} runs from {low:.10g} to {high:.10g} in the data, and "
            f"{', '.join(f'{x:.10g}' for x in far[:6])}{', ...' if len(far) > 6 else ''} "
            f"{'is' if len(far) == 1 else 'are'} far outside that. The figures there rest on the "
            "formula alone, and their intervals do not allow for its being wrong.",
            ExtrapolationWarning,
            skip_file_prefixes=(str(Path(__file__).parents[1]) + os.sep,),
        )


def log_worths(model: Model, at: At = None, latent_class: int | None = None) -> Quantity:
    """The typical judge's log-worths, averaged over the judges for whatever is not given."""
    design = model.design
    if latent_class is not None:
        require_choice("latent_class", latent_class, range(1, design.n_classes + 1))
    function = typical_log_worths(design, covariate_values(model, at), latent_class)
    width = design.effects["worth"].size + (len(design.data) if design.n_classes > 1 else 0)
    return chunked(lambda points: function(design.by_effect(points)), width)


def ranks_of(log_worth: np.ndarray) -> np.ndarray:
    """The rank of each object at each point, with 1 for the best."""
    ranks = np.empty(log_worth.shape, dtype=np.int32)
    np.put_along_axis(ranks, np.argsort(-log_worth), np.arange(1, log_worth.shape[1] + 1), axis=1)
    return ranks


def chosen_pairs(model: Model, objects: list[object] | None) -> np.ndarray:
    """(2, pairs): each two of these objects, or of all."""
    data = model.data
    chosen = np.arange(len(data.objects)) if objects is None else data.locate(objects, "objects")
    if not 2 <= len(set(chosen)) == len(chosen) <= MAX_PAIRWISE_OBJECTS:
        raise SpecError(
            f"A table of pairs takes 2 to {MAX_PAIRWISE_OBJECTS} distinct objects, not "
            f"{len(chosen):,}. Choose them with objects=[...]."
        )
    return chosen[np.array(np.triu_indices(len(chosen), 1))]


def outcomes(
    model: Model,
    design: Design,
    points: np.ndarray,
    *,
    pooled: bool,
    vector: np.ndarray | None = None,
    membership: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """`Density.outcomes` (points, rows), on a design that has only some of the model's effects.

    The effects that it lacks are zero, unless the outcomes are `pooled` over new judges and groups.
    `vector` is the design's own, where that is not the start of `points`. `membership` gives
    the classes of judges who are known.
    """
    likelihood = Likelihood(design, model.density, model.skipping)
    answers, vectors = Answers(likelihood), points[:, : design.size] if vector is None else vector
    new = [e for e in on_answers(model.design, model.density) if e.name not in design.effects]
    new_judge = NewJudge(model.design, model.priors, new) if pooled and new else None

    def at(chosen: np.ndarray) -> dict[str, np.ndarray]:
        own = vectors[chosen]
        if new_judge is not None:
            return answers.pooled_outcomes(own, new_judge, points[chosen])
        if membership is not None:
            return answers.outcomes(own, membership[chosen])
        return answers.outcomes(own, likelihood.membership(own, given_answers=False))

    parts = [at(chunk) for chunk in chunks(np.arange(len(points)), answers.width)]
    return {name: np.vstack([part[name] for part in parts]) for name in parts[0]}


def neutral_design(model: Model, pairs: np.ndarray, at: At) -> Design:
    """One comparison of each pair, with no position term, for a typical judge and group."""
    zeros = np.zeros(pairs.shape[1], dtype=int)
    rows = replace(
        model.data.take(zeros, np.ones(len(zeros))),
        first=pairs[0],
        second=pairs[1],
        judge=zeros,
        judges=pd.RangeIndex(1),
        share=np.full(len(zeros), np.nan),
    )
    effects = model.design.typical_effects
    omitted = {effect.name: zeros == 0 for effect in effects if effect.of_showing}
    return Design(effects, rows, omitted, covariate_values(model, at))
