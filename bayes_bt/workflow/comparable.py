"""Which log-likelihoods may be compared."""

from collections.abc import Mapping
from hashlib import sha256

import numpy as np
import pandas as pd

from bayes_bt.errors import SpecError
from bayes_bt.model.specification import Specification

_REMEDIES = {
    "data": "Fit both to the same comparisons in the same order; complete cases are other data.",
    "outcome": "Give both a model of skipping, such as MCAR(), or neither.",
    "measure": "Use the same ends and centre options in both.",
    "unit": "Leave out the same unit in both.",
}


def scoring(model: Specification) -> dict[str, str]:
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
        "measure": model.density.measure + ", ties unlinked" * bool(np.any(unlinked)),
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
