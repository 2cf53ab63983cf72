"""Each judge's own log-odds of skipping: at all, and whenever a pair holds a given object."""

import numpy as np
import pandas as pd

from bayes_bt.data.records import Records
from bayes_bt.design.effects import Effect, Hints, Loadings, one_hot, two_sided

OVERALL, BY_OBJECT = "skip_tendency", "skip_object_tendency"


def skip_tendencies(data: Records, affected: np.ndarray) -> list[Effect]:
    """The tendencies under a mechanism that lets pairs with the `affected` objects be skipped."""
    # Otherwise every pair that can be skipped holds the same affected objects, and the two are one.
    distinct = len(affected) > 1 and len(data.objects) > 2
    return [_overall(data), _by_object(data, affected)] if distinct else [_overall(data)]


def _overall(data: Records) -> Effect:
    judges = np.arange(len(data.judges))
    return Effect(
        OVERALL,
        {"skip": lambda rows: Loadings(one_hot(judges, len(judges)), rows.judge)},
        levels=data.judges,
        random=True,
        owners=judges,
        shifts={"skip": 1.0},
        hints=Hints(wanders=True),
        rebuild=_overall,
    )


def _by_object(data: Records, affected: np.ndarray) -> Effect:
    """A level for each judge and each affected object that the judge was shown."""
    size = len(data.objects)

    def keys(rows: Records) -> np.ndarray:
        return rows.judge * size + np.stack([rows.first, rows.second])

    shown = np.unique(keys(data))
    slots = pd.Index(shown[np.isin(shown % size, affected)])

    def feed(rows: Records) -> Loadings:
        # An object with no level goes to a first column, which is then cut off.
        first, second = (slots.get_indexer(side) + 1 for side in keys(rows))
        matrix, index = two_sided(first, second, len(slots) + 1, 1)
        return Loadings(matrix[:, 1:], index)

    judges, objects = np.divmod(slots.to_numpy(), size)
    return Effect(
        BY_OBJECT,
        {"skip": feed},
        levels=pd.MultiIndex(
            [data.judges, data.objects], [judges, objects], names=["judge", "skipped_object"]
        ),
        random=True,
        owners=judges,
        shifts={"skip": 1.0},
        sides=2,
        rebuild=lambda rows: _by_object(rows, affected),
    )
