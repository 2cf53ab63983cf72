"""The columns that a layout has no use for, each typed from its own cells. None can fail here.

A covariate is numbers, categories or dates. One that could be read in two ways stays plain text,
which a formula refuses until the user says what it is.
"""

import re
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd

from bayes_bt.data import columns, labels, numerals
from bayes_bt.data.tables import fact

_MONTH = r"(\d\d?|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]{_MONTH}[-/.]\d\d?"
    rf"|(\d\d?[-/. ] ?{_MONTH}|{_MONTH}[-/. ]\d\d?,?)[-/. ]\d\d(\d\d)?)"
    r"([ t,]+\d\d?:.*)?"
)


def covariate_table(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns under tidy names. A name that several share gains each one's position."""
    names = pd.Index([columns.text(name) for name in frame.columns], dtype=object)
    shared = names.duplicated(keep=False)
    typed = {
        f"{name} ({at + 1})" if shared[at] else name: _covariate(frame.iloc[:, at])
        for at, name in enumerate(names)
    }
    return pd.DataFrame(typed, index=frame.index)


def holds_dates(values: pd.Series) -> bool:
    """Whether the column is dates, or text that reads as dates."""
    if pd.api.types.is_datetime64_any_dtype(values):
        return True
    return all(_DATE.fullmatch(columns.text(cell).casefold()) for cell in values.dropna().unique())


def _covariate(values: pd.Series) -> pd.api.extensions.ExtensionArray | np.ndarray:
    if fact(values, "labels") or fact(values, "user_missing"):
        codes, (named,) = labels.without_user_missing(values), labels.as_names(values)
        if not named.equals(codes):
            order = named.dropna().iloc[np.argsort(codes.dropna().to_numpy())].unique()
            return pd.Categorical(named, order)
        values = codes
    if pd.api.types.is_datetime64_any_dtype(values):
        return values.dt.tz_localize(None).array
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.array
    if pd.api.types.is_numeric_dtype(values):
        gaps = values.isna().any()
        return (
            values.to_numpy(float, na_value=np.nan)
            if gaps
            else np.array(values.to_numpy(getattr(values.dtype, "numpy_dtype", None)))
        )
    return _from_cells(values)


def _from_cells(values: pd.Series) -> pd.api.extensions.ExtensionArray | np.ndarray:
    codes, uniques, keys = numerals.keys_of(values)
    present = [k not in columns.ABSENT and k not in columns.ERRORS for k in keys]
    given = [
        (value, key) for value, key, there in zip(uniques, keys, present, strict=True) if there
    ]
    ticks = not values.attrs.get("decimal") and could_be_ticks([value for value, _ in given])
    if not ticks and not any(isinstance(key, str) for _, key in given):
        whole = all(present) and all(abs(k) < 2**63 and k == int(k) for k in keys)  # type: ignore[arg-type]
        numbers = [key if there else np.nan for key, there in zip(keys, present, strict=True)]
        return np.array(numbers, dtype=np.int64 if whole else float)[codes]
    cells = pd.Series(uniques, dtype=object).where(present)
    if all(isinstance(value, date) for value, _ in given):
        return columns.dates(cells).to_numpy()[codes]
    written = cells.map(columns.text).where(present)
    unclear = all(columns.number(value) is not None for value, _ in given)
    if ticks or unclear or (len(given) > 1 and holds_dates(written)):
        return written.to_numpy(object)[codes]
    return pd.Categorical(written).take(codes)


def could_be_ticks(cells: list[object]) -> bool:
    """Whether every cell with a comma, such as "1,3", could be a list of the boxes ticked."""
    lists = [cell.split(",") for cell in cells if isinstance(cell, str) and "," in cell]
    return bool(lists) and all(
        all(re.fullmatch(r"[1-9]\d?", part) for part in parts)
        and all(int(a) < int(b) for a, b in pairwise(parts))
        for parts in lists
    )
