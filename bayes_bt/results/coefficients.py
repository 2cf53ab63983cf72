"""The coefficients in the user's units, labelled, and in each paper's signs and scale."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from bayes_bt.design.effects import Effect
from bayes_bt.design.grid import couples
from bayes_bt.errors import SpecError, require_choice
from bayes_bt.model.specification import Specification
from bayes_bt.results.quantities import Quantity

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


def reported(model: Specification, name: str, points: np.ndarray) -> np.ndarray:
    """One effect in the user's units, shaped (..., classes, terms, levels)."""
    effect = model.design.effects[name]
    return effect.to_units(effect.centre(model.design.values(points, name)))


def coefficient_table(
    model: Specification,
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
    for name, effect in model.design.effects.items():
        if effect.fixed is not None or effect.random:
            continue
        shown, factors[name] = _CONVENTIONS[convention].get(name, (name, 1))
        if shown == "theta" and effect.levels is not None and effect.levels.name == "couple":
            levels, factors[name] = _standard_couples(len(model.data.objects))
            effect = replace(effect, levels=levels)
        labels += _labels(shown, effect)
    positions = [model.priors.scales[name].positions[0] for name in scales]

    def values(points: np.ndarray) -> np.ndarray:
        pieces = {name: reported(model, name, points) * factor for name, factor in factors.items()}
        if zero is not None:
            pieces["worth"] = pieces["worth"] - pieces["worth"][..., [zero]]
        flat = [piece.reshape(len(points), -1) for piece in pieces.values()]
        return np.hstack([*flat, points[:, positions]])

    return pd.Index([*labels, *scales], name="coefficient"), values


def _labels(name: str, effect: Effect) -> Iterator[str]:
    """As in R: name[level]:term."""
    classes = [f" (class {at + 1})" for at in range(effect.classes)] if effect.classes > 1 else [""]
    names = effect.terms.names if effect.terms else ["Intercept"]
    terms = ["" if term == "Intercept" else f":{term}" for term in names]
    levels = [""] if effect.levels is None else [f"[{level}]" for level in effect.levels]
    return (f"{name}{level}{term}{of}" for of, term, level in product(classes, terms, levels))


def _standard_couples(n_objects: int) -> tuple[pd.Index, np.ndarray]:
    """Labels such as 12.13, and the signs that put each pair's lower-numbered object first."""
    table = couples(n_objects)
    labels = [
        ".".join(f"{min(row.shared, end) + 1}{max(row.shared, end) + 1}" for end in row[2:4])
        for row in table.itertuples()
    ]
    return pd.Index(labels), table["sign"].to_numpy()
