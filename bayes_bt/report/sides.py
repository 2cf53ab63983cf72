"""A sentence on how far the answers lean to one side."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayes_bt.checks.predictive import replications
from bayes_bt.data.records import Records
from bayes_bt.design.layout import Design
from bayes_bt.errors import SpecError
from bayes_bt.fit import Fit
from bayes_bt.results.draws import TAILS
from bayes_bt.results.quantities import outcomes

_ROWS, _DRAWS = 50, 1000


def side_sentences(fit: Fit) -> list[str]:
    """From the model's position term, or else from replications. Data without sides get none."""
    data = fit.model.data
    if not data.ordered:
        return []
    modelled = "position" in fit.model.design.effects
    if not modelled and _in_one_order(data):
        return [
            "The objects always came in the same order, so a liking for the first or the second "
            "side would be mixed into the ranking. It was not estimated."
        ]
    if (data.share[data.answered] == 0.5).all():
        return []
    try:
        return [_from_position(fit) if modelled else _from_replications(fit)]
    except SpecError:  # as under centre="unlinked"
        return ["This model cannot predict answers, so the size of any side bias is not given."]


def _from_position(fit: Fit) -> str:
    model, data = fit.model, fit.model.data
    terms = model.design.effects["position"].terms
    assert terms is not None
    applies = terms.matrix.any(1)[terms.index]
    # Rows at even steps through the term's values stand for all that it applies to.
    rows = np.flatnonzero(applies)[np.argsort(terms.index[applies], kind="stable")]
    steps = (np.arange(_ROWS) + 0.5) / _ROWS * data.count[rows].sum()
    rows, weight = np.unique(
        rows[data.count[rows].cumsum().searchsorted(steps)], return_counts=True
    )
    even = replace(
        data.take(rows, np.ones(len(rows))),
        judge=np.arange(len(rows)),
        judges=pd.RangeIndex(len(rows)),
        share=np.full(len(rows), np.nan),
    )
    effects = model.design.typical_effects
    omitted = {effect.name: np.ones(len(rows), bool) for effect in effects if effect.of_worth}
    found = outcomes(model, Design(effects, even, omitted), fit.thinned(_DRAWS), pooled=True)
    share = found["first"] @ weight / ((1 - found["tie"]) @ weight)
    lower, upper = np.quantile(share, TAILS)
    side = "first" if lower > 0.5 else "second" if upper < 0.5 else None
    opening = f"The answers lean to the {side} side" if side else "There is no clear side bias"
    where = "" if applies.all() else " where a side can have an advantage"
    return (
        f"{opening}: between two equally good objects{where}, {share.mean():.0%} of the answers "
        f"that take a side would go to the first (95% interval {lower:.0%} to {upper:.0%}). The "
        "ranking allows for this."
    )


def _from_replications(fit: Fit) -> str:
    def first_share(share: np.ndarray) -> np.ndarray:
        return (share > 0.5).sum(-1) / np.maximum((abs(share - 0.5) > 0).sum(-1), 1)

    observed = first_share(fit.model.data.singly().share)
    lower, upper = np.quantile(first_share(replications(fit, None)), TAILS)
    basis = "this model" if fit.model.user_terms.names else "the objects' worths alone"
    figures = (
        f"{observed:.1%} of the answers that took a side went to the first, where {basis} would "
        f"give {lower:.1%} to {upper:.1%}"
    )
    if lower <= observed <= upper:
        return f"There is no clear sign of a side bias: {figures}."
    side = "first" if observed > upper else "second"
    return f"The answers lean to the {side} side: {figures}. The ranking does not allow for this."


def _in_one_order(data: Records) -> bool:
    """Whether some list of the objects has the first of every pair above the second."""
    size = len(data.objects)
    edges = sparse.coo_array((np.ones(len(data)), (data.first, data.second)), (size, size))
    return bool(connected_components(edges, connection="strong")[0] == size)
