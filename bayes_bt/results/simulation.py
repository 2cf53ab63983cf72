"""Data simulated from a model, at parameters given in the user's units or drawn from the priors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_bt.data.comparisons import Comparisons
from bayes_bt.design.effects import Effect
from bayes_bt.errors import SpecError, listing, require_choice
from bayes_bt.results.prediction import replicate

if TYPE_CHECKING:
    from bayes_bt.model import Model


def parameter_vector(
    model: Model, values: Mapping[str, Any], rng: np.random.Generator
) -> np.ndarray:
    """The given values, with all the other parameters drawn from their priors."""
    design, scales = model.design, model.priors.scales
    effects = {"log_worth" if name == "worth" else name: e for name, e in design.effects.items()}
    for name in values:
        require_choice("parameters: name", name, [*effects, *scales])
    given = {name: float(value) for name, value in values.items() if name in scales}
    if not all(0 <= value < np.inf for value in given.values()):
        raise SpecError(f"parameters={given!r} is not valid; a scale must be 0 or more.")
    point = model.priors.draw(1, rng, given)[0]
    for name in values.keys() & effects.keys():
        effect = effects[name]
        point[design.slices[effect.name]] = effect.from_units(_shaped(effect, values[name])).ravel()
    return point


def simulate(model: Model, point: np.ndarray, rng: np.random.Generator) -> Comparisons:
    """New answers to the model's own comparisons."""
    share = replicate(model, point[None], rng)[0]
    return replace(
        model.data.singly(),
        share=share,
        discount=None,
        reader_doubts=(),
        notes=("The answers are simulated.",),
    )


def _shaped(effect: Effect, value: Any) -> np.ndarray:
    labels = {axis.name: len(axis) for axis in effect.axes.values()}
    if isinstance(value, Mapping | pd.Series) and labels:
        last = [*effect.axes.values()][-1]
        if set(value.keys()) != set(last):
            raise SpecError(f"parameters: {effect.name} needs a value for each of {listing(last)}.")
        value = np.transpose([value[label] for label in last])
    array = np.asarray(value, dtype=float)
    if array.size != effect.size or array.squeeze().shape != np.empty(effect.shape).squeeze().shape:
        raise SpecError(
            f"parameters: {effect.name} has shape {array.shape}; give {labels or 'one value'}."
        )
    return array.reshape(effect.shape)
