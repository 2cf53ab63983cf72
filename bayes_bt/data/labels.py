"""The value labels and user-missing codes of SPSS and Stata."""

import pandas as pd

from bayes_bt.data.tables import fact


def without_user_missing(values: pd.Series) -> pd.Series:
    """The column with blanks for the codes that its file declares to be missing."""
    missing = fact(values, "user_missing")
    return values.mask(values.isin([*missing])) if missing else values


def as_names(*columns: pd.Series) -> list[pd.Series]:
    """Columns that share one set of names: all by their labels, or else all by their codes.

    Labels serve if every code that occurs has one of its own. A column with none borrows them.
    """
    cells = [without_user_missing(column) for column in columns]
    own = [fact(column, "labels") for column in columns]
    if not any(own):
        return cells
    pooled = {code: label for labels in own for code, label in labels.items()}
    consistent = all(pooled[code] == label for labels in own for code, label in labels.items())
    chosen = [pooled if consistent else labels for labels in own]
    for column, labels in zip(cells, chosen, strict=True):
        codes = column.dropna().unique()
        if len({labels.get(code) for code in codes} - {None}) < len(codes):
            return cells
    return [column.map(labels) for column, labels in zip(cells, chosen, strict=True)]
