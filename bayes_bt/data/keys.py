"""Adding to each row what a key table says about its stimulus."""

import numpy as np
import pandas as pd

from bayes_bt.data import columns, labels
from bayes_bt.data.tables import remark
from bayes_bt.errors import DataError, listing


def join_key(frame: pd.DataFrame, key: pd.DataFrame) -> pd.DataFrame:
    """The table with the key's other columns. A row whose stimulus is blank gets blanks."""
    own = {columns.text(name).casefold(): name for name in frame.columns}
    shared = {name: own[n] for name in key.columns if (n := columns.text(name).casefold()) in own}
    if not shared or len(shared) == key.shape[1]:
        raise DataError(
            f"The key has the columns {listing(key.columns)}. It needs one that the table has too, "
            "which names the stimulus, and others that the table lacks."
        )
    listed, asked = (
        pd.MultiIndex.from_arrays(
            [columns.texts(labels.as_names(table[name])[0]) for name in names]
        )
        for table, names in ((key, shared), (frame, shared.values()))
    )
    if (twice := listed.duplicated(keep=False)).any():
        raise DataError(
            f"The key repeats a stimulus in {columns.places(key, twice)}; keep one row."
        )
    found = listed.get_indexer(asked)
    blank = np.all([asked.get_level_values(at) == "" for at in range(len(shared))], axis=0)
    if (unknown := (found < 0) & ~blank).any():
        raise DataError(
            f"The key has no row for {listing(map(', '.join, asked[unknown].unique()))}, in "
            f"{columns.places(frame, unknown)}. Add it, or leave those rows out beforehand."
        )
    joined = frame.copy(deep=False)
    for name in key.columns.difference([*shared], sort=False):
        cells = labels.as_names(key[name])[0].astype(object).array
        joined[name] = pd.Series(cells.take(found, allow_fill=True), frame.index, dtype=object)
    remark(joined, "notes", f"The key was joined by {listing(shared.values())}.")
    return joined
