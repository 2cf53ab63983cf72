"""Normal shifts of the log-worths, which judges have as tastes, and groups have likewise."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.data.records import Records, components
from bayes_bt.design.effects import Effect, Hints, Loadings, two_sided

# With more objects than this the sampler cannot whiten the worths as a whole.
_MANY_OBJECTS = 300
# Two shifts add 2 sigma^2 to the variance of eta, and a logistic curve is near a normal of SD 1.7.
_NOISE = 2 / 1.7**2


def worth_shifts(
    name: str,
    data: Records,
    worth: Effect,
    holders: pd.Index,
    holder_of: Callable[[Records], np.ndarray],
    *,
    blurs: bool = True,
    **fields: Any,
) -> Effect:
    """A shift for each holder (a judge, or a group) and each object that the holder met.

    Parameters
    ----------
    holder_of
        Gives each row's position among the `holders`.
    blurs
        Whether a shift has so few answers that it acts on them as noise.
    """
    size = len(data.objects)

    def keys(rows: Records) -> np.ndarray:
        return holder_of(rows) * size + np.stack([rows.first, rows.second])

    seen, sides = np.unique(keys(data), return_inverse=True)
    # A holder's answers show only differences, within each connected set of objects.
    run = pd.factorize(components(sides[0], sides[1], len(seen)))[0]
    slots = pd.Index(seen[np.argsort(run, kind="stable")])

    def feed(rows: Records) -> Loadings:
        first, second = (slots.get_indexer(side) for side in keys(rows))
        return two_sided(first, second, len(slots))

    held_by, objects = np.divmod(slots.to_numpy(), size)
    follows = worth.level_terms is None and size >= _MANY_OBJECTS
    return Effect(
        name,
        {"eta": feed},
        levels=pd.MultiIndex(
            [holders, data.objects], [held_by, objects], names=[holders.name, "object"]
        ),
        runs=np.bincount(run),
        random=True,
        owners=None if "column" in fields else held_by,
        shifts={"eta": 1.0},
        sides=2,
        of_worth=True,
        hints=Hints(
            parents=(worth.name, objects) if follows else None, noise=_NOISE if blurs else 0
        ),
        **fields,
    )
