"""The coefficients in the user's units, labelled, and in each paper's signs and scale."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_bt.design.grid import couples
from bayes_bt.errors import SpecError, require_choice
from bayes_bt.results.quantities import Quantity

if TYPE_CHECKING:
    from bayes_bt.model import Model

# For each convention, what an effect is called and what it is multiplied by.
_CONVENTIONS: dict[str | None, dict[str, tuple[str, float]]] = {
    None: {"worth": ("log_worth", 1)},
    "bbtr": {"worth": ("lambda", -1), "position": ("position", -1)},
    "prefmod": {
        "worth": ("lambda", 0.5),
        "position": ("position", 0.5),
        "dependence": ("theta", 1),
        "skip": ("alpha", 1),
        "slope": ("beta", 1),
    },
}


def reported(model: Model, name: str, points: np.ndarray) -> np.ndarray:
    """One effect in the user's units, shaped (..., classes, terms, levels)."""
    effect = model.design.effects[name]
    return effect.to_units(effect.centre(model.design.values(points, name)))


def coefficient_table(
    model: Model,
    scales: Collection[str],
    reference: object = None,
    convention: str | None = None,
) -> tuple[pd.Index, Quantity]:
    """Labels and values of the estimated coefficients, followed by these scales."""
    require_choice("convention", convention, _CONVENTIONS)
    by_object = model.design.effects["worth"].level_terms is None
    zero = -1 if convention and by_object else None
    if reference is not None:
        if not by_object:
            raise SpecError("The coefficients of object covariates have no reference; omit it.")
        zero = model.data.locate([reference], "reference")[0]

    labels: list[str] = []
    factors: dict[str, float | np.ndarray] = {}
    for effect in model.design.reported_effects:
        name = effect.name
        shown, factors[name] = _CONVENTIONS[convention].get(name, (name, 1))
        if shown == "theta" and effect.levels is not None and effect.levels.name == "couple":
            levels, factors[name] = _standard_couples(len(model.data.objects))
            effect = replace(effect, levels=levels)
        labels += effect.coefficient_names(shown)
    positions = [model.priors.scales[name].positions[0] for name in scales]

    def values(points: np.ndarray) -> np.ndarray:
        pieces = {name: reported(model, name, points) * factor for name, factor in factors.items()}
        if zero is not None:
            pieces["worth"] = pieces["worth"] - pieces["worth"][..., [zero]]
        flat = [piece.reshape(len(points), -1) for piece in pieces.values()]
        return np.hstack([*flat, points[:, positions]])

    return pd.Index([*labels, *scales], name="coefficient"), values


def _standard_couples(n_objects: int) -> tuple[pd.Index, np.ndarray]:
    """Labels such as 12.13, and the signs that put each pair's lower-numbered object first."""
    table = couples(n_objects)
    labels = [
        ".".join(f"{min(row.shared, end) + 1}{max(row.shared, end) + 1}" for end in row[2:4])
        for row in table.itertuples()
    ]
    return pd.Index(labels), table["sign"].to_numpy()
