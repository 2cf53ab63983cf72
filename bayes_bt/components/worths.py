"""The log-worths: log_worth[i, j] = z_i' B x_j, where x is an object's indicator or covariates."""

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_bt.components.base import Component, Request
from bayes_bt.components.classes import LatentClasses
from bayes_bt.data.records import Records
from bayes_bt.design.effects import Effect, Hints, Loadings, differences
from bayes_bt.design.terms import Terms
from bayes_bt.distributions import Prior, learned, spread_priors
from bayes_bt.errors import DataError, SpecError, listing

# Below this, the objects say too little about their own spread for it to be worth learning.
_MANY_OBJECTS = 12
_WELL_MEASURED = 30  # comparisons of the median object


class Worths(Component):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        data, options, unit = request.data, request.options, request.density.unit
        if options["residual"] and options["objects"] is None:
            raise SpecError("residual=True adds to object covariates; give objects='~ ...' too.")
        classes = request.option("classes", LatentClasses)
        n_classes = classes.n if classes else 1
        seen = np.bincount(np.r_[data.first, data.second], np.tile(data.weight, 2))
        hints = Hints(
            many_modes=n_classes > 1, well_measured=bool(np.median(seen) >= _WELL_MEASURED)
        )
        terms = Terms(options["worth"], data.covariates, data.judge_weight, "worth")
        if options["objects"] is None:
            self.effects = [_by_object("worth", data, terms=terms, classes=n_classes, hints=hints)]
            self.priors = spread_priors(worth=2 * unit, worth_effects=unit)
            # No mass at zero (Chung and others, 2013). Pairing by rank says little of the spread,
            # and a posterior that reached zero would narrow every interval with it.
            self.priors["worth_scale"] = Prior("Gamma", alpha=2, beta=0.5 / unit)
            if len(data.objects) >= _MANY_OBJECTS:
                self.priors |= {name: learned(name) for name in ("worth", "worth_effects")}
        else:
            self.effects = [_by_covariates(data, options["objects"], terms, n_classes, hints)]
            self.priors = spread_priors(worth=unit, worth_effects=unit / 2, residual=2 * unit)
        if options["residual"]:
            hints = Hints(well_measured=hints.well_measured)
            self.effects.append(_by_object("residual", data, random=True, hints=hints))
        _refuse_disconnected(data, self.effects[0])

    def describe(self, *, hints: bool) -> list[str]:
        names = [name for name in ("worth", "objects") if self.options[name]]
        return [f"{name.capitalize()}: {self.options[name]}" for name in names]


def _by_object(name: str, data: Records, **fields: object) -> Effect:
    feeds = {"eta": differences}
    return Effect(name, feeds, levels=data.objects, zero_sum="levels", of_worth=True, **fields)  # type: ignore[arg-type]


def _by_covariates(data: Records, formula: str, terms: Terms, classes: int, hints: Hints) -> Effect:
    weights = np.ones(len(data.objects))
    traits = Terms(formula, data.object_covariates, weights, "objects", "dropped")
    if not traits.names:
        raise SpecError(f"objects={formula!r} names no object covariate; add one or pass None.")
    table = sparse.csr_array(traits.matrix[traits.index])

    def trait_differences(rows: Records) -> Loadings:
        matrix, index = differences(rows)
        return Loadings(matrix @ table, index)

    return Effect(
        "worth",
        {"eta": trait_differences},
        terms,
        levels=pd.Index(traits.names, name="object_term"),
        level_terms=traits,
        classes=classes,
        of_worth=True,
        hints=hints,
    )


def _refuse_disconnected(data: Records, worth: Effect) -> None:
    """Refuse worths that no chain of answers, and no object covariate, can put on one scale."""
    groups = data.components()
    if len(groups) == 1:
        return
    if worth.level_terms is not None:
        linking = worth.feeds["eta"](data.take(np.flatnonzero(data.telling))).matrix
        if np.linalg.matrix_rank((linking.T @ linking).toarray(), rtol=1e-10) == worth.shape[2]:
            return
    shown = "; ".join(f"{{{listing(group, 4)}}}" for group in groups[:5])
    raise DataError(
        f"The answers split the objects into {len(groups)} groups that are never compared with "
        f"each other: {shown}{'; ...' if len(groups) > 5 else ''}. Keep the largest with "
        "data.component(), or another with data.component(containing=name) (--component), or link "
        "the groups by object covariates that vary within them."
    )
