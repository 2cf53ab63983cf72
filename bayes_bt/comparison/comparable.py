"""Which log-likelihoods may be compared, and which models are special cases of others."""

from __future__ import annotations

from collections.abc import Mapping
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from bayes_bt.design.layout import Design
from bayes_bt.errors import SpecError

if TYPE_CHECKING:
    from bayes_bt.model import Model

_SKIP_CHANNELS = ("skip", "slope", "indifference")
_REMEDIES = {
    "data": "Fit both to the same comparisons in the same order; complete cases are other data.",
    "outcome": "Give both a model of skipping, such as MCAR(), or neither.",
    "measure": "Use the same ends= and centre= in both.",
    "unit": "Leave out the same unit in both.",
}


def scoring(model: Model) -> dict[str, str]:
    """What the model's likelihood is a density of."""
    data = model.data
    names = pd.util.hash_array(data.objects.to_numpy(object))
    judges = (
        pd.util.hash_array(data.judges.to_numpy(object))[data.judge]
        if len(data.judges)
        else data.judge
    )
    arrays = (
        names[data.first],
        names[data.second],
        judges,
        np.nan_to_num(data.share, nan=-1),
        data.count,
    )
    digest = sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
    unlinked = model.density.unlinked(data.share)
    return {
        "data": f"{int(data.count.sum()):,} comparisons, digest {digest[:12]}",
        "outcome": "answers and skips" if model.skipping else "answers alone",
        "measure": model.density.measure + (", ties unlinked" if np.any(unlinked) else ""),
    }


def refuse_incomparable(scorings: Mapping[str, Mapping[str, str]]) -> None:
    """Raise the first way in which the named likelihoods differ."""
    (first, standard), *others = scorings.items()
    for name, other in others:
        for aspect, value in standard.items():
            if other[aspect] != value:
                raise SpecError(
                    f"{first!r} and {name!r} cannot be compared: they differ in {aspect} "
                    f"({value}, against {other[aspect]}). {_REMEDIES[aspect]}"
                )


def why_not_nested(small: Model, large: Model) -> str | None:
    """What keeps the smaller of two comparable models from being a case of the larger, if any."""
    inner, outer = small.design, large.design
    if type(small.family) is not type(large.family) and small.density.nodes > 2:
        return "their families differ"
    for name, effect in inner.effects.items():
        if effect.random and name not in outer.effects:
            return f"only the smaller has a random {name}"
    # One theta, one for each object and one for each couple of pairs: each refines the last.
    if _n_thetas(inner) > _n_thetas(outer):
        return "the smaller has dependence terms that the larger lacks"

    theta = inner.origin.copy()
    theta[inner.free] = np.random.default_rng(0).normal(size=len(inner.free))
    rows = skippable = inner.in_every_class(np.arange(len(inner.data)))
    if small.skipping and large.skipping:
        possible = small.skipping.possible(small.data)
        if (possible != large.skipping.possible(large.data)).any():
            return "they let different pairs be skipped"
        skippable = inner.in_every_class(np.flatnonzero(possible))
        leaning = any(
            (_matrix(inner, name, skippable) @ theta).any() for name in _SKIP_CHANNELS[1:]
        )
        if leaning and small.skipping.joint != large.skipping.joint:
            return "their slopes belong to different forms of MNAR"
    for channel in dict.fromkeys(inner.channels + outer.channels):
        at = skippable if channel in _SKIP_CHANNELS else rows
        matrix = _matrix(outer, channel, at)
        wanted = _matrix(inner, channel, at) @ theta - matrix @ outer.origin
        missed = lsqr(matrix[:, outer.free], wanted, atol=1e-12, btol=1e-12, iter_lim=10_000)[3]
        if missed > 1e-5 * np.sqrt(len(at)):
            terms = "worth and position" if channel == "eta" else channel
            return f"the larger cannot match the smaller's {terms} terms"
    return None


def _n_thetas(design: Design) -> int:
    return design.effects["dependence"].size if "dependence" in design.effects else 0


def _matrix(design: Design, channel: str, rows: np.ndarray) -> sparse.csr_array:
    """A channel that the model lacks is zero."""
    if channel not in design.channels:
        return sparse.csr_array((len(rows), design.size))
    return design.matrix(channel, rows)
