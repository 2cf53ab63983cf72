"""Turning one column of a table into names, numbers or a covariate.

Each function looks at a column's distinct values only, so its cost does not grow with repeats.
"""

import difflib
import math
import re
import unicodedata
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from bayes_bt.errors import DataError, listing

# What R, pandas and spreadsheets write for an absent value. Never applied to names.
ABSENT = frozenset({"", "na", "n/a", "nan", "#n/a", "<na>"})
_INVISIBLE = dict.fromkeys(map(ord, "\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}\N{SOFT HYPHEN}\0"))
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)


class AbsentColumn(DataError):
    """A table has no column of this `name`, which this `argument` asked for."""

    name: str
    argument: str


def text(value: object) -> str:
    """A value as a name: one Unicode form, single spaces, and 1 for the number 1.0."""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return " ".join(unicodedata.normalize("NFC", str(value).translate(_INVISIBLE)).split())


def number(value: object) -> float | None:
    """A value as a number, or None if it is not one."""
    # A slider can give a million distinct values, so the plain ones skip the tidying.
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return float(value)
    written = text(value).replace("\N{MINUS SIGN}", "-")
    return float(written) if _NUMBER.fullmatch(written) else None


def key(value: object) -> float | str:
    """What an answer is matched by: its number, or else its text in lower case."""
    parsed = number(value)
    return text(value).casefold() if parsed is None else parsed


def code_keys(codes: Iterable[object]) -> set[float | str]:
    """The keys of one declared code, or of several."""
    single = isinstance(codes, str) or not isinstance(codes, Iterable)
    return {key(code) for code in ([codes] if single else codes)}


def distinct(values: pd.Series) -> tuple[np.ndarray, list[object]]:
    """Each row's position among the distinct values, and those values."""
    codes, uniques = pd.factorize(values, use_na_sentinel=False)
    return codes, uniques.tolist()


def places(values: pd.Series | pd.DataFrame, where: np.ndarray) -> str:
    """Name the chosen rows: by line for a file, by index label for a data frame."""
    labels = values.index[where].unique()
    word = "line" if values.index.name == "line" else "row"
    return f"{word}{'s' if len(labels) > 1 else ''} {listing(labels)}"


def find(frame: pd.DataFrame, name: Hashable, argument: str) -> Hashable:
    """The column that `name` means, allowing for other spacing or letter case."""
    matches = [column for column in frame.columns if column == name] or [
        column for column in frame.columns if text(column).casefold() == text(name).casefold()
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise DataError(
            f"{argument}: the columns {listing(matches)} all match {name!r}; rename one."
        )
    close = difflib.get_close_matches(text(name), [text(column) for column in frame.columns], 1)
    error = AbsentColumn(
        f"{argument}: there is no column {name!r}. "
        + (f"Did you mean {close[0]!r}? " if close else "")
        + f"The columns are: {listing(frame.columns, 15) or 'none'}."
    )
    error.name, error.argument = text(name), argument
    raise error


def names(*columns: pd.Series, case_sensitive: bool) -> tuple[list[np.ndarray], pd.Index]:
    """Codes for columns that share one set of names, numbered in order of first appearance."""
    coded = [distinct(column) for column in columns]
    merged, labels = pd.factorize(
        np.array([text(value) for _, uniques in coded for value in uniques], dtype=object)
    )
    offsets = np.cumsum([0, *(len(uniques) for _, uniques in coded)])
    codes = np.column_stack([merged[c + at] for (c, _), at in zip(coded, offsets, strict=False)])
    for column, blank in zip(columns, (labels == "")[codes].T, strict=True):
        if blank.any():
            raise DataError(
                f"Column {column.name!r} has no name in {places(column, blank)}. Fill it in or "
                "remove the row. If pandas read a name such as 'NA' or 'None' as absent, pass "
                "the file's path in place of the data frame."
            )
    ordered, order = pd.factorize(codes.ravel())
    index = pd.Index(labels[order], dtype=object)
    if not case_sensitive:
        refuse_twins(index, listing(column.name for column in columns))
    return [np.ascontiguousarray(c) for c in ordered.reshape(codes.shape).T], index


def refuse_twins(
    labels: pd.Index, where: str, otherwise: str = "pass case_sensitive=True (--case-sensitive)"
) -> None:
    """Refuse names that differ only in case or a trailing .0, since they may be one name or two."""
    folded = labels.str.casefold().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    if folded.has_duplicates:
        twins = labels[folded == folded[folded.duplicated()][0]]
        how = "letter case" if twins.str.casefold().has_duplicates else "a trailing .0"
        raise DataError(
            f"In {where}, the names {listing(twins)} differ only in {how}. Spell them alike "
            f"if they are one, or {otherwise} if they are distinct."
        )


def amounts(values: pd.Series, *, whole: bool, blank_allowed: bool) -> np.ndarray:
    """A column of counts or scores, none negative. An allowed blank becomes NaN."""
    codes, uniques = distinct(values)
    parsed = np.array([number(value) for value in uniques], dtype=float)
    good = np.isfinite(parsed) & (parsed >= 0)
    if whole:
        # A count written as 1.000 may be one or a thousand.
        good &= [not re.fullmatch(r"[1-9]\d{0,2}\.000", text(value)) for value in uniques]
        good &= (parsed == np.floor(parsed)) & (parsed < 2**53)
    if blank_allowed:
        good |= np.array([key(value) in ABSENT for value in uniques])
    if not good.all():
        bad = listing(text(uniques[i]) for i in np.flatnonzero(~good))
        raise DataError(
            f"Column {values.name!r} holds {bad} in {places(values, ~good[codes])}. "
            "Correct it: each value must be a "
            f"{'whole ' if whole else ''}number, 0 or more, with no thousands separator."
        )
    return parsed[codes]


def covariate(values: pd.Series) -> pd.Series:
    """A covariate as numbers if every value is one, or else as text. Absent values become NaN."""
    if pd.api.types.is_numeric_dtype(values):
        return values if isinstance(values.dtype, np.dtype) else values.astype(float)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    codes, uniques = distinct(values)
    written = [text(value) for value in uniques]
    present = [None if value.casefold() in ABSENT else value for value in written]
    if all(value is None or number(value) is not None for value in present):
        parsed = np.array([number(value) for value in present], dtype=float)
        whole = np.isfinite(parsed).all() and (parsed % 1 == 0).all() and abs(parsed).max() < 2**53
        return pd.Series((parsed.astype(np.int64) if whole else parsed)[codes], values.index)
    levels = pd.Categorical(present)
    return pd.Series(levels.take(codes), values.index)
